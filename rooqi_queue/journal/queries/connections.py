"""Approvals: the connections on which a window could have opened, and how they went."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import bindparam, case, func, select

from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.journal.schema import batches, connections, opened_no_window
from rooqi_queue.journal.statements import Statement
from rooqi_queue.journal.store import Journal


class PastWindow(Struct, frozen=True):
    """A connection, as its latest closed batch left it."""

    batch: int
    started_at: float
    finished_at: float
    verdict: str
    completed: int  # by all of its batches


def _windowless() -> Any:
    """Such a batch is the only one of its connection."""
    return select(batches.c.id).where(opened_no_window()).correlate(None)


def opens_window() -> Any:
    """A condition on `batches`: it is the first of a connection that cost an approval."""
    first = select(connections.c.first_batch).where(connections.c.id == batches.c.connection_id)
    return (batches.c.id == first.scalar_subquery()) & batches.c.id.not_in(_windowless())


def approval() -> Any:
    """A column of `batches`: the number of its approval, or NULL if it opened no window."""
    windowless = _windowless().subquery()
    earlier = select(func.count()).where(windowless.c.id < batches.c.id).correlate(batches)
    number = batches.c.connection_id - earlier.scalar_subquery()
    return case((batches.c.id.not_in(_windowless()), number))


@Statement
def _approvals() -> Any:
    windowless = _windowless().with_only_columns(func.count(batches.c.id)).scalar_subquery()
    return select(select(func.max(connections.c.id)).scalar_subquery() - windowless)


@Statement
def _windows() -> Any:
    own = batches.alias()

    def over_its_batches(total: Any) -> Any:
        is_its_own = own.c.connection_id == connections.c.id
        return select(total).where(is_its_own, own.c.verdict.is_not(None)).scalar_subquery()

    return (
        select(batches.c.id.label("batch"), connections.c.opened_at.label("started_at"))
        .add_columns(*batches.c["finished_at", "verdict"])
        .add_columns(over_its_batches(func.sum(own.c.completed)).label("completed"))
        .select_from(connections)
        .outerjoin(batches, batches.c.id == over_its_batches(func.max(own.c.id)))
        .where(batches.c.verdict.is_not(None), batches.c.id.not_in(_windowless()))
        .order_by(connections.c.id.desc())
        .limit(bindparam("most"))
    )


_LAST_CLOSED = Statement(
    lambda: (
        select(batches.c.id)
        .where(batches.c.verdict.is_not(None), batches.c.verdict != Verdict.UNSTARTED.value)
        .order_by(batches.c.id.desc())
        .limit(1)
    )
)


def approvals_spent(journal: Journal) -> int:
    return int(journal.scalar(_approvals) or 0)


def past_windows(journal: Journal, most: int) -> list[PastWindow]:
    """Newest first, by the journal's order: the clock may have been wrong."""
    return [PastWindow(**asdict(row)) for row in journal.rows(_windows, most=most)]


def last_closed_batch(journal: Journal) -> int:
    return int(journal.scalar(_LAST_CLOSED) or 0)


def was_denied_after(journal: Journal, batch: int) -> bool:
    """Whether the latest window was denied, and came after that batch."""
    with journal.reading():
        latest = past_windows(journal, 1)
    return any(window.verdict == Verdict.DENIED and window.batch > batch for window in latest)
