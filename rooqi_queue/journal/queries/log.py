"""The log is the history, with each event spread over the jobs or attempts that it tells of.

So its order is the journal's own, whatever the clock did.
"""

from typing import Any, Final, NamedTuple, Self

from sqlalchemy import Select, and_, case, func, or_, select, tuple_, union

from rooqi_queue.core.protocol import QUERY
from rooqi_queue.journal.queries.filters import Condition, attested, in_period, job_conditions
from rooqi_queue.journal.schema import attempts, batches, events, jobs, operations
from rooqi_queue.journal.statements import among
from rooqi_queue.journal.store import Journal
from rooqi_queue.results.filters import Filter

_UNTOLD: Final = ("enqueued", "listed", "opened", "set")  # unless they have a job or a batch
_FIRST_REACH: Final = 64  # events
_JOBS_PER_EVENT: Final = 16  # looking up so many costs about as much as reading one


class Position(NamedTuple):
    event: int
    request: int = 0
    row: int = 0  # of an operation or a job

    @classmethod
    def of(cls, row: Any) -> Self:
        return cls(row.event, row.request, row.row)


START: Final = Position(0)
END: Final = Position(2**62)

_batch_time = func.coalesce(batches.c.finished_at, batches.c.started_at)


def _select_rows(*, with_open_batch: bool) -> Select[Any]:
    """Outer joins keep SQLite walking the events in order, so that it can stop at a page's end."""
    batch = {"closed": attested("closed", 0)}
    if with_open_batch:
        batch["opened"] = attested("opened", 0)
    own_job = func.coalesce(operations.c.job_id, events.c.job_id)
    first_job, last_job = (
        case((events.c.kind == "enqueued", attested("jobs", end)), else_=own_job) for end in (0, 1)
    )
    is_its_batch = (batches.c.id == case(batch, value=events.c.kind)) & (
        (events.c.kind == "closed") | batches.c.finished_at.is_(None)
    )
    is_told = and_(*(events.c.kind != kind for kind in _UNTOLD))
    is_pause = (events.c.kind == "set") & (func.json_extract(events.c.data, "$.name") == "paused")
    return (
        select(
            events.c.id.label("event"),
            func.coalesce(attempts.c.request_index, 0).label("request"),
            func.coalesce(attempts.c.operation_id, jobs.c.id, 0).label("row"),
            *events.c["at", "kind", "data"],
            jobs.c.id.label("job"),
            batches.c.id.label("batch"),
            *batches.c["document", "started_at"],
            case(
                (attempts.c.is_query == 1, QUERY),
                else_=func.coalesce(operations.c.method, batches.c.command),
            ).label("method"),
            func.coalesce(attempts.c.outcome, batches.c.verdict).label("outcome"),
            attempts.c.request_id,
            func.coalesce(operations.c.merged_as, operations.c.uuid).label("operation_id"),
        )
        .outerjoin_from(events, batches, is_its_batch)
        .outerjoin(attempts, attempts.c.batch_id == batches.c.id)
        .outerjoin(operations, operations.c.id == attempts.c.operation_id)
        .outerjoin(jobs, jobs.c.id.between(first_job, last_job))
        .where(or_(is_told, is_pause, func.coalesce(batches.c.id, jobs.c.id).is_not(None)))
    )


def _concerning(numbers: list[int], reads: list[Condition]) -> Condition:
    """A job and a batch have the very time of their event, which finds it."""
    chosen = among(numbers)
    times = union(
        select(jobs.c.created_at).where(jobs.c.id.in_(chosen)),
        select(_batch_time)
        .join_from(operations, attempts)
        .join(batches)
        .where(operations.c.job_id.in_(chosen)),
        *(select(_batch_time).where(is_read) for is_read in reads),
    )
    own = events.alias()
    by_time = select(own.c.id).where(own.c.at.in_(times))
    return events.c.id.in_(by_time.union(select(own.c.id).where(own.c.job_id.in_(chosen))))


def rows_between(
    journal: Journal,
    where: Filter,
    low: Position,
    high: Position,
    most: int,
    *,
    backwards: bool = False,
    with_open_batch: bool = True,
) -> list[Any]:
    """The first rows after `low` and before `high`, from either end."""
    first, last = max(low.event, 1), min(high.event, journal.head().event)
    if period := in_period(events.c.at, where):
        ends = select(func.min(events.c.id).label("first"), func.max(events.c.id).label("last"))
        if (found := journal.row(ends.where(*period))).first is None:
            return []
        first, last = max(first, found.first), min(last, found.last)
    query = _select_rows(with_open_batch=with_open_batch)
    key = [query.selected_columns[name] for name in Position._fields]
    query = query.where(tuple_(*key) > tuple_(*low), tuple_(*key) < tuple_(*high))
    query = query.where(*in_period(events.c.at + 0, where)).limit(most)
    query = query.order_by(*(column.desc() if backwards else column for column in key))
    if not (conditions := job_conditions(journal, where, timed=False)):
        return list(journal.rows(query.where(events.c.id.between(first, last))))
    reads = _reads(where)
    query = query.where(func.coalesce(or_(and_(*conditions), *reads), 0) == 1)
    # Few jobs are quickest looked up, and many are quickest met on the walk. Try both in turn.
    reach = _FIRST_REACH
    while True:
        few = reach * _JOBS_PER_EVENT
        if len(chosen := journal.column(select(jobs.c.id).where(*conditions).limit(few))) < few:
            return list(journal.rows(query.where(_concerning(chosen, reads))))
        near = (max(last - reach, first), last) if backwards else (first, min(first + reach, last))
        rows = list(journal.rows(query.where(events.c.id.between(*near))))
        if len(rows) == most or near == (first, last):
            return rows
        reach *= 4


def _reads(where: Filter) -> list[Condition]:
    """A `read` belongs to no job, so it passes only a filter that asks just for its document."""
    is_just_that = where == Filter(since=where.since, until=where.until, document=where.document)
    return [batches.c.document == where.document] if is_just_that else []


def rows_of_jobs(journal: Journal, numbers: list[int]) -> list[Any]:
    """All of theirs, oldest first."""
    query = _select_rows(with_open_batch=True).order_by(*Position._fields)
    query = query.where(_concerning(numbers, []), func.coalesce(jobs.c.id, 0).in_(among(numbers)))
    return list(journal.rows(query))
