"""Approvals against the arithmetic floor, through the real journal and worker."""

import json
import time
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rooqi_queue import Annotation, Append, Note, Queue
from rooqi_queue.simulator import Faults
from rooqi_queue.testing import InstantBridge
from tests.simulated import SimulatedBridge

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
PDF = "AAAAAAAA-0000-4000-8000-000000000001"
_journals = count()


def text_of(appends):
    return ("x" * 5998 + "\n\n") * appends


@settings(seeded, max_examples=25)
@given(st.lists(st.sampled_from([0, 1, 1, 1, 1, 2, 2, 3, 5, 11]), min_size=1, max_size=70))
def test_approvals_reach_the_floor_and_the_plan_foretells_it(tmp_path, lengths):
    with Queue(tmp_path / f"{next(_journals)}.db", bridge=InstantBridge()) as queue:
        queue.enqueue_many(Note("Note", text_of(length)) for length in lengths)
        floor = max(-(-(sum(lengths) + len(lengths)) // 16), max(lengths) + 1)
        assert queue.plan().approvals == queue.status().approvals_left == floor
        assert queue.drain().approvals == floor


@settings(seeded, max_examples=15)
@given(
    st.lists(st.sampled_from(["\x01", '"', "字", "a"]), min_size=10, max_size=20),
    st.lists(st.integers(1, 240_000), max_size=5),
)
def test_a_batch_stays_within_the_limits_as_encoded(tmp_path, characters, annotation_sizes):
    bridge = SimulatedBridge(annotation_schema="open")
    with Queue(tmp_path / f"{next(_journals)}.db", bridge=bridge) as queue:
        queue.enqueue_many(
            Note("Note", character * 6000) for character in characters + ["\x02"] * 8
        )
        for size in annotation_sizes:
            queue.enqueue(Annotation({"documentID": PDF, "text": "a" * size}))
        assert queue.drain().ok
    assert all(len(call.stdin) <= 262_144 for call in bridge.calls)
    assert all(1 <= len(json.loads(call.stdin)) <= 16 for call in bridge.calls)


def test_short_requests_fill_a_batch_beside_a_long_one(queue):
    sizes = [60_000, *[1_800] * 15] * 3
    queue.enqueue_many(
        Annotation({"documentID": PDF, "text": "a" * size, "n": n}) for n, size in enumerate(sizes)
    )
    assert queue.drain().approvals == 3


def test_a_note_added_by_hand_overtakes_a_backfill(queue):
    queue.enqueue_many(Note("Backfill", "text", priority=-1) for _ in range(100))
    queue.drain(1)
    job = queue.enqueue(Note("Urgent", "text")).id
    queue.drain(2)
    assert queue.job(job).state == "done"


def test_a_low_priority_is_not_starved(queue):
    job = queue.enqueue(Note("Patient", priority=-1)).id
    queue.journal.clock = lambda: time.time() + 4000
    queue.enqueue_many(Note("Urgent") for _ in range(100))
    queue.drain(1)
    assert queue.job(job).state == "done"


def test_a_notes_writes_keep_their_order_whatever_their_priority_or_time(queue):
    note = queue.enqueue(Note("Note", "1\n", priority=-5)).document
    queue.enqueue(Append(note, "2\n", not_before=datetime.now(UTC) + timedelta(hours=1)))
    queue.enqueue(Append(note, "3\n", priority=9))
    assert not queue.drain().ok
    assert queue.bridge.notes[note].text == "1\n"
    queue.journal.clock = lambda: time.time() + 3601
    assert queue.drain().ok
    assert queue.bridge.notes[note].text == "1\n2\n3\n"


@pytest.mark.parametrize("versions", ["counter0", "counter1"])
def test_once_versions_count_up_a_60_kb_note_takes_one_approval(simulated, versions):
    queue = simulated(versions=versions)
    queue.enqueue(Note("First", text_of(10)))
    assert queue.drain().approvals == 4
    queue.enqueue(Note("Second", text_of(10)))
    assert queue.plan().approvals == queue.drain().approvals == 1
    assert queue.bridge.notes() == [("First", text_of(10)), ("Second", text_of(10))]


def test_a_wrong_guess_writes_nothing_is_not_charged_and_ends_predicting(simulated):
    queue = simulated(versions="skipping")
    queue.enqueue(Note("Note", text_of(10)))
    assert queue.drain().approvals == 11
    assert queue.bridge.notes() == [("Note", text_of(10))]


def test_nothing_is_predicted_behind_an_uncertain_write(simulated):
    queue = simulated(versions="counter0")
    queue.enqueue(Note("Note", text_of(12)))
    queue.bridge.upcoming = [Faults(), Faults(), Faults(), Faults(crash_after_write=3)]
    assert queue.drain().ok
    assert len(json.loads(queue.bridge.calls[4].stdin)) == 1
    assert queue.bridge.notes() == [("Note", text_of(12))]


def test_a_hundred_lines_share_one_request_and_keep_their_own_jobs(simulated):
    queue = simulated()
    lines = [f"line {n}\n" for n in range(100)]
    queue.enqueue_many(Append("log", line, create=True) for line in lines)
    report = queue.drain()
    assert (report.approvals, report.jobs["done"]) == (2, 101)
    assert queue.bridge.notes() == [("log", "".join(lines))]


@pytest.mark.parametrize(("between", "separator"), [("nothing", ""), ("newline", "\n")])
def test_merging_never_changes_what_a_note_says(simulated, between, separator):
    queue = simulated(between_appends=between)
    lines = [f"line {n}" for n in range(200)]
    for part, approvals in ((lines[:100], 5), (lines[100:], 1)):
        queue.enqueue_many(Append("log", line, create=True) for line in part)
        assert queue.plan().approvals == queue.drain().approvals == approvals
    assert queue.bridge.notes() == [("log", separator.join(lines))]


def test_appends_of_different_provenance_are_not_merged(simulated):
    queue = simulated()
    queue.enqueue_many(Append("log", "line\n", create=True, model=model) for model in "aab")
    queue.drain()
    appends = queue.bridge.library.writes()[1:]
    assert [(write.fields["model"], write.text) for write in appends] == [
        ("a", "line\nline\n"),
        ("b", "line\n"),
    ]
