"""Bulk changes to what the journal believes of notes' versions."""

from collections.abc import Iterable

from sqlalchemy import bindparam, select, update

from rooqi_queue.core import envelopes
from rooqi_queue.core.profile import Profile
from rooqi_queue.core.protocol import to_json
from rooqi_queue.core.replies import Outcome
from rooqi_queue.core.states import State
from rooqi_queue.core.work import Wary
from rooqi_queue.journal.batches import set_versions
from rooqi_queue.journal.ledger import Ledger
from rooqi_queue.journal.moves import summarise
from rooqi_queue.journal.schema import attempts, batches, documents, jobs, operations
from rooqi_queue.journal.statements import Statement, each
from rooqi_queue.journal.store import Journal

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
        .order_by(attempts.c.batch_id.desc(), attempts.c.seat.desc())
        .limit(1)
    )
)
_NOTES = Statement(
    lambda: (
        select(documents.c.id, documents.c.uuid, operations.c.state)
        .outerjoin_from(documents, operations, operations.c.id == documents.c.create_id)
        .where(documents.c.is_pdf == 0)
    )
)
_SET_WARY = Statement(
    lambda: (
        update(documents)
        .where(documents.c.id.in_(each("ids")))
        .values(wary=documents.c.wary.bitwise_and(bindparam("keep")).bitwise_or(bindparam("add")))
    )
)


def find_versions_again(journal: Journal, profile: Profile) -> None:
    """Look through stored replies once the profile has changed. It costs no approval."""
    versions: dict[int, str | None] = {}
    for (document,) in journal.run(_WAITING_NOTES).fetchall():
        stdout, line = journal.run(_LAST_REPLY, document=document).fetchone() or (b"", None)
        if line is not None and (envelope := envelopes.parse(stdout.split(b"\n")[line])):
            versions[document] = profile.version_in(envelope, "write")
    set_versions(journal, versions)
    summarise(journal, dict.fromkeys(versions, 0), journal.now())


def set_wary(journal: Journal, ids: Iterable[int], reason: Wary, *, on: bool = True) -> None:
    changes = dict.fromkeys(ids, 0)
    add = reason.value if on else 0
    journal.run(_SET_WARY, ids=to_json(list(changes)), keep=~reason.value, add=add)
    summarise(journal, changes, journal.now())


def mark_restored(journal: Journal) -> None:
    """From now on, assume that RooQi holds writes which this journal has no record of."""
    set_wary(journal, [row[0] for row in journal.run(_NOTES)], Wary.RESTORED)
    journal.set("restored", True)


def reconcile_restored(journal: Journal, listed: Iterable[str]) -> None:
    """Narrow that assumption to the notes that exist, if `list` seems to show them all."""
    strangers = set(listed)
    notes = journal.run(_NOTES).fetchall()
    created = [uuid for _, uuid, state in notes if state == State.DONE]
    if not created or not strangers.issuperset(created):
        return
    unborn = [row for row, uuid, state in notes if state == State.PENDING and uuid not in strangers]
    set_wary(journal, unborn, Wary.RESTORED, on=False)
    ledger = Ledger(journal, "listed")
    for uuid in sorted(strangers.difference(uuid for _, uuid, _ in notes)):
        ledger.document(uuid, wary=Wary.RESTORED.value)
    ledger.close()
    journal.set("restored", False)
