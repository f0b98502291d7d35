"""What a screen needs of the journal, where the whole would be too much."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from rooqi_queue.results.history import Attempt, LogEntry


class OpenBatch(Struct):
    id: int
    command: str
    requests: int
    jobs: list[int]
    leads: list[int]  # one of its jobs for each document


class Glance(Struct):
    """The part of `Status` that needs no forecast."""

    jobs: dict[str, int]
    open_batch: OpenBatch | None
    paused: bool
    bridge: str | None
    revision: int  # it rises whenever the journal records an event
    next_due: datetime | None  # the earliest not-before time still ahead


class Trail(Struct):
    """One page of a job's timeline."""

    entries: list[LogEntry]
    attempts: dict[str, Attempt]  # of those entries, by requestID
    page: int  # from 1
    pages: int
    resent_after: int | None  # if a write was sent twice, its first batch


class Found(NamedTuple):
    """The job, batch or document that tells of an ID."""

    kind: str
    id: int | str
