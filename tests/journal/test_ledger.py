"""The ledger holds rows back, which must not show in what a list of jobs comes to."""

from contextlib import closing
from datetime import UTC, datetime
from enum import Enum
from random import Random

import pytest

from rooqi_queue import Append, Filter, Note, Queue
from rooqi_queue.core.errors import KeyConflictError
from rooqi_queue.journal.store import Journal

UUID = "11111111-2222-4333-8444-555555555555"
OTHER = "21111111-2222-4333-8444-555555555555"
JOBS = [
    *(
        Note(f"Note {number}", "text", key=f"k{number}", priority=number % 3)
        for number in range(40)
    ),
    Note("Note 3", "text", key="k3"),
    Append("k4", "by key", priority=9),
    Note("Titled", "no line end"),
    Append("Titled", "by title", new_line=True),
    Note("Held", "text", hold=True),
    Note("Later", "text", not_before=datetime(2999, 1, 1, tzinfo=UTC)),
    Append(UUID, "before its create"),
    Note("Chosen", document=UUID, operation_id=OTHER),
    Note("Chosen", document=UUID, operation_id=OTHER),
    Append("log", "first", create=True),
    Append("log", "second", create=True, hold=True),
]


def outcome(path, enqueue):
    with closing(Journal(path, lambda: 1.0, Random(0).randbytes)) as journal:
        queue = Queue(journal)
        receipts = enqueue(queue)
        assert queue.verify().ok
        tables = ("texts", "documents", "jobs", "operations", "tallies")
        return receipts, [
            journal.connection.execute(f"SELECT * FROM {t}").fetchall() for t in tables
        ]


def test_jobs_queued_together_are_as_those_queued_one_by_one(tmp_path):
    together = outcome(tmp_path / "a.db", lambda queue: queue.enqueue_many(JOBS))
    assert together == outcome(tmp_path / "b.db", lambda queue: list(map(queue.enqueue, JOBS)))


@pytest.mark.parametrize("shared", [{"key": "k"}, {"document": UUID}])
def test_two_notes_of_one_list_cannot_share_a_name(tmp_path, shared):
    with Queue(tmp_path / "journal.db") as queue:
        with pytest.raises(KeyConflictError):
            queue.enqueue_many([Note("A", **shared), Note("B", **shared)])
        assert not queue.jobs()


def test_a_value_that_sqlite_converts_is_attested_as_it_is_stored(queue):
    class Label(str):
        pass

    queue.enqueue(Note("Note", "text", priority=True, model=Label("m")), source=7)
    assert queue.drain().ok and queue.verify().ok


def test_a_filter_finds_a_label_that_is_a_member_of_an_enum(queue):
    model = Enum("Model", {"SMALL": "small"}, type=str).SMALL
    job = queue.enqueue(Note("Note", model=model)).id
    assert [found.id for found in queue.jobs(where=Filter(model=model))] == [job]
