"""The operations of a job or a document, in order, and the attempts that may have written them."""

from typing import Any

from sqlalchemy import Select, bindparam, or_, select

from rooqi_queue.core.dialect.replies import Outcome
from rooqi_queue.core.protocol import WRITES
from rooqi_queue.core.states import State
from rooqi_queue.journal.schema import attempts, batches, documents, events, jobs, operations, texts
from rooqi_queue.journal.statements import Statement, each


def _places(*where: Any) -> Select[Any]:
    place = operations.c["position", "id"]
    return select(*place).where(*where).order_by(*place)


OF_JOB = Statement(
    lambda: _places(operations.c.job_id == bindparam("job"), operations.c.state != State.REPLACED)
)
SENT_AS = Statement(
    lambda: _places(
        (operations.c.uuid == bindparam("uuid")) | (operations.c.merged_as == bindparam("uuid"))
    )
)
FIRST_WRITES = Statement(
    lambda: _places(
        operations.c.job_id.in_(each("jobs")),
        operations.c.replay_of.is_(None),
        operations.c.state != State.REPLACED,
        or_(*(operations.c.method == method for method in sorted(WRITES))),
    )
)
WITH_TEXTS = Statement(
    lambda: (
        select(operations, texts.c.body)
        .join_from(operations, texts)
        .where(operations.c.id.in_(each("ids")))
    )
)
MAY_HAVE_RUN = Statement(
    lambda: (
        select(*attempts.c["operation_id", "batch_id", "version", "outcome"])
        .add_columns(*batches.c["started_at", "finished_at", "ending"])
        .join_from(attempts, batches)
        .where(attempts.c.operation_id.in_(each("ids")), attempts.c.is_query == 0)
        .where(attempts.c.outcome.is_distinct_from(Outcome.NOT_RUN.value))
        .order_by(attempts.c.operation_id, attempts.c.batch_id)
    )
)
JOBS_OF_DOCUMENT = Statement(
    lambda: (
        select(jobs.c.id).join_from(documents, jobs).where(documents.c.uuid == bindparam("uuid"))
    )
)
CANCELS = Statement(
    lambda: select(events.c.id).where(
        events.c.job_id.in_(each("jobs")), events.c.kind == "cancelled"
    )
)
