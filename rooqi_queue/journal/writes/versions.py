"""Bulk changes to what the journal believes of notes: their versions and read-back reasons."""

from typing import Final

from sqlalchemy import bindparam, select, update

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.dialect.replies import Outcome
from rooqi_queue.core.model import ReadbackReason
from rooqi_queue.core.protocol import to_json
from rooqi_queue.journal.schema import attempts, batches, documents, jobs, operations
from rooqi_queue.journal.statements import Statement, each
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import set_versions
from rooqi_queue.journal.writes.transitions import summarise

_AT_ONCE: Final = 1000

_WAITING_NOTES = Statement(
    lambda: select(documents.c.id).where(documents.c.head.is_not(None), documents.c.is_pdf == 0)
)
_LAST_REPLY = Statement(
    lambda: (
        select(batches.c.stdout, attempts.c.line)
        .join_from(jobs, operations)
        .join(attempts)
        .join(batches)
        .where(jobs.c.document_id == bindparam("document"), attempts.c.outcome == Outcome.READY)
        .order_by(attempts.c.batch_id.desc(), attempts.c.request_index.desc())
        .limit(1)
    )
)
_SET_READBACK_REASONS = Statement(
    lambda: (
        update(documents)
        .where(documents.c.id.in_(each("ids")))
        .values(
            readback_reasons=documents.c.readback_reasons.bitwise_and(bindparam("keep")).bitwise_or(
                bindparam("add")
            )
        )
    )
)
_WITH_WORK = Statement(
    lambda: select(documents.c.id).where(documents.c.id.in_(each("ids")), documents.c.remaining > 0)
)


def find_versions_again(journal: Journal, profile: Profile) -> None:
    """Look through stored replies once the profile has changed. It costs no approval."""
    versions: dict[int, str | None] = {}
    for document in journal.column(_WAITING_NOTES):
        reply = journal.row(_LAST_REPLY, document=document)
        if reply is None or reply.line is None:
            continue
        if envelope := envelopes.parse(reply.stdout.split(b"\n")[reply.line]):
            versions[document] = profile.version_in(envelope, "write")
    set_versions(journal, versions)
    summarise(journal, dict.fromkeys(versions, 0), journal.now())


def set_readback_reasons(
    journal: Journal,
    ids: list[int],
    *,
    on: ReadbackReason | None = None,
    off: ReadbackReason | None = None,
) -> None:
    for start in range(0, len(ids), _AT_ONCE):
        some = to_json(ids[start : start + _AT_ONCE])
        journal.run(_SET_READBACK_REASONS, ids=some, keep=~int(off or 0), add=int(on or 0))
        summarise(journal, dict.fromkeys(journal.column(_WITH_WORK, ids=some), 0), journal.now())
