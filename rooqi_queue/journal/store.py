"""The journal itself: a database with a history, settings and a namespace for IDs.

Each event holds the hash of the one before it. Rather than copy rows, an event attests to
them: `"rows": {group: [first, last, digest]}`, by the groups of columns in `EVIDENCE`.
An event that changes states lists them: `"moves": {state: [operation ids]}`.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Final, NamedTuple

import msgspec
from sqlalchemy import Table, bindparam, func, insert, or_, select

from rooqi_queue.core import journal_errors
from rooqi_queue.core.protocol import decode_json, to_json
from rooqi_queue.core.states import State
from rooqi_queue.journal import outside, schema
from rooqi_queue.journal.database import Database, Row
from rooqi_queue.journal.schema import events, operations, settings, tallies
from rooqi_queue.journal.statements import Statement, inserting

GENESIS: Final = bytes(32)
_DECISIONS: Final = ("cancelled", "retried")

# Journals hold digests over these very columns, so a group never changes: add another.
# The first column is the one that an event's range is counted in.
EVIDENCE: Final[dict[str, tuple[Table, str]]] = {
    "texts": (schema.texts, "id digest"),
    "documents": (schema.documents, "id uuid is_pdf"),
    "jobs": (
        schema.jobs,
        "id kind key digest document_id source place_id item_id provider model prompt_version "
        "priority not_before created_at",
    ),
    "operations": (
        schema.operations,
        "id job_id document_id position uuid method text_id size pinned caller_supplied replay_of",
    ),
    "opened": (schema.batches, "id uuid command document started_at input_digest"),
    "connections": (schema.connections, "id transport opened_at first_batch"),
    "carried": (schema.batches, "id connection_id"),
    # The events have always called the attempts so.
    "seats": (schema.attempts, "batch_id request_index operation_id request_id is_query version"),
    "closed": (schema.batches, "id finished_at seconds exit_code ending verdict completed"),
    "outcomes": (schema.attempts, "batch_id outcome line"),
    "output": (schema.batches, "id stdout stderr"),
}

_LAST_EVENT = Statement(
    lambda: select(events.c.id, events.c.hash).order_by(events.c.id.desc()).limit(1)
)
_ADD_EVENT = inserting(events, "id", "at", "kind", "job_id", "data", "hash")
_HASH = Statement(lambda: select(events.c.hash).where(events.c.id == bindparam("event")))
_CHANGED_AT = Statement(lambda: select(func.max(events.c.at)))
_SETTING = Statement(lambda: select(settings.c.value).where(settings.c.name == bindparam("name")))
_PUT_SETTING = Statement(lambda: insert(settings).prefix_with("OR REPLACE"))
_DECIDED = Statement(
    lambda: (
        select(operations.c.uuid, operations.c.state == State.CANCELLED)
        .join_from(events, operations, operations.c.job_id == events.c.job_id)
        .where(events.c.id >= bindparam("first"), or_(*(events.c.kind == k for k in _DECISIONS)))
        .where(func.coalesce(func.json_extract(events.c.data, "$.reason"), "asked") == "asked")
    )
)
_TALLIES = Statement(lambda: select(tallies))


@cache
def _evidence(group: str) -> Statement:
    table, names = EVIDENCE[group]
    columns = [table.c[name] for name in names.split()]
    in_range = columns[0].between(bindparam("first"), bindparam("last"))
    return Statement(lambda: select(*columns).where(in_range).order_by(*table.primary_key))


def event_hash(
    previous: bytes, number: int, at: float, kind: str, job_id: int | None, data: str
) -> bytes:
    return hashlib.sha256(previous + f"{number} {at!r} {kind} {job_id} {data}".encode()).digest()


def _rows_digest(rows: Sequence[Row]) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(rows)).hexdigest()[:32]


def text_digest(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()


class Head(NamedTuple):
    """The latest event."""

    event: int
    hash: bytes


class Journal(Database):
    """`clock` and `entropy` are parameters so that a seeded simulation replays exactly."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        clock: Callable[[], float] = time.time,
        entropy: Callable[[int], bytes] = os.urandom,
    ) -> None:
        super().__init__(path)
        self.clock, self.entropy = clock, entropy
        self._inode = self.path.stat().st_ino
        self._opens_batch = False
        self._first_decision: int | None = None  # the event of a `cancel` or a `retry`
        try:
            if self.setting("namespace") is None:
                with self.writing():
                    self.set("namespace", self.setting("namespace") or entropy(16).hex())
            self.namespace = bytes.fromhex(self.setting("namespace"))
        except BaseException:
            self.close()
            raise

    def now(self) -> float:
        return round(float(self.clock()), 6)

    def rows_digest(self, group: str, first: int, last: int) -> str:
        return _rows_digest(self.evidence(group, first, last))

    def evidence(self, group: str, first: int, last: int) -> list[Row]:
        return self.run(_evidence(group), first=first, last=last).fetchall()

    def record(
        self,
        kind: str,
        *,
        at: float | None = None,
        job_id: int | None = None,
        attests: Mapping[str, Sequence[Row]] | None = None,
        **data: Any,
    ) -> None:
        """Add an event, in the transaction of the change that it tells of.

        `attests` has rows by their groups, with each cell just as SQLite would give it back.
        """
        if attests:
            data["rows"] = {
                group: (own[0][0], own[-1][0], _rows_digest(own))
                for group, own in attests.items()
                if own
            }
        number, previous = self.head()
        number, at, body = number + 1, self.now() if at is None else at, to_json(data)
        digest = event_hash(previous, number, at, kind, job_id, body)
        self.run(_ADD_EVENT, id=number, at=at, kind=kind, job_id=job_id, data=body, hash=digest)
        if kind == "opened":
            self._opens_batch = True
        elif kind in _DECISIONS and data.get("reason", "asked") == "asked":
            self._first_decision = min(self._first_decision or number, number)

    def refuse_if_lost(self, kept: outside.Head | None = None) -> None:
        if not self._is_in_place() or (kept and not self.has_reached(kept)):
            raise journal_errors.lost(self.path)

    def _commit(self, connection: sqlite3.Connection) -> None:
        """What must outlast this file is noted outside it, before RooQi can be sent anything."""
        keeps_head, decision = self._opens_batch and self.is_real, self._first_decision
        self._opens_batch, self._first_decision = False, None
        self.refuse_if_lost(outside.read_head(self.path) if keeps_head else None)
        connection.commit()
        if keeps_head:
            self.keep_head()
        if decision:
            moved = self.run(_DECIDED, first=decision).fetchall()
            outside.note_cancelled(self.path, self.namespace, moved, is_real=self.is_real)

    def _is_in_place(self) -> bool:
        try:
            return self.path.stat().st_ino == self._inode
        except FileNotFoundError:
            return False

    @property
    def is_real(self) -> bool:
        """Whether it has met the real RooQi."""
        return bool(self.setting("bridge") == "real")

    def keep_head(self) -> None:
        outside.write_head(self.path, outside.Head(*self.head(), self.namespace))

    def has_reached(self, head: outside.Head) -> bool:
        with self.reading():
            return bool(self.scalar(_HASH, event=head.event) == head.hash)

    def changed_at(self) -> float:
        return float(self.scalar(_CHANGED_AT))

    def head(self) -> Head:
        return Head(*self.run(_LAST_EVENT).fetchone() or (0, GENESIS))

    def setting(self, name: str) -> Any:
        with self.reading():
            value = self.scalar(_SETTING, name=name)
        return None if value is None else decode_json(value)

    def set(self, name: str, value: Any) -> None:
        encoded = to_json(value)
        with self.writing():
            if encoded != (self.scalar(_SETTING, name=name) or "null"):
                self.run(_PUT_SETTING, name=name, value=encoded)
                self.record("set", name=name, value=value)

    def tallies(self) -> dict[str, int]:
        return dict(self.run(_TALLIES))
