"""How much is waiting, and since when."""

from sqlalchemy import bindparam, func, select

from rooqi_queue.core.model import Stage
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.journal.schema import documents, jobs
from rooqi_queue.journal.statements import Statement
from rooqi_queue.journal.store import Journal

_OLDEST = Statement(
    lambda: (
        select(jobs.c.created_at)
        .where(jobs.c.state == bindparam("state"))
        .order_by(jobs.c.id)
        .limit(1)
    )
)
_DOCUMENTS = Statement(lambda: select(func.count()).where(documents.c.stage == bindparam("stage")))
_NEXT_DUE = Statement(
    lambda: select(func.min(documents.c.not_before)).where(
        documents.c.stage == Stage.LATER, documents.c.not_before.is_not(None)
    )
)


def next_due(journal: Journal) -> float | None:
    return journal.scalar(_NEXT_DUE)  # type: ignore[no-any-return]


def job_counts(journal: Journal) -> dict[str, int]:
    tallies = journal.tallies()
    return {state.value: tallies[state] for state in (*WAITING, State.DONE, State.CANCELLED)}


def documents_in(journal: Journal, stages: list[Stage]) -> int:
    return sum(journal.scalar(_DOCUMENTS, stage=stage) for stage in stages)


def oldest_waiting(journal: Journal) -> float | None:
    since = (journal.scalar(_OLDEST, state=state) for state in WAITING)
    return min((time for time in since if time is not None), default=None)
