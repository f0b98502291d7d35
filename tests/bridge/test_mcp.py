"""The MCP lane through the official SDK, against a server that is not the simulator."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Thread

import msgspec
import psutil
import pytest

from rooqi_queue import Config, Note, Queue
from rooqi_queue.doctor.trial import try_out
from rooqi_queue.web.relay import relay
from tests.web.servers import TOKEN, in_thread, until

OURS = {"RQCreateDocument", "RQAppendParagraphs", "RQGetDocumentText"}
NOTES = [Note(f"note {number}", f"text {number} 中文") for number in range(20)]


class Other:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.file = folder, stack, folder / "state.json"
        self.file.write_text('{"notes": {}, "done": {}, "called": [], "windows": 0}')

    def config(self, habits, **bridge):
        script = Path(__file__).with_name("other_rooqi.py")
        bridge["command"] = [sys.executable, "-S", str(script), str(self.file), habits]
        journal = {"path": str(self.folder / "journal.db")}
        settings = {"journal": journal, "bridge": bridge, "relay": {"token": TOKEN}}
        return msgspec.convert(settings, Config)

    def queue(self, habits="plain", **bridge):
        return self.stack.enter_context(Queue(config=self.config(habits, **bridge)))

    def __getitem__(self, name):
        return json.loads(self.file.read_text())[name]

    def has_each_note_once(self):
        found = [(note["name"], note["body"]) for note in self["notes"].values()]
        return sorted(pair for pair in found if "probe" not in pair[0]) == sorted(
            (note.title, note.text) for note in NOTES
        )

    def servers(self):
        children = psutil.Process().children(recursive=True)
        return [child for child in children if str(self.file) in child.cmdline()]


@pytest.fixture
def other(tmp_path):
    with ExitStack() as stack:
        yield (other := Other(tmp_path, stack))
    assert other.servers() == []


def probe(queue):
    findings, _ = try_out(queue, Event(), lambda _: None, is_probing=True)
    assert "failed" not in [finding.level for finding in findings], findings
    return findings[-1]


@pytest.mark.parametrize("habits", ["plain", "errors"])
def test_one_approval_carries_everything_past_a_refused_note(other, habits):
    queue = other.queue(habits)
    assert probe(queue).level == "ok"
    before = other["windows"]
    queue.enqueue_many([*NOTES[:3], Note("refuse me"), *NOTES[3:]])
    report = queue.drain()
    assert (report.stop, report.jobs["blocked"]) == ("finished", 1)
    assert other.has_each_note_once() and set(other["called"]) == OURS
    assert report.approvals == other["windows"] - before <= 3  # it has no `list` tool
    check = queue.verify_remote(everything=True)
    assert (check.ok, len(check.notes), check.approvals) == (True, 20, 1)


@pytest.mark.parametrize(
    ("habits", "cause", "called"),
    [
        ("folders", "create_folder", set()),
        ("broken", "shows no tools", set()),
        ("own ids", "`ready` to an append", OURS - {"RQGetDocumentText"}),
        ("asks each time", "waited for an approval", OURS),
    ],
)
def test_a_server_that_fails_the_probe_is_left_alone(other, habits, cause, called):
    finding = probe(queue := other.queue(habits))
    assert finding.level == "warning" and cause in finding.message
    calls = other["called"]
    queue.enqueue_many(NOTES)
    assert queue.drain().ok and other.has_each_note_once()
    assert other["called"] == calls and set(calls) == called


def test_a_proved_server_that_later_denies_expires_hangs_and_breaks(other):
    probe(other.queue())
    other.queue().enqueue_many(NOTES)
    for habits in ("denies", "says no"):
        report = other.queue(habits).drain()
        assert (report.stop, report.approvals, report.completed) == ("denied", 1, 0)
    assert other.queue("silent", deadline=0.3).drain().stop == "hung"
    assert other.queue("brief").drain(2).completed == 24
    said = []
    assert other.queue("broken").drain(listener=said.append).ok
    assert any("goes in batches" in str(event) for event in said)
    assert other.has_each_note_once() and other.queue().verify().ok


def test_an_interrupt_does_not_wait_for_the_window(other):
    probe(other.queue())
    queue, stop, calls = other.queue("silent"), Event(), len(other["called"])
    queue.enqueue_many(NOTES)
    Thread(
        target=lambda: (until(lambda: other.file.read_text().count('"RQ') > calls), stop.set())
    ).start()
    assert queue.drain(stop=stop).stop == "interrupted" and other.servers() == []
    assert queue.status().jobs["uncertain"] == 1


def test_the_relay_carries_the_lane(other):
    with in_thread(relay, other.config("plain")) as (address,):
        config = msgspec.convert({"bridge": {"url": address, "token": TOKEN}}, Config)
        with Queue(other.folder / "far.db", config=config) as queue:
            assert probe(queue).level == "ok"
            before = other["windows"]
            queue.enqueue_many(NOTES)
            assert queue.drain().ok and other["windows"] == before + 1
            assert other.has_each_note_once() and other.servers() == []


def test_the_end_of_an_approval_is_noticed_through_the_relay(other):
    def far(address):
        config = msgspec.convert({"bridge": {"url": address, "token": TOKEN}}, Config)
        return Queue(other.folder / "far.db", config=config)

    with in_thread(relay, other.config("plain")) as (address,), far(address) as queue:
        probe(queue)
    with in_thread(relay, other.config("brief")) as (address,), far(address) as queue:
        queue.enqueue_many(NOTES)
        report = queue.drain()
        assert (report.ok, report.approvals) == (True, 3) and other.has_each_note_once()
        events = [entry.event for entry in queue.log(limit=500).entries]
        assert events.count("tested approval") == 2  # the last 16 requests fit one process
