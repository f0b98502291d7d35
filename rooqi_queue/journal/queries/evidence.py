"""Streams of rows for `verify`. A cell may have been changed to anything, so none is decoded."""

from collections.abc import Iterator
from typing import Any, Final

from sqlalchemy import LargeBinary, Table, bindparam, cast, column, func, or_, select, table

from rooqi_queue.journal.schema import (
    batches,
    documents,
    events,
    jobs,
    operations,
    settings,
    texts,
)
from rooqi_queue.journal.statements import Statement
from rooqi_queue.journal.store import EVIDENCE, Journal

_FILLED_ON_CLOSING: Final = ("closed", "outcomes", "output")


def _listing(source: Table, names: str) -> Statement:
    columns = [source.c[name] for name in names.split()]
    return Statement(lambda: select(*columns).order_by(*source.primary_key))


EVENTS = _listing(events, "id at kind job_id data hash")
SETTINGS = _listing(settings, "name value")
INPUTS = _listing(batches, "id input_digest")
JOBS = _listing(jobs, "id state key key_freed")
DOCUMENTS = _listing(
    documents,
    "id uuid version readback_reasons create_id remaining head begun not_before stage priority",
)
TEXTS = Statement(
    lambda: select(
        texts.c.id, texts.c.digest, func.typeof(texts.c.body), cast(texts.c.body, LargeBinary)
    ).order_by(texts.c.id)
)
OPERATIONS = _listing(
    operations,
    "id job_id document_id position uuid method caller_supplied replay_of "
    "state done_at sealed retry_state merged_as prefix",
)
NOTE_UUID = Statement(
    lambda: select(documents.c.uuid).where(
        documents.c.id == bindparam("id"), documents.c.is_pdf == 0
    )
)
MERGE_OF = Statement(
    lambda: select(operations.c.uuid, operations.c.merged_as, operations.c.prefix).where(
        operations.c.id == bindparam("id")
    )
)
LAST_WITH_KEY = Statement(lambda: select(func.max(jobs.c.id)).where(jobs.c.key == bindparam("key")))
HAS_PRIORITY = Statement(
    lambda: select(jobs.c.id).where(
        jobs.c.document_id == bindparam("document"), jobs.c.priority == bindparam("priority")
    )
)
# SQLite remembers the highest number it has stored, which betrays a deleted last event.
EVENTS_EVER = Statement(
    lambda: (
        select(column("seq"))
        .select_from(table("sqlite_sequence"))
        .where(column("name") == events.name)
    )
)


def extent(journal: Journal, group: str) -> int:
    """The highest number that a row of the group has."""
    source, names = EVIDENCE[group]
    number = source.c[names.split()[0]]
    return max(int(journal.scalar(select(func.max(number)).where(number < 2**40)) or 0), 0)


def numbers_stored(journal: Journal, group: str) -> Iterator[Any]:
    """The number of each row that holds something of the group."""
    source, names = EVIDENCE[group]
    number, *rest = (source.c[name] for name in names.split())
    query = select(number)
    if group in _FILLED_ON_CLOSING:
        query = query.where(or_(*(cell.is_not(None) for cell in rest)))
    return (found for (found,) in journal.run(query))


def file_damage(journal: Journal) -> str | None:
    """SQLite's own first complaint about the file."""
    (verdict,) = journal.connection.execute("PRAGMA quick_check(1)").fetchone()
    return None if verdict == "ok" else " ".join(verdict.split())
