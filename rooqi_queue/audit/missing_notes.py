"""The two ways on from a note that was deleted in RooQi: make it again, or stop syncing it."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from rooqi_queue.audit.replay import add_jobs, requests_done
from rooqi_queue.core.errors import StateError
from rooqi_queue.core.ids import random_id
from rooqi_queue.core.messages import msg
from rooqi_queue.core.model import Cause, Chain, Operation, ReadbackReason, Request
from rooqi_queue.core.planning.merging import requests_of
from rooqi_queue.core.protocol import CREATE
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries import chains, recorded
from rooqi_queue.journal.queries.operations import with_bodies
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import load_profile
from rooqi_queue.journal.writes.ledger import Ledger
from rooqi_queue.journal.writes.versions import set_readback_reasons
from rooqi_queue.queueing import steering
from rooqi_queue.queueing.records import load_job
from rooqi_queue.queueing.resolve_id import find_jobs
from rooqi_queue.results.audit import Replayed
from rooqi_queue.results.jobs import Cancelled


def _chain(journal: Journal, uuid: str) -> Chain | None:
    return next(iter(chains.chains_of_notes(journal, [uuid])), None)


def _of_missing_note(journal: Journal, name: int | str) -> Chain:
    job = load_job(journal, find_jobs(journal, name)[-1])
    chain = _chain(journal, job.document)
    cause = chain and chain.head.retry_state and chain.head.retry_state.cause
    if not chain or chain.head.state != State.BLOCKED or cause not in (Cause.GONE, Cause.HOLLOW):
        raise StateError(
            msg(
                "Job {job} is not blocked by a missing note that was created here. Nothing was "
                "changed. `rooqi-queue show {job}` says how it stands.",
                job=job.id,
            )
        )
    return chain


def stop_syncing(journal: Journal, name: int | str) -> list[Cancelled]:
    with journal.writing():
        waiting = chains.following(journal, _of_missing_note(journal, name))
        return steering.cancel(
            journal, {operation.job_id for operation in waiting}, recorded.GIVEN_UP
        )


def recreate(journal: Journal, name: int | str) -> Replayed:
    """Queue all that was written to the note again, ahead of what waits for it.

    The writes get new IDs, since RooQi may remember the old ones. The note keeps its own, so
    keys and sources still lead to it, and a note that was there after all is only read back.
    """
    with journal.writing():
        chain = _of_missing_note(journal, name)
        document, waiting = chain.document, list(chains.following(journal, chain))
        steering.cancel(journal, {old.job_id for old in waiting if old.replay_of}, "recreated")
        _renew_ids(journal, document.uuid)
        rows = {w.first.id: w.first for group in requests_done(journal, document.id) for w in group}
        done = with_bodies(journal, rows)
        if not done or done[0].method != CREATE or done[0].body is None:
            raise StateError(
                msg(
                    "The journal no longer has this note's title, so it cannot make the note "
                    "again. Nothing was changed. `rooqi-queue stop-syncing {job}` gives it up.",
                    job=chain.head.job_id,
                )
            )
        anew = [
            replace(old, sealed=False, merged_as=None, prefix="")
            for old in done
            if old.body is not None
        ]
        separator = load_profile(journal).separator
        requests = list(requests_of(replace(document, readback_reasons=0), iter(anew), separator))
        ledger = Ledger(journal)
        jobs = add_jobs(ledger, list(_with_new_ids(journal, requests, rows)))
        ledger.close()
        reasons = ReadbackReason.REPLAY | ReadbackReason.RESTORED | ReadbackReason.UNLISTED
        set_readback_reasons(journal, [document.id], on=reasons | ReadbackReason.RECREATED)
    return Replayed(jobs, 1, len(requests), forgotten=len(done) - len(anew))


def _renew_ids(journal: Journal, uuid: str) -> None:
    """A waiting write may have landed before the note was deleted, and be remembered."""

    def first_unsettled() -> Operation | None:
        waiting = chains.following(journal, chain) if (chain := _chain(journal, uuid)) else ()
        return next((old for old in waiting if old.state in (State.BLOCKED, State.UNCERTAIN)), None)

    while operation := first_unsettled():
        steering.resolve(journal, operation, present=False, is_judged=False)


def _with_new_ids(journal: Journal, requests: list[Request], rows: dict[int, Any]) -> Iterator[Any]:
    for request in requests:
        merged_as = random_id(journal.entropy(16)) if len(request.operations) > 1 else None
        for part in request.operations:
            yield replace(
                rows[part.id],
                uuid=random_id(journal.entropy(16)),
                replay_of=part.id,
                pinned=None,
                caller_supplied=False,
                merged_as=merged_as,
                prefix=part.prefix,
            )
