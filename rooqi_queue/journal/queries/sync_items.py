"""What sync remembers: items, the step that each of their jobs took, and the last scans.

Keys are built from fixed-width digests, so a prefix selects a folder, a table or a feed.
"""

from collections.abc import Iterator
from itertools import starmap
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Select, bindparam, func, select

from rooqi_queue.core.states import State
from rooqi_queue.journal.schema import jobs, sync_items, sync_sources, sync_steps
from rooqi_queue.journal.statements import Statement
from rooqi_queue.journal.store import Journal

_items, _steps = sync_items.c, sync_steps.c


class Record(Struct, eq=False, gc=False):
    """An item as it was last seen. Its fields are its table's columns, in their order."""

    id: int
    key: bytes
    id_seed: bytes
    stamp: str | None
    deleted_at: float | None
    title: bytes
    digest: bytes
    traits: bytes | None
    original_id: int | None = None
    is_behind: int = 0

    @property
    def owner(self) -> int:
        """The item whose note this one writes to: itself, unless it is a copy."""
        return self.original_id or self.id

    def fall_behind(self) -> None:
        """The next scan is to read it and bring its note up to date, even if it is unchanged."""
        self.is_behind = 1
        self.stamp = self.stamp and self.stamp.rstrip("?") + "?"


class SyncStep(Struct, gc=False):
    job_id: int
    item_id: int
    before: bytes | None = None  # the item's synced version, while the job can be replaced
    is_whole: int = 0
    is_held_by_choice: int = 0
    rival_id: int | None = None


def last_key(prefix: bytes) -> bytes:
    return prefix + b"\xff" * 16


def is_under(prefix: bytes) -> ColumnElement[bool]:
    return _items.key.between(prefix, last_key(prefix))


def _records(*where: ColumnElement[bool]) -> Select[Any]:
    return select(*(_items[name] for name in Record.__struct_fields__)).where(*where)


_UNDER = Statement(lambda: _records(_items.key.between(bindparam("low"), bindparam("high"))))
_BY_KEY = Statement(lambda: _records(_items.key == bindparam("key")))
_BY_ID = Statement(lambda: _records(_items.id == bindparam("item")))
_BY_DIGEST = Statement(lambda: _records(_items.digest == bindparam("digest")).limit(100))
_LAST_ID = Statement(lambda: select(func.max(_items.id)))
_BY_ID_SEED = Statement(lambda: select(_items.id).where(_items.id_seed == bindparam("id_seed")))
_SYNCED = Statement(lambda: select(_items.synced).where(_items.id == bindparam("item")))
_STEP = Statement(lambda: select(sync_steps).where(_steps.job_id == bindparam("job")))
_STEPS = Statement(
    lambda: (
        select(*sync_steps.c, jobs.c.state)
        .join_from(sync_steps, jobs)
        .where(_steps.item_id == bindparam("item"))
        .order_by(_steps.job_id)
    )
)
_SOURCES = Statement(lambda: select(sync_sources).order_by(sync_sources.c.key))


def records_under(journal: Journal, prefix: bytes) -> Iterator[Record]:
    return starmap(Record, journal.run(_UNDER, low=prefix, high=last_key(prefix)))


def has_records_under(journal: Journal, prefix: bytes) -> bool:
    return any(records_under(journal, prefix))


def deleted_or_outside(journal: Journal, realm: bytes, prefix: bytes) -> list[Record]:
    """Of the items under `realm`, all but those that are present under `prefix`."""
    query = _records(is_under(realm), _items.deleted_at.is_not(None) | ~is_under(prefix))
    return list(starmap(Record, journal.run(query)))


def stamps_under(journal: Journal, prefix: bytes) -> dict[bytes, str | None]:
    """Of the items that are not deleted."""
    query = select(_items.key, _items.stamp).where(is_under(prefix), _items.deleted_at.is_(None))
    return dict(journal.run(query))


def record_at(journal: Journal, key: bytes) -> Record | None:
    return next(starmap(Record, journal.run(_BY_KEY, key=key)), None)


def record_of(journal: Journal, item: int) -> Record:
    return Record(*journal.run(_BY_ID, item=item).fetchone())


def records_with(journal: Journal, digest: bytes) -> list[Record]:
    return list(starmap(Record, journal.run(_BY_DIGEST, digest=digest)))


def last_item(journal: Journal) -> int:
    return int(journal.scalar(_LAST_ID) or 0)


def has_id_seed(journal: Journal, id_seed: bytes) -> bool:
    return journal.scalar(_BY_ID_SEED, id_seed=id_seed) is not None


def synced_of(journal: Journal, item: int) -> bytes | None:
    synced: bytes | None = journal.scalar(_SYNCED, item=item)
    return synced


def steps_of(journal: Journal, item: int) -> list[tuple[SyncStep, State]]:
    """Each with its job's state, oldest first."""
    return [(SyncStep(*step), State(state)) for *step, state in journal.run(_STEPS, item=item)]


def step_of(journal: Journal, job: int) -> SyncStep | None:
    return next(starmap(SyncStep, journal.run(_STEP, job=job)), None)


def sources(journal: Journal) -> list[Any]:
    return list(journal.rows(_SOURCES))
