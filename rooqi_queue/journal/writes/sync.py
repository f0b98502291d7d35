"""Changing what sync remembers, and its memos: small values about a source or a restore."""

from collections.abc import Iterable
from typing import Any, Final

import msgspec
from msgspec.structs import asdict, astuple
from sqlalchemy import bindparam, delete, func, insert, select, update

from rooqi_queue.core.protocol import to_json
from rooqi_queue.journal.queries.source_jobs import last_job
from rooqi_queue.journal.queries.sync_items import Record, SyncStep, last_key
from rooqi_queue.journal.schema import jobs, sync_items, sync_memos, sync_sources, sync_steps
from rooqi_queue.journal.statements import Insert, Statement, each
from rooqi_queue.journal.store import Journal

RESTORE: Final = b"r"  # the memo about the last restore, and the prefix of those about its notes

_steps, _memos = sync_steps.c, sync_memos.c


class Restore(msgspec.Struct):
    """How far sync has come in finding what was written after the backup."""

    event: int
    last_job: int  # of the backup
    judged: int = 0  # the last job that was looked for in the notes that nothing claims
    sources: list[str] = []  # those whose jobs have been looked for
    notes_with_surplus: list[str] = []


def _updating(*names: str) -> Statement:
    values: dict[str, Any] = {name: bindparam(name) for name in names}
    return Statement(
        lambda: update(sync_items).where(sync_items.c.id == bindparam("item")).values(values)
    )


_ADD = Insert(sync_items, " ".join([*Record.__struct_fields__, "synced"]))
_SAVE = _updating(*Record.__struct_fields__[1:])
_SET_SYNCED = _updating("synced")
_LATEST_JOB = Statement(
    lambda: select(func.max(jobs.c.id)).where(jobs.c.item_id == bindparam("item"))
)
_PUT_STEP = Insert(sync_steps, " ".join(SyncStep.__struct_fields__), on_conflict="REPLACE")
_DROP_STEPS = Statement(lambda: delete(sync_steps).where(_steps.job_id.in_(each("jobs"))))
_FIX_STEPS = Statement(
    lambda: update(sync_steps).where(_steps.item_id == bindparam("item")).values(before=None)
)
_MEMO = Statement(lambda: select(_memos.value).where(_memos.key == bindparam("key")))
_PUT_MEMO = Statement(lambda: insert(sync_memos).prefix_with("OR REPLACE"))
_PUT_SOURCE = Statement(lambda: insert(sync_sources).prefix_with("OR REPLACE"))


def add_records(journal: Journal, records: Iterable[tuple[Record, bytes | None]]) -> None:
    """Each with its synced version."""
    journal.insert(_ADD, [(*astuple(record), synced) for record, synced in records])


def save_record(journal: Journal, record: Record) -> None:
    journal.run(_SAVE, item=record.id, **asdict(record))


def save_synced(journal: Journal, item: int, synced: bytes | None) -> None:
    journal.run(_SET_SYNCED, item=item, synced=synced)


def record_event(journal: Journal, kind: str, record: Record) -> None:
    journal.record(kind, job_id=journal.scalar(_LATEST_JOB, item=record.owner), item=record.id)


def put_steps(journal: Journal, steps: Iterable[SyncStep]) -> None:
    journal.insert(_PUT_STEP, list(map(astuple, steps)))


def drop_steps(journal: Journal, job_ids: list[int]) -> None:
    journal.run(_DROP_STEPS, jobs=to_json(job_ids))


def fix_steps(journal: Journal, item: int) -> None:
    """None of the item's present jobs can be replaced from now on."""
    journal.run(_FIX_STEPS, item=item)


def memo(journal: Journal, key: bytes, kind: Any = Any) -> Any:
    """A value of that type, or None."""
    with journal.reading():
        stored = journal.scalar(_MEMO, key=key)
    return stored and msgspec.json.decode(stored, type=kind)


def put_memo(journal: Journal, key: bytes, value: object) -> None:
    if to_json(memo(journal, key)) != to_json(value):
        with journal.writing():
            journal.run(_PUT_MEMO, key=key, value=to_json(value))


def drop_memos(journal: Journal, prefix: bytes) -> None:
    journal.run(delete(sync_memos).where(_memos.key.between(prefix, last_key(prefix))))


def begin_restore(journal: Journal) -> None:
    drop_memos(journal, RESTORE)
    put_memo(journal, RESTORE, Restore(journal.head().event, last_job(journal)))


def put_source(journal: Journal, key: bytes, prefix: bytes, last_scan: str) -> None:
    journal.run(_PUT_SOURCE, key=key, prefix=prefix, last_scan=last_scan)


def drop_source(journal: Journal, key: bytes) -> None:
    journal.run(delete(sync_sources).where(sync_sources.c.key == key))
