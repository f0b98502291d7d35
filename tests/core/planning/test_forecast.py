"""`status`, `plan` and the drain itself agree on the approvals."""

import pytest

from rooqi_queue import Annotation, Append, Note, Queue
from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.model import ReadbackReason, Stage
from rooqi_queue.core.planning.forecast import forecast
from rooqi_queue.core.planning.packing import Backlog
from rooqi_queue.simulator import sample_annotation
from tests.core.examples import chain


def notes(count, appends=1):
    text = ("x" * 5990 + "\n\n") * (appends - 1)
    return [
        Note(f"Note {n}", f"{text}The end of note number {n}.\n", key=f"{n}") for n in range(count)
    ]


def agreed(queue):
    foretold = queue.status().approvals_left
    assert queue.plan(500).approvals == foretold
    report = queue.drain()
    assert (report.ok, report.approvals) == (True, foretold)
    return foretold


def test_one_list_is_foreseen_for_a_replayed_append_whose_note_was_not_listed():
    reasons = ReadbackReason.REPLAY | ReadbackReason.UNSEEN | ReadbackReason.UNLISTED
    waiting = chain(reasons=reasons, replay_of=1, pinned='"v1"')
    backlog = Backlog([waiting], 1, lambda chain: iter([chain.head]), 0)
    foreseen = forecast(backlog, {Stage.RETRY: 1}, Profile(), is_restored=False)
    assert [plan.command for plan in foreseen.plans] == ["list", "run"]


def test_a_backlog_too_large_to_rehearse(queue):
    queue.enqueue_many(notes(700))
    assert len(queue.plan().batches) == 50
    assert agreed(queue) == 88


def test_a_chain_too_long_to_rehearse(queue):
    queue.enqueue_many([*notes(1, 400), *(Note("Other") for _ in range(200))])
    assert agreed(queue) == 401


def test_a_long_chain_of_lines_behind_work_that_fills_the_sample(queue):
    queue.enqueue_many(notes(50, 8))
    queue.enqueue_many(Append("log", f"{n:099}\n", create=True) for n in range(2400))
    assert agreed(queue) == 41


@pytest.mark.parametrize(("count", "approvals"), [(1, 2), (20, 4), (200, 26)])
def test_a_replay(simulated, count, approvals):
    queue = simulated()
    queue.enqueue_many(notes(count, 2))
    queue.drain()
    queue.replay(everything=True)
    assert agreed(queue) == approvals


@pytest.mark.parametrize("in_list", [False, True])
def test_a_bridge_whose_replies_to_writes_give_no_version(simulated, in_list):
    queue = simulated(version_in_writes=False, version_in_list=in_list)
    queue.enqueue_many(notes(3))
    queue.drain()
    queue.enqueue_many(Note("More", "text") for _ in range(8))
    assert agreed(queue) == (3 if in_list else 10)


def test_notes_and_annotations_go_in_batches_of_their_own(simulated):
    queue = simulated()
    fields = (sample_annotation(queue.bridge.switches, f"remark {n}", 0) for n in range(20))
    queue.enqueue_many([*notes(3), *map(Annotation, fields)])
    assert agreed(queue) == 4


@pytest.mark.parametrize("count", [40, 150])
def test_the_read_backs_after_a_restore(simulated, tmp_path, count):
    queue = simulated()
    backup = queue.backup(tmp_path / "backup.db").path
    queue.enqueue_many(notes(count))
    queue.drain()
    Queue.restore(backup, tmp_path / "restored.db")
    with Queue(tmp_path / "restored.db", bridge=queue.bridge) as restored:
        restored.enqueue_many(notes(count))
        assert agreed(restored) == 1 + count
    assert len(queue.bridge.library.writes()) == 2 * count


def test_appends_to_notes_that_a_backup_knew(simulated, tmp_path):
    queue = simulated()
    queue.enqueue_many(notes(5))
    queue.drain()
    Queue.restore(queue.backup(tmp_path / "backup.db").path, tmp_path / "restored.db")
    with Queue(tmp_path / "restored.db", bridge=queue.bridge) as restored:
        restored.enqueue_many(Append(f"{n}", "More.\n", key=f"more {n}") for n in range(5))
        assert agreed(restored) == 1 + 5 + 1
