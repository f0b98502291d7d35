"""Adding rows of work to the journal, under the event that attests to them."""

from collections import defaultdict
from operator import itemgetter
from typing import Any, Final

from sqlalchemy import bindparam, func, select, update

from rooqi_queue.core.jobs import Origin, Provenance
from rooqi_queue.core.model import Stage
from rooqi_queue.core.protocol import CREATE
from rooqi_queue.core.states import State
from rooqi_queue.journal.database import Row
from rooqi_queue.journal.schema import (
    documents,
    forgotten_documents,
    jobs,
    operations,
    tallies,
    texts,
)
from rooqi_queue.journal.statements import Insert, Statement, updating
from rooqi_queue.journal.store import EVIDENCE, Journal, text_digest
from rooqi_queue.journal.writes.transitions import summarise

_JOBS_PER_EVENT: Final = 500  # bounds the memory that attesting and verifying need

# In the order of their foreign keys.
_INSERTS: Final = {
    "texts": Insert(texts, "id digest body"),
    "documents": Insert(
        documents, "id uuid is_pdf readback_reasons create_id head remaining priority stage"
    ),
    "jobs": Insert(jobs, f"{EVIDENCE['jobs'][1]} state"),
    "operations": Insert(
        operations, f"{EVIDENCE['operations'][1]} state sealed merged_as prefix retry_state"
    ),
}
# Rows of jobs are read back, as a caller's value may be of another type than SQLite gives.
_ATTESTED: Final = {
    table: itemgetter(slice(len(EVIDENCE[table][1].split())))
    for table in ("texts", "documents", "operations")
}
_LAST_IDS = Statement(
    lambda: select(
        *(
            select(func.coalesce(func.max(insert.table.c.id), 0)).scalar_subquery()
            for insert in _INSERTS.values()
        )
    )
)
_LAST_OPERATION = Statement(lambda: select(func.max(operations.c.id)))
_IS_FORGOTTEN = Statement(
    lambda: select(forgotten_documents.c.with_title).where(
        documents.c.id == bindparam("document"), forgotten_documents.c.uuid == documents.c.uuid
    )
)
_SET_CREATE = updating(documents, "create_id")
_COUNT = Statement(
    lambda: (
        update(tallies)
        .where(tallies.c.name == bindparam("tally"))
        .values(total=tallies.c.total + bindparam("added"))
    )
)


def last_operation(journal: Journal) -> int:
    return int(journal.scalar(_LAST_OPERATION) or 0)


