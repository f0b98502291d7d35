"""The statements that enqueueing needs beyond the ledger's."""

from sqlalchemy import bindparam, func, select, update

from rooqi_queue.core.states import State
from rooqi_queue.journal.schema import bulk_keys, documents, jobs, operations, texts
from rooqi_queue.journal.statements import Statement, inserting

BY_OPERATION = Statement(
    lambda: (
        select(jobs.c.id, jobs.c.state, documents.c.uuid, operations.c.method, operations.c.pinned)
        .add_columns(texts.c.digest, texts.c.body)
        .join_from(jobs, documents)
        .join(operations, operations.c.job_id == jobs.c.id)
        .join(texts, texts.c.id == operations.c.text_id)
        .where(operations.c.uuid == bindparam("uuid"), operations.c.replay_of.is_(None))
        .where(jobs.c.key_freed == 0)
        .order_by(operations.c.id.desc())
    )
)
DIGESTS = Statement(
    lambda: (
        select(texts.c.digest)
        .join_from(operations, texts)
        .where(operations.c.job_id == bindparam("job"), operations.c.position == operations.c.id)
        .order_by(operations.c.id)
    )
)
FREE_KEY = Statement(
    lambda: update(jobs).where(jobs.c.id == bindparam("job")).values(key_freed=jobs.c.id)
)
BULK_DIGEST = Statement(
    lambda: select(bulk_keys.c.digest).where(bulk_keys.c.key == bindparam("key"))
)
ADD_BULK_KEY = inserting(bulk_keys, "key", "digest")
LAST_WRITE = Statement(
    lambda: (
        select(operations.c.method, func.substr(texts.c.body, -1).label("ending"))
        .join_from(jobs, operations)
        .join(texts, texts.c.id == operations.c.text_id)
        .where(jobs.c.document_id == bindparam("document"), operations.c.replay_of.is_(None))
        .where(operations.c.state != State.CANCELLED, operations.c.state != State.REPLACED)
        .order_by(jobs.c.id.desc(), operations.c.position.desc())
        .limit(1)
    )
)
DOCUMENT = Statement(
    lambda: (
        select(documents.c.id, documents.c.readback_reasons)
        .add_columns(operations.c.state.label("create_state"), operations.c.job_id.label("creator"))
        .outerjoin_from(documents, operations, operations.c.id == documents.c.create_id)
        .where(documents.c.uuid == bindparam("uuid"), documents.c.is_pdf == bindparam("is_pdf"))
    )
)
