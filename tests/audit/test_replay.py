import json
from pathlib import Path

import pytest

from rooqi_queue import Annotation, Append, InputError, Note, Queue, StateError
from rooqi_queue.journal.writes.restore import mark_restored
from rooqi_queue.results.filters import Filter
from rooqi_queue.simulator import Faults, Library, Simulator, sample_annotation
from tests.simulations.recoveries import copy_of


def point_at(queue, library):
    bridge = queue.bridge
    bridge.library, bridge.simulator = library, Simulator(library, bridge.switches, 0)
    return library


def write_notes(queue, count=32):
    """Each takes a create and two appends."""
    notes = [Note(f"Note {n}", f"{n} 甲\n" * 800 + f"\n{n} 乙\n" * 300) for n in range(count)]
    receipts = queue.enqueue_many(notes)
    assert {receipt.requests for receipt in receipts} == {3} and queue.drain().ok
    return [receipt.document for receipt in receipts]


def annotate(queue, count):
    fields = (sample_annotation(queue.bridge.switches, f"remark {n}", 0) for n in range(count))
    queue.enqueue_many(map(Annotation, fields))
    assert queue.drain().ok


@pytest.mark.parametrize(
    ("switches", "forgets", "approvals"),
    [
        ({}, False, 1 + 4),  # a list, and 64 appends
        ({"echo": "none"}, False, 1 + 4),
        ({}, True, 1 + 32 + 4),  # a list, a read for each note, and a few refusals
        ({"repeat": "refused", "versions": "counter0"}, False, 1 + 32 + 4),
    ],
)
def test_the_same_library_gets_nothing_twice(simulated, switches, forgets, approvals):
    queue = simulated(**switches)
    write_notes(queue)
    library, writes = queue.bridge.library, queue.bridge.library.writes()
    if forgets:
        library.forget_ids()
    assert queue.replay(everything=True).requests == 96
    assert queue.replay(everything=True).already_waiting == 96
    report = queue.drain()
    assert report.ok and report.approvals <= approvals
    assert library.writes() == writes


@pytest.mark.parametrize("switches", [{}, {"versions": "counter1"}, {"echo": "none"}])
def test_an_empty_library_is_rebuilt_in_three_approvals_above_the_floor(simulated, switches):
    queue = simulated(**switches)
    write_notes(queue)
    annotate(queue, 16)
    notes, ids = (
        queue.bridge.notes(),
        {write.operation_id for write in queue.bridge.library.writes()},
    )
    library = point_at(queue, Library())
    queue.replay(everything=True)
    report = queue.drain()
    assert report.approvals <= 6 + 1 + 3 and queue.bridge.notes() == notes
    # A library that shows none of our notes may still hold the annotations, so a person says.
    assert len(queue.retry()) == 16 and not library.annotations()
    assert queue.drain().approvals == 1
    assert {write.operation_id for write in library.writes()} == ids


def test_an_older_library_gets_only_what_it_lacks(simulated):
    queue = simulated()
    first, *_ = write_notes(queue, 3)
    annotate(queue, 2)
    older = copy_of(queue.bridge.library)
    older.type_in(first, "typed there\n")
    for text in ("tick\n", "tick\n"):
        queue.enqueue(Append(first, text))
        queue.drain()
    annotate(queue, 4)
    point_at(queue, older)
    queue.replay(everything=True)
    assert queue.drain().ok
    assert older.note(first).text.endswith("乙\ntyped there\ntick\ntick\n")
    assert len(older.annotations()) == 4


def test_remembered_ids_of_a_note_that_is_gone_are_no_success(simulated):
    queue = simulated(other_content="accepted")
    gone, _ = write_notes(queue, 2)
    queue.enqueue_many(Append(gone, line) for line in ("a\n", "b\n"))
    queue.drain()
    notes = queue.bridge.notes()
    queue.bridge.library.delete_note(gone)
    queue.replay(everything=True)
    assert not queue.drain().ok
    (blocked,) = queue.jobs("blocked")
    assert "does not list" in blocked.reason and blocked.requests_done == 0
    assert queue.job(1).state == "done"
    queue.resolve(blocked.id, present=False)
    assert queue.drain().ok and queue.bridge.notes() == notes
    queue.replay(everything=True)  # now under the new IDs
    assert queue.drain().ok and queue.bridge.notes() == notes and queue.verify().ok


