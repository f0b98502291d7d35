"""Reading the log: a page of it, its entries as they happen, or all that was sent."""

import re
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from threading import Event
from typing import Final

from rooqi_queue.audit.transcripts import load_transcript
from rooqi_queue.core.errors import InputError
from rooqi_queue.journal.queries import log
from rooqi_queue.journal.queries.log import END, START, Position
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import last_batch
from rooqi_queue.queueing.resolve_id import resolve_filter
from rooqi_queue.results.filters import EVERYTHING, Filter, check_page
from rooqi_queue.results.history import Attempt, LogEntry, LogPage

_POLL_SECONDS: Final = 0.25
_ROWS_AT_ONCE: Final = 5_000


def _cursor(position: Position) -> str:
    return ".".join(map(str, position))


def _position(cursor: str) -> Position:
    if not re.fullmatch(r"[0-9]{1,18}(\.[0-9]{1,18}){2}", cursor):
        raise InputError(f"{cursor!r:.60} is not a cursor that a page of the log gave.")
    return Position(*map(int, cursor.split(".")))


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
            newer = log.position_of(rows[-1]) if len(rows) == limit else newest
            return LogPage(log.to_entries(journal, rows), None, _cursor(newer))
        high = END if before is None else _position(before)
        rows = log.rows_between(journal, where, START, high, limit + 1, backwards=True)
        older = _cursor(log.position_of(rows[limit - 1])) if len(rows) > limit else None
        newer = newest if before is None or not rows else log.position_of(rows[0])
        return LogPage(log.to_entries(journal, rows[:limit]), older, _cursor(newer))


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


def each_attempt(journal: Journal, where: Filter) -> Iterator[Attempt]:
    """Oldest first. No transaction is open while the caller has its turn."""
    with journal.reading():  # at once, so that a bad filter is refused before any output
        where = resolve_filter(journal, where)
        last, rows = last_batch(journal), log.rows_between(journal, where, START, END, 1)

    def sent() -> Iterator[tuple[int, int | None]]:
        page = rows
        while page:
            yield from ((row.batch, row.job) for row in page if row.batch and row.batch <= last)
            with journal.reading():
                after = log.position_of(page[-1])
                page = log.rows_between(journal, where, after, END, _ROWS_AT_ONCE)

    def attempts_in(number: int) -> list[Attempt]:
        with journal.reading():
            return load_transcript(journal, number).attempts

    def attempts() -> Iterator[Attempt]:
        for number, pairs in groupby(sent(), itemgetter(0)):
            chosen = {job for _, job in pairs}
            yield from (attempt for attempt in attempts_in(number) if attempt.job in chosen)

    if where == EVERYTHING:  # there is nothing for the log to choose
        return chain.from_iterable(map(attempts_in, range(1, last + 1)))
    return attempts()
