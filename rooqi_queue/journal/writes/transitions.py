"""Changing operations' states, and keeping what is derived from them in step."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any, Final

from sqlalchemy import Update, and_, bindparam, case, func, select

from rooqi_queue.core.errors import JournalError
from rooqi_queue.core.model import Operation, RetryState, Stage, stage_of
from rooqi_queue.core.protocol import CREATE, to_json
from rooqi_queue.core.states import JOB_STATES, TRANSITIONS, WAITING, State
from rooqi_queue.journal.queries.chains import true_heads
from rooqi_queue.journal.schema import documents, jobs, operations
from rooqi_queue.journal.statements import Statement, each, update_or_fail
from rooqi_queue.journal.store import Journal

Move = tuple[Operation, State, RetryState | None]

_MOVE = Statement(
    lambda: (
        update_or_fail(operations)
        .where(operations.c.id.in_(each("ids")))
        # Of the bare column, SQLite would plan the statement anew for each value.
        .where(operations.c.state.concat("") == bindparam("old"))
        .values(
            state=bindparam("new"),
            retry_state=bindparam("new_retry_state"),
            sealed=bindparam("is_sealed"),
            done_at=bindparam("at"),
        )
    )
)


@Statement
def _derive_job_states() -> Update:
    rank = case({state: index for index, state in enumerate(JOB_STATES)}, value=operations.c.state)
    state = case(dict(enumerate(JOB_STATES)), value=func.min(rank))
    of_job = select(state).where(operations.c.job_id == jobs.c.id).scalar_subquery()
    # Only a blocked operation outranks an uncertain one, so most sends read no others.
    is_known = and_(bindparam("is_sent"), jobs.c.state != State.BLOCKED)
    derived = case((is_known, State.UNCERTAIN), else_=of_job)
    return update_or_fail(jobs).where(jobs.c.id.in_(each("ids"))).values(state=derived)


_SUMMARISE = Statement(
    lambda: (
        update_or_fail(documents)
        .where(documents.c.id == bindparam("document"))
        .values(
            remaining=documents.c.remaining + bindparam("change"),
            priority=bindparam("new_priority"),
            head=bindparam("new_head"),
            stage=bindparam("new_stage"),
            begun=bindparam("is_begun"),
            not_before=bindparam("time"),
        )
    )
)
_NO_CHAIN: Final[dict[str, Any]] = {
    **dict.fromkeys(("new_priority", "new_head", "new_stage", "time")),
    "is_begun": 0,
}
_NOW_DUE = Statement(
    lambda: select(documents.c.id).where(
        documents.c.stage == Stage.LATER, documents.c.not_before <= bindparam("now")
    )
)


def move(
    journal: Journal, moves: Iterable[Move], at: float, touched: Iterable[int] | None = ()
) -> dict[str, list[int]]:
    """Apply guarded moves, and return them as their event must list them.

    `touched` are further documents to summarise. None skips that step, for a batch that
    opens: nobody plans until it has closed.
    """
    listed: dict[str, list[int]] = defaultdict(list)
    changes = dict.fromkeys(touched or (), 0)
    alike: dict[tuple[str, State, str | None, bool], list[Operation]] = defaultdict(list)
    for operation, state, retry_state in moves:
        encoded = to_json(retry_state) if retry_state else None
        alike[operation.state, state, encoded, operation.sealed].append(operation)
    for (old, state, encoded, was_sealed), group in alike.items():
        if state != old and (old, state) not in TRANSITIONS:
            raise JournalError(f"Operation {group[0].uuid} cannot go from {old} to {state}.")
        ids, is_sent = [operation.id for operation in group], int(state is State.UNCERTAIN)
        moved = journal.run(
            _MOVE,
            ids=to_json(ids),
            old=old,
            new=str(state),
            new_retry_state=encoded,
            is_sealed=int(was_sealed or is_sent),
            at=at if state is State.DONE else None,
        )
        if moved.rowcount != len(ids):
            raise JournalError(
                "An operation changed while it was being settled. Nothing was recorded."
            )
        if state != old:
            listed[str(state)] += ids
            job_ids = [operation.job_id for operation in group]
            journal.run(_derive_job_states, ids=to_json(job_ids), is_sent=is_sent)
        change = (state in WAITING) - (old in WAITING)
        for operation in group:
            changes[operation.document_id] = changes.get(operation.document_id, 0) + change
    if touched is not None:
        summarise(journal, changes, at)
    return listed


def apply(journal: Journal, kind: str, moves: list[Move], **data: Any) -> None:
    """Each job's moves get an event of their own, which its timeline shows."""
    now = journal.now()
    by_job = sorted(moves, key=lambda change: change[0].job_id)
    for job, own in groupby(by_job, key=lambda change: change[0].job_id):
        journal.record(kind, at=now, job_id=job, moves=move(journal, own, now), **data)


def summarise(
    journal: Journal, changes: dict[int, int], now: float, priorities: dict[int, int] | None = None
) -> None:
    """Bring documents' chain columns up to date, given the change in each one's length.

    A chain keeps the highest priority of its jobs until it is empty: a job cannot overtake
    the writes before it, so it lends them its priority.
    """
    if not changes:
        return
    chains = true_heads(journal, changes)
    rows = []
    for document_id, change in changes.items():
        row = _NO_CHAIN | {"document": document_id, "change": change}
        if chain := chains.get(document_id):
            document, head = chain.document, chain.head
            priority = head.priority
            for lent in (document.priority, priorities.get(document_id) if priorities else None):
                if lent is not None and lent > priority:
                    priority = lent
            stage = stage_of(head, document, now)
            row["new_priority"], row["new_stage"] = priority, stage and str(stage)
            row["new_head"], row["time"] = head.id, head.not_before
            row["is_begun"] = int(head.method != CREATE)
        rows.append(row)
    journal.run_many(_SUMMARISE, rows)


def wake_due(journal: Journal, now: float) -> None:
    """Let chains whose not-before time has come join the others."""
    summarise(journal, dict.fromkeys(journal.column(_NOW_DUE, now=now), 0), now)