class Ledger:
    """New rows of one transaction. `close` it before the transaction ends.

    Rows are inserted many at a time, so a query sees them only after `flush`. From its first
    row until it is closed, no other ledger may add any. New operations are pending, unless
    the event that attests to them lists them as held.
    """

    def __init__(self, journal: Journal, event: str = "enqueued") -> None:
        self.journal, self.now = journal, journal.now()
        self._event = event
        self._before: dict[str, int] = {}  # each table's last ID, before this event's rows
        self._last: dict[str, int] = {}
        self._rows: dict[str, list[Row]] = {table: [] for table in _INSERTS}
        self._inserted: dict[str, list[Row]] = defaultdict(list)  # what the event attests of them
        self._names: set[str | None] = set()  # keys and documents' UUIDs, among those rows
        self._creates: dict[int, int] = {}  # by document, as are the next two
        self._lengths: dict[int, int] = {}
        self._priorities: dict[int, int] = {}
        self._delayed: set[int] = set()  # documents that are not simply to be created now
        self._held: list[int] = []

    def _next_id(self, table: str) -> int:
        if not self._last:
            self._before = dict(zip(_INSERTS, self.journal.run(_LAST_IDS).fetchone(), strict=True))
            self._last = self._before.copy()
        self._last[table] = number = self._last[table] + 1
        return number

    def text(self, body: str) -> tuple[int, int]:
        """Store a text, and return its row and its size in bytes."""
        number, encoded = self._next_id("texts"), body.encode()
        self._rows["texts"].append((number, text_digest(encoded), body))
        return number, len(encoded)

    def document(self, uuid: str, *, is_pdf: bool = False, readback_reasons: int = 0) -> int:
        self._close_if_full()
        number = self._next_id("documents")
        self._rows["documents"].append((number, uuid, int(is_pdf), readback_reasons))
        self._names.add(uuid)
        return number

    def job(
        self,
        kind: str,
        document: int,
        provenance: Provenance,
        *,
        key: str | None = None,
        digest: bytes | None = None,
        origin: Origin | None = None,
        priority: int = 0,
        not_before: float | None = None,
        state: State = State.PENDING,
    ) -> int:
        self._close_if_full()
        number = self._next_id("jobs")
        self._priorities[document] = max(priority, self._priorities.get(document, priority))
        if not_before is not None:
            self._delayed.add(document)
        source, place = (origin.source, origin.place) if origin else (None, None)
        if place and self._is_forgotten(document):
            source, place = None if source and source.endswith(place) else source, None
        # fmt: off
        self._rows["jobs"].append((
            number, kind, key, digest, document, source, self.text(place)[0] if place else None,
            origin and origin.item, provenance.provider, provenance.model,
            provenance.prompt_version, priority, not_before, self.now, str(state),
        ))
        # fmt: on
        self._names.add(key)
        return number

    def _is_forgotten(self, document: int) -> bool:
        """If so, a source's later jobs must not bring its file's name back."""
        is_new = document > self._before["documents"]
        return not is_new and bool(self.journal.scalar(_IS_FORGOTTEN, document=document))

    def operation(
        self,
        job: int,
        document: int,
        uuid: str,
        method: str,
        text: tuple[int, int],
        *,
        pinned: str | None = None,
        caller_supplied: bool = False,
        position: int | None = None,
        replay_of: int | None = None,
        merged_as: str | None = None,
        prefix: str = "",
        retry_state: str | None = None,
        state: State = State.PENDING,
    ) -> int:
        """With `position`, it stands for an earlier operation: as its replay or its successor."""
        number, is_sealed = self._next_id("operations"), caller_supplied or position is not None
        # fmt: off
        self._rows["operations"].append((
            number, job, document, position or number, uuid, method, *text, pinned,
            int(caller_supplied), replay_of, str(state), int(is_sealed), merged_as, prefix,
            retry_state,
        ))
        # fmt: on
        self._lengths[document] = self._lengths.get(document, 0) + 1
        if state is State.HELD:
            self._held.append(number)
            self._delayed.add(document)
        if method == CREATE and replay_of is None:
            self._creates[document] = number
            if self._lengths[document] > 1:  # an append was queued before it
                self._delayed.add(document)
        return number

    def flush_for(self, name: str) -> None:
        """Before a key, or a document's UUID, is looked up."""
        if name in self._names:
            self.flush()

    def flush(self) -> None:
        journal, rows = self.journal, self._rows
        added: dict[str, int] = defaultdict(int)
        for *_, state in rows["jobs"]:
            added[state] += 1
        rows["documents"] = [(*row, *self._first_chain(row[0], added)) for row in rows["documents"]]
        for table, insert in _INSERTS.items():
            if rows[table]:
                journal.insert(insert, rows[table])
                if table in _ATTESTED:
                    self._inserted[table] += map(_ATTESTED[table], rows[table])
                rows[table] = []
        for name, count in added.items():
            journal.run(_COUNT, tally=name, added=count)
        for document, create in self._creates.items():
            journal.run(_SET_CREATE, row=document, new_create_id=create)
        self._names, self._creates = set(), {}

    def _first_chain(self, document: int, added: dict[str, int]) -> tuple[Any, ...]:
        """A new document's create, head, length, priority and stage.

        A note that may be created at once begins with that. `summarise` works out any other.
        """
        create = self._creates.pop(document, None)
        if create is None or document in self._delayed:
            return create, None, 0, None, None
        length, stage = self._lengths.pop(document), str(Stage.SEND)
        added[stage] += length
        return create, create, length, self._priorities.pop(document), stage

    def _close_if_full(self) -> None:
        if self._last and self._last["jobs"] - self._before["jobs"] >= _JOBS_PER_EVENT:
            self.close()

    def close(self) -> None:
        if not self._last:
            return
        self.flush()
        summarise(self.journal, self._lengths, self.now, self._priorities)
        first_job, last_job = self._before["jobs"] + 1, self._last["jobs"]
        self._inserted["jobs"] = self.journal.evidence("jobs", first_job, last_job)
        held: dict[str, Any] = {"moves": {State.HELD.value: self._held}} if self._held else {}
        self.journal.record(self._event, at=self.now, attests=self._inserted, **held)
        self._last, self._lengths, self._priorities = {}, {}, {}
        self._delayed, self._held, self._inserted = set(), [], defaultdict(list)
