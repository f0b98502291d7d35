"""The probe against each dialect of the simulator, and against bridges that break the readings."""

import json
from threading import Event
from uuid import uuid4

import pytest
from msgspec.structs import replace

from rooqi_queue import Config, Note, Queue
from rooqi_queue.config import BridgeSettings
from rooqi_queue.config.lane import LaneSettings
from rooqi_queue.core.dialect.profile import Overrides
from rooqi_queue.core.protocol import Transcript
from rooqi_queue.doctor.probe import MOST_APPROVALS, Probe
from rooqi_queue.doctor.profile import check_profile
from rooqi_queue.journal.writes.batches import load_profile
from rooqi_queue.simulator import SWITCH_VALUES, Faults
from tests.simulated import SimulatedBridge

NO_LANE = LaneSettings(enabled=False)
USUAL_APPROVALS = 5  # without the lane
READINGS = ("ready", "repeat", "stale", "exit 64")
PDF_ONLY = ("query_absent", "query_wording", "annotation_schema", "rect", "mcp_approval")
HALTING = [
    {"scope": "picked_by_hand"},
    {"scope": "picked_to_read"},
    {"version_path": "result.mark"},
]
DIALECTS = [
    {name: value}
    for name, values in SWITCH_VALUES.items()
    for value in values[1:]
    if name not in PDF_ONLY and {name: value} not in HALTING
]
DIALECTS += [
    {"echo": "none", "version_in_writes": False, "own_envelopes": "both", "repeat": "refused"},
    {"landed": "refused", "repeat": "refused", "codes": "misleading"},
]


@pytest.fixture
def probe(tmp_path):
    """Runs the probe beside a waiting job, and checks what must hold however it goes."""

    def probe(bridge, **overrides):
        config = Config(bridge=BridgeSettings(profile=Overrides(**overrides), mcp=NO_LANE))
        with Queue(tmp_path / f"{uuid4()}.db", bridge=bridge, config=config) as queue:
            queue.journal.connection.execute("PRAGMA synchronous=OFF")
            waiting, runner = queue.enqueue(Note("not the probe's")), queue.runner()
            with runner.taken(Event()):
                assert runner.why_unreachable() is None
                findings = Probe(runner, config, Event(), lambda _: None).run()
            unsettled = [job.id for job in queue.jobs() if job.state not in ("done", "cancelled")]
            assert unsettled == [waiting.id] and len(bridge.notes()) <= 1
            assert queue.status().approvals_spent <= len(bridge.calls)
            assert bridge.library.windows() <= MOST_APPROVALS
            assert (proof := queue.verify()).ok, proof.difference
            found = {finding.name: finding for finding in [*check_profile(queue), *findings]}
            return found, load_profile(queue.journal)

    return probe


def levels(found):
    return {name: found[name].level for name in READINGS}


@pytest.mark.parametrize("switches", [{}, *DIALECTS], ids=str)
def test_every_dialect_passes_and_is_learned(probe, switches):
    bridge = SimulatedBridge(**switches)
    found, profile = probe(bridge)
    told = bridge.switches
    untested = {name for name, level in levels(found).items() if level != "ok"}
    assert untested <= (set() if told.landed == "ready" else {"ready"})
    assert all(finding.level != "failed" for finding in found.values())
    assert len(bridge.library.writes()) == 3
    assert profile.echoes_ids == (told.echo in ("upper", "lower"))
    assert profile.separator == ("\n" if told.between_appends == "newline" else "")
    assert ".".join(profile.version_paths["read"]) == told.version_path
    if told.landed == "ready" and told.version_in_writes and profile.echoes_ids:
        assert profile.counts_up == (
            told.versions in ("counter0", "counter1", "skipping", "library")
        )
        assert profile.refuses_repeats == (told.repeat == "refused")
        assert bridge.library.windows() == USUAL_APPROVALS + profile.refuses_repeats


@pytest.mark.parametrize("switches", HALTING, ids=str)
def test_a_bridge_that_hides_the_note_or_its_version_stops_it_early(probe, switches):
    bridge = SimulatedBridge(**switches)
    found, _ = probe(bridge)
    cause = "picked" if "scope" in switches else "bridge.profile.version"
    assert found["stopped"].level == "failed" and cause in found["stopped"].message


