"""Batches: the latest ones, one in full, and sums over time for charts and monitoring."""

from datetime import datetime, timedelta
from typing import Any, Final

from sqlalchemy import Integer, Select, bindparam, case, cast, func, select

from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.core.protocol import ANNOTATE, MAX_REQUESTS, Ending
from rooqi_queue.journal.queries.connections import approval, opens_window
from rooqi_queue.journal.queries.job_records import moment, place_of_job, title_of_document
from rooqi_queue.journal.schema import (
    attempts,
    batches,
    connections,
    documents,
    jobs,
    operations,
)
from rooqi_queue.journal.statements import Statement
from rooqi_queue.journal.store import Journal
from rooqi_queue.results.history import BatchSummary, Bucket, count_buckets

RECENT_BATCHES: Final = 100

BATCH = Statement(
    lambda: (
        select(batches, connections.c.transport)
        .outerjoin(connections, connections.c.id == batches.c.connection_id)
        .where(batches.c.id == bindparam("batch"))
    )
)
ANSWERS = Statement(
    lambda: (
        select(*attempts.c["operation_id", "outcome", "line"], *jobs.c["state", "key", "source"])
        .add_columns(place_of_job(), title_of_document())
        .join_from(attempts, operations)
        .join(jobs)
        .join(documents, documents.c.id == jobs.c.document_id)
        .where(attempts.c.batch_id == bindparam("batch"))
    )
)


@Statement
def _latest() -> Select[Any]:
    requests = select(func.coalesce(func.max(attempts.c.request_index) + 1, 0))
    requests = requests.where(attempts.c.batch_id == batches.c.id)
    transport = select(connections.c.transport).where(connections.c.id == batches.c.connection_id)
    return (
        select(*batches.c["id", "command", "started_at", "verdict", "completed"])
        .add_columns(*batches.c["ending", "exit_code"], opens_window().label("opens_window"))
        .add_columns(requests.scalar_subquery().label("requests"), approval().label("approval"))
        .add_columns(transport.scalar_subquery().label("transport"))
        .where(batches.c.id < bindparam("before"))
        .order_by(batches.c.id.desc())
        .limit(bindparam("most"))
    )


def latest_batches(journal: Journal, before: int | None, most: int) -> list[BatchSummary]:
    return [
        BatchSummary(
            id=row.id,
            command=row.command,
            started_at=moment(row.started_at),
            verdict=row.verdict,
            completed=row.completed,
            requests=row.requests,
            approval=row.approval,
            transport=row.transport,
            opens_window=bool(row.opens_window),
            crashed=row.ending == Ending.LOST
            or (row.verdict == Verdict.FAILED and row.exit_code not in (0, 1)),
        )
        for row in journal.rows(_latest, before=before or 2**62, most=most)
    ]


def batch_fill(journal: Journal) -> float:
    """How full the recent batches were, leaving out `list` and `read`."""
    with journal.reading():
        recent = latest_batches(journal, None, RECENT_BATCHES)
    sizes = [batch.requests for batch in recent if batch.requests]
    return sum(sizes) / len(sizes) / MAX_REQUESTS if sizes else 0.0


def activity(journal: Journal, since: datetime, until: datetime, bucket: timedelta) -> list[Bucket]:
    start, end, width = since.timestamp(), until.timestamp(), bucket.total_seconds()
    count = count_buckets(since, until, bucket)
    annotations = (  # a `pdf` batch also completes reads
        select(func.count())
        .join_from(attempts, operations)
        .where(attempts.c.batch_id == batches.c.id, operations.c.method == ANNOTATE)
        .where(operations.c.done_at == batches.c.finished_at)
    )
    writes = case(
        (batches.c.command == "pdf", annotations.scalar_subquery()), else_=batches.c.completed
    )
    number = cast((batches.c.finished_at - start) / width, Integer).label("bucket")
    approvals = func.count().filter(opens_window()).label("approvals")
    query = select(number, func.sum(writes).label("writes"), approvals).group_by(number)
    query = query.where(batches.c.finished_at >= start, batches.c.finished_at < end)
    found = [Bucket(moment(start + index * width)) for index in range(count)]
    for row in journal.rows(query):
        own = found[min(row.bucket, count - 1)]
        own.writes += row.writes
        own.approvals += row.approvals
    return found
