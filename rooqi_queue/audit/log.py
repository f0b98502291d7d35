"""Reading the log: a page of it, its entries as they happen, or all that was sent."""

import re
from collections.abc import Iterator
from itertools import chain, groupby
from operator import attrgetter
from threading import Event
from typing import Any, Final

from rooqi_queue.audit.transcripts import load_transcript
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.protocol import decode_json
from rooqi_queue.journal.queries import log
from rooqi_queue.journal.queries.job_records import moment
from rooqi_queue.journal.queries.log import END, START, Position
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import last_batch
from rooqi_queue.queueing.records import load_jobs
from rooqi_queue.queueing.resolve_id import resolve_filter
from rooqi_queue.results.filters import EVERYTHING, Filter, check_page
from rooqi_queue.results.history import Attempt, LogEntry, LogPage

_POLL_SECONDS: Final = 0.25
_ROWS_AT_ONCE: Final = 5_000
_ROW_NUMBERS: Final = ("batch", "operation", "item", "sealed_through")  # no details for a person


def _cursor(position: Position) -> str:
    return ".".join(map(str, position))


def _position(cursor: str) -> Position:
    if not re.fullmatch(r"[0-9]{1,18}(\.[0-9]{1,18}){2}", cursor):
        raise InputError(f"{cursor!r:.60} is not a cursor that a page of the log gave.")
    return Position(*map(int, cursor.split(".")))


def _entries(journal: Journal, rows: list[Any]) -> list[LogEntry]:
    records = load_jobs(journal, {row.job for row in rows if row.job})
    entries = []
    for row in rows:
        job = records.get(row.job)
        document = job.document if job else row.document
        entry = LogEntry(at=moment(row.at), event=row.kind, job=job, document=document)
        if row.batch:
            entry.event, entry.batch, entry.method = "sent", row.batch, row.method
            entry.outcome, entry.request_id = row.outcome, row.request_id
            entry.operation_id, entry.sent_at = row.operation_id, moment(row.started_at)
        elif row.kind == "enqueued":
            entry.event = "queued"
        elif row.kind == "set":
            entry.event = "paused" if decode_json(row.data)["value"] else "resumed"
        else:
            data = decode_json(row.data)
            entry.batch = data.get("batch")
            entry.details = {
                name: value
                for name, value in data.items()
                if not isinstance(value, dict | list) and name not in _ROW_NUMBERS
            }
        entries.append(entry)
    return entries


def timeline(journal: Journal, jobs: list[int]) -> list[LogEntry]:
    """All that happened to these jobs, oldest first."""
    return _entries(journal, log.rows_of_jobs(journal, jobs))


def read_log(
    journal: Journal, where: Filter, before: str | None, after: str | None, limit: int
) -> LogPage:
    check_page(limit)
    if before is not None and after is not None:
        raise InputError("Give `before` or `after`, not both.")
    with journal.reading():
        where, newest = resolve_filter(journal, where), Position(journal.head().event, 2**32)
        if after is not None:  # an open batch's outcomes are still to come
            rows = log.rows_between(
                journal, where, _position(after), END, limit, with_open_batch=False
            )
            newer = Position.of(rows[-1]) if len(rows) == limit else newest
            return LogPage(_entries(journal, rows), None, _cursor(newer))
        high = END if before is None else _position(before)
        rows = log.rows_between(journal, where, START, high, limit + 1, backwards=True)
        older = _cursor(Position.of(rows[limit - 1])) if len(rows) > limit else None
        newer = newest if before is None or not rows else Position.of(rows[0])
        return LogPage(_entries(journal, rows[:limit]), older, _cursor(newer))


def follow(journal: Journal, where: Filter, cursor: str, stop: Event) -> Iterator[LogEntry]:
    seen = None
    while not stop.is_set():
        with journal.reading():
            head = journal.head()
        if head == seen:
            stop.wait(_POLL_SECONDS)
            continue
        page = read_log(journal, where, None, cursor, 500)
        cursor, seen = page.newer, None if page.entries else head
        yield from page.entries


def attempts_of(journal: Journal, entries: list[LogEntry]) -> list[Attempt]:
    """Those that the entries tell of."""
    sent = [entry for entry in entries if entry.request_id and entry.job]
    wanted = {(entry.request_id, entry.job and entry.job.id) for entry in sent}
    return [
        attempt
        for number in sorted({entry.batch for entry in sent if entry.batch})
        for attempt in load_transcript(journal, number).attempts
        if (attempt.request_id, attempt.job) in wanted
    ]


def each_attempt(journal: Journal, where: Filter) -> Iterator[Attempt]:
    """Oldest first. No transaction is open while the caller has its turn."""
    with journal.reading():  # at once, so that a bad filter is refused before any output
        where, last = resolve_filter(journal, where), last_batch(journal)

    def attempts_in(number: int) -> list[Attempt]:
        with journal.reading():
            return load_transcript(journal, number).attempts

    if where == EVERYTHING:  # there is nothing for the log to choose
        return chain.from_iterable(map(attempts_in, range(1, last + 1)))
    sent = (row for row in _each_row(journal, where) if row.batch and row.batch <= last)
    chosen = ((n, {row.job for row in rows}) for n, rows in groupby(sent, attrgetter("batch")))
    return (attempt for n, jobs in chosen for attempt in attempts_in(n) if attempt.job in jobs)


def _each_row(journal: Journal, where: Filter) -> Iterator[Any]:
    after = START
    while True:
        with journal.reading():
            rows = log.rows_between(journal, where, after, END, _ROWS_AT_ONCE)
        if not rows:
            return
        yield from rows
        after = Position.of(rows[-1])