def test_an_append_alone_is_not_done_when_its_note_is_gone(simulated):
    queue = simulated()
    (gone,) = write_notes(queue, 1)
    job = queue.enqueue(Append(gone, "more\n")).id
    queue.drain()
    queue.bridge.library.delete_note(gone)
    queue.replay(job)
    (blocked,) = queue.drain().newly_blocked
    queue.cancel(blocked)
    with pytest.raises(StateError, match="was a replay"):
        queue.retry(blocked)
    assert queue.replay(blocked).requests == 1 and queue.job(job).state == "done"


@pytest.mark.parametrize("notes", [0, 1])
def test_an_annotation_whose_id_may_be_forgotten_waits_for_a_person(simulated, notes):
    queue = simulated()
    queue.enqueue_many([Note("Note", "text")] * notes)
    annotate(queue, 3)
    queue.bridge.library.forget_ids()
    queue.replay(everything=True)
    assert queue.drain().jobs["blocked"] == 3
    assert len(queue.bridge.library.annotations()) == 3
    empty = point_at(queue, Library())
    queue.retry()
    assert queue.drain().ok and len(empty.annotations()) == 3


def test_text_deleted_from_the_middle_is_not_put_at_the_end(simulated):
    queue = simulated()
    note = queue.enqueue(Note("Note", "Deleted on purpose.\n")).document
    queue.drain()
    queue.enqueue(Append(note, "这一句留在笔记里，没有人动过它。\n"))
    queue.drain()
    library = queue.bridge.library
    library.set_text(note, "这一句留在笔记里，没有人动过它。\n")
    library.forget_ids()
    queue.replay(note[:8].lower())
    assert queue.drain().jobs["blocked"] == 1 and len(library.writes()) == 3


def test_ids_and_filters_choose_whole_requests(simulated):
    queue = simulated()
    queue.enqueue_many([Note("A", "", key="a", model="m"), Note("B", "text")])
    queue.drain()
    queue.enqueue_many(Append("a", line) for line in ("1\n", "2\n"))
    queue.drain()
    queue.enqueue(Note("Waiting"))
    assert queue.replay(5).requests == 0
    assert queue.replay(where=Filter(model="m")).requests == 1
    merged = queue.replay(3)
    assert (merged.requests, merged.jobs) == (1, 2)
    assert queue.replay("batch:1").requests == 2
    for nothing_or_both in ({}, {"where": Filter(model="m"), "everything": True}):
        with pytest.raises(InputError, match="--all"):
            queue.replay(**nothing_or_both)


def test_command_files_hold_each_write_once_as_it_was_sent(simulated, tmp_path):
    queue = simulated(versions="counter0")
    queue.bridge.upcoming = [Faults(), Faults(crash_after_write=3)]
    write_notes(queue, 20)
    annotate(queue, 1)
    written = queue.replay_commands(tmp_path / "out", everything=True)
    files, library = list(map(Path, written.files)), Library()
    assert files[0].read_bytes() == queue.bridge.calls[0].stdin
    assert sum(len(json.loads(file.read_bytes())) for file in files) == written.requests == 61
    for file in files:
        simulator = Simulator(library, queue.bridge.switches, 0)
        assert simulator.run([file.stem[-3:]], file.read_bytes(), Faults()).exit_code == 0
    assert sorted((note.title, note.text) for note in library.notes()) == queue.bridge.notes()
    with pytest.raises(InputError, match="empty folder"):
        queue.replay_commands(tmp_path / "out", everything=True)


