"""A `Filter` as SQL conditions."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, Final

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, and_, func, literal_column, or_, select, union_all

from rooqi_queue.core.jobs import Provenance
from rooqi_queue.core.states import JOB_STATES, State
from rooqi_queue.journal.queries.source_jobs import under_earlier_labels
from rooqi_queue.journal.schema import attempts, batches, documents, events, jobs, operations
from rooqi_queue.journal.statements import among
from rooqi_queue.journal.store import Journal
from rooqi_queue.results.filters import Filter

Condition = ColumnElement[bool]

_USUAL: Final = {"state": State.DONE, "source": None, **asdict(Provenance())}
_SHORT_PERIOD: Final = 50_000  # rows of history; so many are quick to list


def attested(group: str, end: int) -> Any:
    """A column of `events`: the first (0) or last (1) of the rows that it added to a group."""
    return func.json_extract(events.c.data, f"$.rows.{group}[{end}]")


def in_period(time: Any, where: Filter) -> list[Condition]:
    since = [time >= where.since.timestamp()] if where.since else []
    return [*since, time < where.until.timestamp()] if where.until else since


def job_conditions(journal: Journal, where: Filter, *, timed: bool = True) -> list[Condition]:
    """Conditions on `jobs`, with their values bound. Call it inside a transaction.

    A job's time is when any of it was written or, for what is unwritten, when it was queued.
    A caller whose rows have times of their own passes `timed=False` and uses `in_period`.
    """
    found: list[Condition] = []
    if where.document is not None:
        rows = journal.column(select(documents.c.id).where(documents.c.uuid == where.document))
        assert rows, "a filter's document must be resolved to its UUID"
        found.append(or_(*(jobs.c.document_id == row for row in rows)))  # a note's, a PDF's or both
    # SQLite has no statistics to choose an index by. So only the condition that is likely to
    # be the narrowest is on a bare column: not one for the value that nearly every job has.
    asked = {name: value for name in _USUAL if (value := getattr(where, name)) is not None}
    if where.source and (earlier := under_earlier_labels(journal, where.source)) is not None:
        found.append(earlier | (jobs.c.source == asked.pop("source")))
    for name in sorted(asked, key=lambda name: asked[name] == _USUAL[name]):
        is_usual = asked[name] == _USUAL[name]
        is_bare = not found and not (is_usual and len(asked) > 1)
        found.append((jobs.c[name] if is_bare else jobs.c[name].concat("")) == asked[name])
        if is_bare and not is_usual and name in Provenance.__struct_fields__:
            found.append(jobs.c[name] != literal_column(f"'{_USUAL[name]}'"))  # as its index says
    if timed and (where.since or where.until):
        own = operations.alias()
        written = select(own.c.id).where(
            own.c.job_id == jobs.c.id, *in_period(own.c.done_at, where)
        )
        is_unwritten = and_(jobs.c.state != State.DONE, *in_period(jobs.c.created_at, where))
        found.append(is_unwritten | written.exists())
    return found


def jobs_near(journal: Journal, where: Filter) -> Sequence[int]:
    """In order, the numbers of all jobs in the filter's period, and of some more.

    No index has a job's time, so the history is asked.
    """
    if not (period := in_period(events.c.at, where)):
        return range(2**62)
    is_queuing = events.c.kind == "enqueued"
    is_unwritten = jobs.c.state.in_(among(sorted(set(JOB_STATES) - {State.DONE})))
    is_queued = jobs.c.id.between(attested("jobs", 0), attested("jobs", 1)) & is_unwritten
    sent = select(operations.c.job_id).join_from(batches, attempts).join(operations)
    touched = union_all(  # the outer join keeps SQLite from walking the jobs first
        sent.where(*in_period(batches.c.finished_at, where)),
        select(jobs.c.id).outerjoin_from(events, jobs, is_queued).where(*period, is_queuing),
        select(events.c.job_id).where(*period, (events.c.job_id + 0).is_not(None)),
    )
    if len(numbers := journal.column(touched.limit(_SHORT_PERIOD))) < _SHORT_PERIOD:
        return sorted(set(numbers) - {None})
    if not where.until:
        return range(2**62)
    last_event = select(func.max(events.c.id + 0)).where(events.c.at < where.until.timestamp())
    queued = select(attested("jobs", 1)).where(events.c.id <= last_event.scalar_subquery())
    return range(journal.scalar(queued.where(is_queuing).order_by(events.c.id.desc())) + 1)


def within(numbers: Sequence[int], start: int, stop: int) -> Condition:
    """As one condition, since of two bounds on a side SQLite may use the looser."""
    some = numbers[bisect_left(numbers, start) : bisect_left(numbers, stop)]
    if isinstance(some, range):
        return jobs.c.id.between(some.start, some.stop - 1)
    return jobs.c.id.in_(among(some))