def test_a_version_that_has_no_telling_name_is_configured(probe):
    found, _ = probe(SimulatedBridge(version_path="result.mark"))
    assert found["version"].level == "failed" and "result.mark" in found["version"].remedy
    found, _ = probe(SimulatedBridge(version_path="result.mark"), version="result.mark", text="no")
    assert set(levels(found).values()) == {"ok"}
    assert (found["version"].level, found["text"].level) == ("ok", "warning")


@pytest.mark.parametrize("window", range(USUAL_APPROVALS + 1))
@pytest.mark.parametrize("fault", [{"approval": "deny"}, {"approval": "timeout"}], ids=str)
def test_no_window_follows_one_that_was_not_approved(probe, window, fault):
    bridge = SimulatedBridge()
    bridge.upcoming = [Faults()] * window + [Faults(**fault)] * 9
    found, _ = probe(bridge)
    assert found["stopped"].level == "failed"
    assert len(bridge.calls) == window + 1 + (window == 3)  # the invalid batch opens none


@pytest.mark.parametrize("window", range(USUAL_APPROVALS))
@pytest.mark.parametrize("fault", ["crash_before_write", "crash_after_write", "garbled_line"])
def test_a_crash_is_never_blamed_on_a_reading(probe, window, fault):
    bridge = SimulatedBridge()
    bridge.upcoming = [Faults()] * window + [Faults(**{fault: 1})]
    found, _ = probe(bridge)
    assert {finding.name for finding in found.values() if finding.level == "failed"} <= {"stopped"}


@pytest.mark.parametrize("process", range(USUAL_APPROVALS + 1))
def test_a_drain_settles_a_probe_that_died(tmp_path, process):
    class Dying(SimulatedBridge):
        def run(self, call, stop):
            transcript = super().run(call, stop)
            if len(self.calls) == process + 1:
                raise SystemExit
            return transcript

    with Queue(
        tmp_path / "journal.db", bridge=Dying(), config=Config(bridge=BridgeSettings(mcp=NO_LANE))
    ) as queue:
        runner = queue.runner()
        with pytest.raises(SystemExit), runner.taken(Event()):
            Probe(runner, queue.config, Event(), lambda _: None).run()
        queue.enqueue(Note("the user's", "text"))
        report = queue.drain()
        assert report.jobs["pending"] == report.jobs["uncertain"] == 0 and queue.verify().ok
        (_, scratch), user = queue.bridge.notes()
    assert scratch.count("This is a scratch note") <= 1 and user == ("the user's", "text")


class Broken(SimulatedBridge):
    """The simulator, with one of the readings made false."""

    def __init__(self, reading):
        super().__init__(other_content="accepted")
        self.reading = reading

    def run(self, call, stop):
        if call.args != ["run"]:
            return super().run(call, stop)
        self.calls.append(call)
        printed = b""
        for request in json.loads(call.stdin):
            mutation = request.get("mutation", {})
            if self.reading != "exit 64" and b"listApproved" in call.stdin:
                return Transcript(exit_code=64)
            if self.reading == "repeat" and mutation:
                mutation["operationID"] = str(uuid4())
            if self.reading == "stale" and "text" in mutation:
                mutation["expectedVersion"] = self.library.notes()[0].version
            if self.reading == "ready" and "delete" in mutation.get("text", ""):
                mutation["text"] = "."
            result = self.transcript(["run"], json.dumps([request]).encode(), Faults())
            printed += result.stdout
            if result.exit_code:
                break
        return replace(result, stdout=printed)


@pytest.mark.parametrize("reading", READINGS)
def test_a_false_reading_is_caught(probe, reading, monkeypatch):
    bridge = Broken(reading)
    monkeypatch.setattr(bridge.library, "windows", lambda: len(bridge.calls))
    found, _ = probe(bridge)
    assert [name for name, level in levels(found).items() if level == "failed"] == [reading]
