"""The jobs that came from sources, and the texts that they wrote."""

from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, exists, func, select

from rooqi_queue.core.model import ReadbackReason
from rooqi_queue.core.protocol import APPEND, CREATE, decode_json, to_json
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries.sync_items import is_under
from rooqi_queue.journal.schema import (
    documents,
    events,
    jobs,
    operations,
    sync_items,
    sync_memos,
    sync_steps,
    texts,
)
from rooqi_queue.journal.statements import Statement, among, each
from rooqi_queue.journal.store import Journal, text_digest

_VERSION_DIGIT = 15  # of a UUID as text, from 1; those that a restored journal derives again have 5
_items = sync_items.c


def _has_step() -> ColumnElement[bool]:
    return exists().where(sync_steps.c.job_id == jobs.c.id)


def _is_of_items_under(prefix: bytes) -> ColumnElement[bool]:
    """Whether a job is for a note that this folder, table or feed writes to."""
    owners = select(func.coalesce(_items.original_id, _items.id)).where(is_under(prefix))
    return jobs.c.item_id.in_(owners)


def _writes(*where: ColumnElement[bool]) -> Select[Any]:
    return (
        select(operations.c.state, operations.c.method, texts.c.body)
        .join_from(jobs, operations)
        .join(texts, texts.c.id == operations.c.text_id)
        .where(operations.c.replay_of.is_(None), operations.c.state != State.REPLACED, *where)
        .order_by(operations.c.position)
    )


def _appends_of_item() -> Select[Any]:
    stands = (operations.c.state != State.CANCELLED) | _has_step()
    return _writes(jobs.c.item_id == bindparam("item"), operations.c.method == APPEND, stands)


def _jobs(where: ColumnElement[bool]) -> Select[Any]:
    return (
        select(*jobs.c, documents.c.uuid.label("document"), texts.c.body.label("place"))
        .join_from(jobs, documents)
        .outerjoin(texts, texts.c.id == jobs.c.place_id)
        .where(where)
    )


_APPENDS_OF_ITEM = Statement(_appends_of_item)
_OPENING = Statement(lambda: _appends_of_item().limit(1))
_WRITES_OF_JOB = Statement(lambda: _writes(jobs.c.id == bindparam("job")))
_JOB = Statement(lambda: _jobs(jobs.c.id == bindparam("job")))
_LAST_OF_ITEM = Statement(
    lambda: _jobs(jobs.c.item_id == bindparam("item")).order_by(jobs.c.id.desc()).limit(1)
)
_ITEMS_OF_JOBS = Statement(
    lambda: (
        select(jobs.c.id.label("job"), _items.id, _items.key, _items.is_behind)
        .join_from(jobs, sync_items, _items.id == jobs.c.item_id)
        .where(jobs.c.id.in_(each("jobs")))
    )
)
_LATER_JOB = Statement(
    lambda: select(jobs.c.id).where(
        jobs.c.document_id == bindparam("document"),
        jobs.c.id > bindparam("job"),
        jobs.c.state != State.CANCELLED,
    )
)
_ANY_FROM = Statement(lambda: select(jobs.c.id).where(jobs.c.source == bindparam("source")))


def appends_of_item(journal: Journal, item: int) -> list[Any]:
    """In order, with those that a person cancelled, and without those that sync replaced."""
    return list(journal.rows(_APPENDS_OF_ITEM, item=item))


def opening_of(journal: Journal, item: int) -> str:
    """The text of its first append."""
    first = journal.row(_OPENING, item=item)
    return (first and first.body) or ""


def last_job_of(journal: Journal, item: int) -> Any:
    return journal.row(_LAST_OF_ITEM, item=item)


def writes_of_job(journal: Journal, job: int) -> list[Any]:
    return list(journal.rows(_WRITES_OF_JOB, job=job))


def job_row(journal: Journal, job: int) -> Any:
    return journal.row(_JOB, job=job)


def last_job(journal: Journal) -> int:
    return int(journal.scalar(select(func.max(jobs.c.id))) or 0)


def items_of(journal: Journal, job_ids: list[int]) -> list[Any]:
    """Each `job` that has an item, with that item's `id`, present `key` and `is_behind`."""
    return list(journal.rows(_ITEMS_OF_JOBS, jobs=to_json(job_ids)))


def keys_behind(journal: Journal, job_ids: list[int]) -> list[bytes]:
    """Of these jobs' items, the keys of those that have changed since."""
    return [item.key for item in items_of(journal, job_ids) if item.is_behind]


def is_followed(journal: Journal, document: int, job: int) -> bool:
    """Whether a later job, not cancelled, names the same note."""
    return journal.scalar(_LATER_JOB, document=document, job=job) is not None


def has_jobs_from(journal: Journal, source: str) -> bool:
    return journal.scalar(_ANY_FROM, source=source) is not None


