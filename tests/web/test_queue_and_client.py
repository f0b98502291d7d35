"""One suite for `Queue` and for `Client`: the same answers, limits and errors."""

from datetime import datetime, timedelta

import pytest

from rooqi_queue import (
    AmbiguousError,
    Annotation,
    Append,
    Attach,
    Filter,
    InputError,
    KeyConflictError,
    Note,
    NotFoundError,
    OutOfOrderError,
    PdfPage,
    StateError,
)
from rooqi_queue.simulator import Faults

PDF = "AAAAAAAA-0000-4000-8000-000000000001"
OPERATION = "BBBBBBBB-0000-4000-8000-000000000002"


@pytest.fixture(params=["Queue", "Client"])
def api(request, idle_queue):
    return idle_queue if request.param == "Queue" else request.getfixturevalue("site").client


@pytest.fixture
def bridge(idle_queue):
    return idle_queue.bridge


def test_limits_and_errors(api):
    api.enqueue_many([Note("Twin", key="first"), Note("Twin", key="1")])
    api.cancel("job:2")
    assert api.log(limit=10_000).entries and api.search("Twin", limit=10_000).hits
    assert api.jobs(limit=0) == api.jobs(source="") == []
    for error, call in [
        (InputError, lambda: api.log(limit=10_001)),
        (InputError, lambda: api.search("Twin", limit=0)),
        (InputError, lambda: api.plan(0)),
        (InputError, lambda: api.jobs(limit=-1)),
        (InputError, lambda: api.jobs("lost")),
        (InputError, lambda: api.enqueue("a string")),
        (InputError, lambda: api.enqueue(PdfPage(PDF, "surface", 0))),
        (InputError, lambda: api.submit_text("[]")),
        (InputError, api.cancel),
        (KeyConflictError, lambda: api.enqueue(Note("Other", key="first"))),
        (KeyConflictError, lambda: api.submit_text('{"kind":"note","title":"x","key":"first"}')),
        (NotFoundError, lambda: api.job("nothing")),
        (NotFoundError, lambda: api.job("")),
        (NotFoundError, lambda: api.cancel(1, 99)),
        (AmbiguousError, lambda: api.job("1")),
        (StateError, lambda: api.cancel(1, 2)),
        (StateError, lambda: api.retry(2, 1)),
        (StateError, lambda: api.resolve(1, present=True)),
    ]:
        with pytest.raises(error) as raised:
            call()
        assert raised.type is error, raised.value
    assert [job.state for job in api.jobs()] == ["cancelled", "pending"]


def test_every_command_takes_every_id(api):
    note = api.enqueue(Note("读书 notes", key="book")).document
    api.drain()
    api.enqueue_many([Append("读书 notes", "a\n"), Append(note[:8], "b")])
    api.drain()
    part = api.show(3).parts[0]
    names = [part.operation_id, part.operation_id[:8].lower(), part.merged_as]
    assert [api.job(name).id for name in names] == [3, 3, 3]
    assert api.job("读书 notes").id == 1 and api.show("title:读书 notes").text == "a\nb"

    api.enqueue_many([Append("book", "c"), Append("book", "d"), Note("Other")])
    assert [job.id for job in api.cancel("读书 notes", dry_run=True)] == [4, 5]
    assert [job.id for job in api.cancel(api.show(6).parts[0].operation_id[:8], 4)] == [4, 6]
    assert api.retry("Other", 4) == [4, 6]
    assert [job.id for job in api.jobs("done", where=Filter(document="读书 notes"))] == [3, 2, 1]
    assert api.jobs(where=Filter(since=datetime.now() + timedelta(days=1))) == []

    twin = api.enqueue(Note("读书 notes")).document
    with pytest.raises(AmbiguousError) as raised:
        api.enqueue(Append("读书 notes", "to which?"))
    assert sorted(raised.value.candidates) == sorted([f"document:{note}", f"document:{twin}"])
    with pytest.raises(InputError):  # so short a prefix might be a mistyped key
        api.enqueue(Append(note[:4], "astray"))


def test_a_retry_out_of_order_is_refused_until_accepted(api, bridge):
    api.enqueue_many([Note("Log", key="log"), Append("log", "1"), Append("log", "2")])
    api.cancel(2)
    api.drain()
    with pytest.raises(OutOfOrderError, match="Job 3"):
        api.retry(2)
    assert api.job(2).state == "cancelled" and api.retry(2, out_of_order=True) == [2]
    api.drain()
    assert bridge.notes() == [("Log", "21")]


def test_a_resolve_holds_only_for_the_write_that_was_seen(api, bridge):
    bridge.faults = Faults(refuse_marker="poison")
    api.enqueue(Note("Long", ("poison " * 800 + "\n\n") * 2))
    api.drain()
    seen = api.job(1).unsettled_write
    assert api.resolve(1, present=True, seen=seen[:8]) == [1]
    assert api.drain().newly_blocked == [1]
    with pytest.raises(StateError, match="moved on"):
        api.resolve(1, present=True, seen=seen)


def test_a_cancelled_job_gives_its_key_to_a_correction(api, bridge):
    def script(text):
        return api.enqueue_many([Note("Note", text, key="note"), Append("note", "!", key="end")])

    script("Tpyo")
    api.cancel("note")
    assert [(job.new, job.state) for job in script("Tpyo")] == [(False, "cancelled")] * 2
    assert [job.id for job in script("Typo") + script("Typo")] == [3, 4, 3, 4]
    with pytest.raises(StateError, match="taken the key"):
        api.retry(1)
    api.drain()
    assert bridge.notes() == [("Note", "Typo!")] and api.verify().ok

    api.enqueue(Append("note", "maybe", key="doubt"))
    bridge.upcoming = [Faults(crash_after_write=1)]
    api.drain(1)
    assert api.cancel("doubt")[0].maybe_written
    with pytest.raises(KeyConflictError):
        api.enqueue(Append("note", "surely", key="doubt"))


def test_a_job_with_an_operation_id_needs_no_key_and_loses_none(api):
    annotation = Annotation({"documentID": PDF, "pageIndex": 0, "text": "批注"})
    own = Note("Own", document=PDF.replace("A", "C"), operation_id=OPERATION)
    receipts = [api.enqueue(annotation), api.enqueue(own), *api.enqueue_many([annotation, own])]
    assert [receipt.id for receipt in receipts] == [1, 2, 1, 2]
    assert api.enqueue_many([own], key="any request")[0].id == 2
    with pytest.raises(KeyConflictError, match="leave the key out"):
        api.enqueue(Note("Own", document=own.document, operation_id=OPERATION, key="new"))


def test_a_lists_key_stands_for_that_very_list(api):
    first, second, keyed = Note("A"), Note("B"), Note("C", key="c")
    for key, jobs in [('书 "1"', [first]), ("own keys", [keyed])]:
        assert [api.enqueue_many(jobs, key=key)[0].new for _ in range(2)] == [True, False]
        for other in ([*jobs, second], [second], []):
            with pytest.raises(KeyConflictError):
                api.enqueue_many(other, key=key)
    assert [job.key for job in api.jobs()] == ["c", '书 "1"/1']
    assert api.enqueue(Attach(PDF, key="fine")).new