def test_the_command_rebuilds_a_library(shell):
    with shell.queue() as queue:
        queue.enqueue(Note("笔记", "正文"))
        queue.drain()
    (shell.folder / "library").rename(shell.folder / "lost")
    shell("replay", code=64)
    assert "Queued 2 requests" in shell("replay", "--all").stdout
    shell("drain")
    assert shell.notes() == [("笔记", "正文")]


def test_an_append_that_rooqi_already_had_is_not_doubled_once_it_forgets_the_id(simulated):
    queue = simulated(other_content="accepted")
    library = queue.bridge.library
    note = queue.enqueue(Note("Log")).document
    queue.drain()
    append = Append(note, "A line.\n", operation_id="5C3D8F0A-2E6B-4F1C-8D7A-9B0E1F2A3B4C")
    queue.enqueue(append)
    queue.drain()
    # Another journal sends it with the version that the first one left, and RooQi recognises it.
    with Queue(queue.journal.path.with_name("other.db"), bridge=queue.bridge) as other:
        other.enqueue(append)
        assert other.drain().ok
        library.forget_ids()
        other.replay(everything=True)
        assert other.drain().ok
    assert queue.bridge.notes() == [("Log", "A line.\n")]


def test_command_files_leave_out_an_append_that_its_version_could_double(simulated, tmp_path):
    queue = simulated(other_content="accepted")
    library = queue.bridge.library
    note = queue.enqueue(Note("Log")).document
    append = Append(note, "A line.\n", operation_id="5C3D8F0A-2E6B-4F1C-8D7A-9B0E1F2A3B4C")
    queue.enqueue(append)
    queue.drain()
    with Queue(tmp_path / "other.db", bridge=queue.bridge) as other:
        other.enqueue_many([append, Note("Sound", "text")])
        assert other.drain().ok
        written = other.replay_commands(tmp_path / "out", everything=True)
    library.forget_ids()
    for file in map(Path, written.files):
        for request in json.loads(file.read_bytes()):
            queue.bridge.simulator.run(["run"], json.dumps([request]).encode(), Faults())
    assert queue.bridge.notes() == [("Log", "A line.\n"), ("Sound", "text")]
    assert (written.requests, written.unsafe) == (2, 1)


@pytest.mark.parametrize("case", ["whole note", "that job", "a note made by hand", "restored"])
def test_a_deleted_ending_is_asked_about_where_versions_are_hashes(simulated, case):
    queue, kept = simulated(versions="hash"), "This stays in the note.\n"
    library = queue.bridge.library
    if case == "a note made by hand":
        note = library.add_note("Note", kept)
    else:
        note = queue.enqueue(Note("Note", kept)).document
        queue.drain()
    job = queue.enqueue(Append(note, "Deleted on purpose.\n")).id
    queue.drain()
    library.set_text(note, kept)
    library.forget_ids()
    if case == "restored":
        mark_restored(queue.journal, "restored")
    queue.replay(note if case == "whole note" else job)
    (blocked,) = queue.drain().newly_blocked
    assert library.note(note).text == kept and "on purpose" in queue.job(blocked).reason
    queue.resolve(blocked, present=False)
    assert queue.drain().ok and library.note(note).text == kept + "Deleted on purpose.\n"


def test_a_note_that_is_filled_again_is_no_sign_that_ids_are_remembered(simulated):
    queue, kept = simulated(versions="hash"), "This stays in the note.\n"
    library = queue.bridge.library
    lost, edited = queue.enqueue_many([Note("Lost", "text"), Note("Edited", kept)])
    queue.drain()
    queue.enqueue(Append(edited.document, "Deleted on purpose.\n"))
    queue.drain()
    library.set_text(lost.document, "")
    library.set_text(edited.document, kept)
    library.forget_ids()
    queue.replay(everything=True)
    assert queue.drain().jobs["blocked"] == 1
    assert queue.bridge.notes() == [("Edited", kept), ("Lost", "text")]