def has_jobs_otherwise_named(journal: Journal, label: str, prefix: bytes) -> bool:
    query = select(jobs.c.id).where(_is_of_items_under(prefix), jobs.c.source != label)
    return journal.scalar(query.limit(1)) is not None


def label_key(label: str) -> bytes:
    """Of the memo with a source's prefix, if some of its jobs call it otherwise; else with ""."""
    return b"s" + text_digest(label.encode(errors="replace"))


def under_earlier_labels(journal: Journal, label: str) -> ColumnElement[bool] | None:
    """The condition for a source's jobs from before it had this label, if it has any."""
    memo = journal.scalar(select(sync_memos.c.value).where(sync_memos.c.key == label_key(label)))
    prefix = bytes.fromhex(decode_json(memo or '""'))
    return _is_of_items_under(prefix) if prefix else None


def jobs_from(
    journal: Journal, label: str, prefixes: list[bytes], states: list[State]
) -> list[int]:
    """Of a source by its label, or by the items under it. Jobs that sync replaced are left out."""
    is_from = jobs.c.source == label
    for prefix in prefixes:
        is_from |= _is_of_items_under(prefix)
    stands = jobs.c.item_id.is_(None) | (jobs.c.state != State.CANCELLED) | _has_step()
    query = select(jobs.c.id).where(is_from, jobs.c.state.in_(among(states)), stands)
    return journal.column(query.order_by(jobs.c.id))


# After a restore.


def _has_reason(reason: ReadbackReason) -> ColumnElement[bool]:
    return documents.c.readback_reasons.bitwise_and(reason.value) != 0


def _is_found_and_unread() -> ColumnElement[bool]:
    return _has_reason(ReadbackReason.RESTORED) & ~_has_reason(ReadbackReason.UNLISTED)


def _running_notes(column: ColumnElement[Any], state: State) -> Select[Any]:
    is_running_note = jobs.c.key.between("collected ", "collected!")
    return select(column).join_from(jobs, documents).where(is_running_note, jobs.c.state == state)


@Statement
def _unsent() -> Select[Any]:
    of_job = operations.c.job_id == jobs.c.id
    is_begun = exists().where(of_job, operations.c.state != State.PENDING)
    creates = exists().where(of_job, operations.c.method == CREATE)
    return (
        select(jobs.c.id, jobs.c.source, jobs.c.item_id, documents.c.uuid.label("document"))
        .add_columns(creates.label("creates"), _is_found_and_unread().label("is_unread"))
        .join_from(jobs, documents)
        .join(sync_steps, sync_steps.c.job_id == jobs.c.id)
        .where(jobs.c.state == State.PENDING, jobs.c.id > bindparam("after"), ~is_begun)
        .order_by(jobs.c.id)
    )


def unsent(journal: Journal, after: int) -> list[Any]:
    """The items' jobs past this one that have not begun."""
    return list(journal.rows(_unsent, after=after))


def waiting_for_note(journal: Journal, document: int) -> list[int]:
    waits = (jobs.c.state == State.PENDING) | (jobs.c.state == State.UNCERTAIN)
    query = select(jobs.c.id).where(jobs.c.document_id == document, waits, _has_step())
    return journal.column(query.order_by(jobs.c.id))


def stray_notes(journal: Journal) -> list[str]:
    """Notes of ours that `list` showed after a restore, and that no job has named since."""
    is_named = exists().where(jobs.c.document_id == documents.c.id, jobs.c.state != State.CANCELLED)
    is_derived = func.substr(documents.c.uuid, _VERSION_DIGIT, 1) == "5"
    query = select(documents.c.uuid).where(_is_found_and_unread(), is_derived, ~is_named)
    return sorted(journal.column(query))


def notes_of_lost_items(journal: Journal, event: int) -> list[str]:
    """Of the items that have gone since that event."""
    deleted = select(events.c.job_id).where(events.c.id > event, events.c.kind == "item_deleted")
    is_lost = documents.c.id.in_(select(jobs.c.document_id).where(jobs.c.id.in_(deleted)))
    return sorted(journal.column(select(documents.c.uuid).where(_is_found_and_unread(), is_lost)))


def last_running_note(journal: Journal, source: str, last_job: int) -> list[str]:
    query = _running_notes(documents.c.uuid, State.DONE).where(
        _has_reason(ReadbackReason.RESTORED), jobs.c.source == source, jobs.c.id <= last_job
    )
    return journal.column(query.order_by(jobs.c.id.desc()).limit(1))


def unneeded_running_note(journal: Journal, uuid: str) -> list[int]:
    """The job that would create it, if nothing waits to be collected in it."""
    query = _running_notes(jobs.c.id, State.PENDING)
    return journal.column(query.where(documents.c.uuid == uuid, documents.c.remaining == 1))
