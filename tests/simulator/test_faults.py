import json
import math

import pytest

from rooqi_queue.simulator import Faults, Library, Simulator, Switches
from tests.simulator.helpers import NOTE, Bridge, append, create, encode, with_note

BATCH = [create("one"), create('二 "x"'), create("three")]


@pytest.mark.parametrize(
    ("faults", "exit_code", "lines", "written", "seconds"),
    [
        ({"approval": "deny"}, 1, 1, 0, 0),
        ({"approval": "timeout"}, 1, 1, 0, 120),
        ({"approval": "ask", "approval_timeout": 7}, 1, 1, 0, 7),
        ({"approval": "closed"}, 1, 1, 0, 0),
        ({"refuse_all": True}, 1, 1, 0, 0),
        ({"refuse_marker": '二 "x"'}, 1, 2, 1, 0),
        ({"invalid_marker": "二"}, 64, 0, 0, 0),
        ({"crash_marker": "二"}, None, 1, 1, 0),
        ({"crash_before_write": 2}, None, 1, 1, 0),
        ({"crash_after_write": 2}, None, 1, 2, 0),
        ({"hang_at": 3}, None, 2, 2, math.inf),
        ({"delay": 2, "approval_delay": 10}, 0, 3, 3, 16),
    ],
)
def test_a_fault_then_the_same_file_again(faults, exit_code, lines, written, seconds):
    bridge = Bridge()
    code, replies = bridge.run(*BATCH, **faults)
    assert (code, len(replies), len(bridge.titles())) == (exit_code, lines, written)
    assert bridge.last.seconds == seconds
    assert bridge.run(*BATCH)[0] == 0
    assert bridge.titles() == ["one", '二 "x"', "three"]


def test_a_closed_app_opens_no_window_and_still_names_itself():
    bridge = Bridge()
    exit_code, (status,) = bridge.call("status", approval="closed")
    bridge.run(create(), approval="closed")
    assert (exit_code, status["app"], bridge.library.windows()) == (1, "rooqi-sim", 0)


def test_once():
    bridge = Bridge()
    assert [bridge.run(*BATCH, crash_before_write=1, once=True)[0] for _ in "ab"] == [None, 0]


@pytest.mark.parametrize(
    ("fault", "exit_code", "lines"), [("torn_line", None, 2), ("garbled_line", 0, 3)]
)
def test_a_broken_line(fault, exit_code, lines):
    library = Library()
    result = Simulator(library).run(["run"], encode(*BATCH), Faults(**{fault: 2}))
    printed = result.stdout.splitlines()
    assert (result.exit_code, len(printed), len(library.notes())) == (exit_code, lines, lines)
    with pytest.raises(json.JSONDecodeError):
        json.loads(printed[1])


def test_a_seed_repeats_exactly_junk_included():
    batch = encode(*(create(note=f"{NOTE[:-2]}{n:02}") for n in range(16)))

    def run(seed):
        return Simulator(Library(), Switches(own_ids=True), seed).run(
            ["run"], batch, Faults(junk=True)
        )

    assert run(1) == run(1) != run(2)
    assert [json.loads(line)["code"] for line in run(1).stdout.splitlines()[1::2]] == ["ready"] * 16
    assert any(b"\xff" in run(seed).stdout for seed in range(10))


def test_a_person_may_type_while_the_window_is_open():
    bridge = with_note()

    def person(requests):
        bridge.library.type_in(NOTE, f"saw {requests[0]['mutation']['text']}")
        return True

    batch = encode(append("x", bridge.version()))
    assert bridge.simulator.run(["run"], batch, Faults(approval="ask"), person).exit_code == 1
    assert bridge.text() == "saw x"


def test_a_write_and_its_id_land_together(monkeypatch):
    bridge = Bridge()
    monkeypatch.setattr(bridge.library, "remember", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bridge.run(create())
    assert (bridge.titles(), bridge.library.writes()) == ([], [])
