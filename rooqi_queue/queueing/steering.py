"""A person's decisions about jobs: retry, cancel and resolve."""

from collections.abc import Iterable

from rooqi_queue.core.errors import StateError
from rooqi_queue.core.ids import random_id
from rooqi_queue.core.messages import msg
from rooqi_queue.core.model import Cause, Operation, RetryState, grouped, resting_state
from rooqi_queue.core.protocol import ANNOTATE, CREATE, decode_json, to_json
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.journal.queries import operations
from rooqi_queue.journal.queries.chains import to_operation
from rooqi_queue.journal.queries.operations import (
    item_of,
    operations_of,
    whole_request,
    with_bodies,
)
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import find_open_batch, set_versions
from rooqi_queue.journal.writes.ledger import Ledger
from rooqi_queue.journal.writes.transitions import Move, apply
from rooqi_queue.results.jobs import Cancelled


def _refuse_in_flight(journal: Journal, job_ids: Iterable[int]) -> None:
    if (batch := find_open_batch(journal)) and (caught := batch.job_ids.intersection(job_ids)):
        raise StateError(
            msg(
                "Job {job} is in batch {batch}, which is still open and may yet be approved. "
                "Nothing was changed. Answer RooQi's window; if no worker is running, "
                "`rooqi-queue drain --max-approvals 0` closes the batch without sending anything.",
                job=min(caught),
                batch=batch.id,
            )
        )


def fresh_start(operation: Operation) -> Move:
    old = operation.retry_state
    retry_state = None
    if old and old.ran:
        version = old.tried[-1] if old.tried else None
        retry_state = RetryState(
            ran=True, unanswered=old.unanswered, version=version, tried=old.tried
        )
    return operation, resting_state(retry_state), retry_state


def retry(journal: Journal, job_ids: Iterable[int], event: str = "retried") -> list[int]:
    """Give blocked jobs their retries back, under the same IDs. Returns the jobs freed."""
    freed = {
        member.id: member
        for job in job_ids
        for operation in operations_of(journal, job)
        if operation.state == State.BLOCKED
        for member in whole_request(journal, operation)
    }
    apply(journal, event, [fresh_start(operation) for operation in freed.values()])
    return sorted({operation.job_id for operation in freed.values()})


def revive(journal: Journal, job: int) -> list[int]:
    """Undo a cancel, for the job and for any that it shared a request with."""
    own = operations_of(journal, job)
    job_ids = {job}
    for merged_as in {operation.merged_as for operation in own} - {None}:
        job_ids.update(journal.column(operations.MERGED_CANCELLED, uuid=merged_as))
    cancelled = [
        operation
        for other in sorted(job_ids)
        for operation in operations_of(journal, other)
        if operation.state == State.CANCELLED
    ]
    if any(own.body is None for own in with_bodies(journal, (own.id for own in cancelled))):
        raise StateError(
            msg("The text of job {job} has been forgotten, so it cannot be sent.", job=job)
        )
    apply(journal, "retried", [fresh_start(operation) for operation in cancelled])
    return sorted(job_ids)


def cancel(journal: Journal, job_ids: Iterable[int], reason: str = "asked") -> list[Cancelled]:
    """Cancel what waits of these jobs, and of those that would follow a hole without them."""
    chosen: dict[int, list[Operation]] = {}
    stack = list(job_ids)
    while stack:
        if (job := stack.pop()) in chosen:
            continue
        own = operations_of(journal, job)
        if not (waiting := [operation for operation in own if operation.state in WAITING]):
            continue
        chosen[job], first = own, waiting[0]
        for operation in waiting:
            stack += [member.job_id for member in whole_request(journal, operation)]
        if first.retry_state and first.retry_state.cause is Cause.DELETED_AT_END:
            replays = journal.rows(operations.LATER_REPLAYS, document=first.document_id)
            stack += [row.job_id for row in replays]  # the question was about them too
        item = item_of(journal, job)
        loses_note = first.method == CREATE and first.replay_of is None
        if loses_note or item is not None:
            later = journal.rows(
                operations.LATER, document=first.document_id, position=first.position
            )
            stack += [row.job_id for row in later if loses_note or row.item_id == item]
    _refuse_in_flight(journal, chosen)
    moves: list[Move] = [
        (operation, State.CANCELLED, operation.retry_state)
        for own in chosen.values()
        for operation in own
        if operation.state in WAITING
    ]
    apply(journal, "cancelled", moves, reason=reason)
    return [_account(job, own) for job, own in sorted(chosen.items())]


def _account(job: int, own: list[Operation]) -> Cancelled:
    waiting = [operation for operation in own if operation.state in WAITING]
    maybe = sum(resting_state(operation.retry_state) is State.UNCERTAIN for operation in waiting)
    return Cancelled(
        job, sum(operation.state == State.DONE for operation in own), maybe, len(waiting) - maybe
    )


def resolve(
    journal: Journal, operation: Operation, *, present: bool, is_judged: bool = True
) -> list[int]:
    """Take a person's word on an unsettled write. Returns the jobs affected.

    Unless `is_judged`, its successor still needs any read-back that its note is due.
    """
    members = with_bodies(journal, (own.id for own in whole_request(journal, operation)))
    if operation.method == CREATE and operation.replay_of and not present:
        # A bridge that remembers the create of a note that is gone remembers its appends too.
        rows = journal.run(operations.LATER_REPLAYS, document=operation.document_id)
        members = list(map(to_operation, rows))
    job_ids = sorted({member.job_id for member in members})
    _refuse_in_flight(journal, job_ids)
    if present:
        set_versions(journal, {operation.document_id: None})  # the write has moved it on
        apply(journal, "resolved", [(member, State.DONE, None) for member in members], present=True)
        return job_ids
    ledger = Ledger(journal)
    for request in grouped(members):
        merged_as = request[0].merged_as and random_id(journal.entropy(16))
        for member in request:
            is_absent = is_judged and member.method == operation.method
            _add_successor(ledger, member, merged_as, is_judged=is_absent)
    ledger.close()
    replaced: list[Move] = [(member, State.REPLACED, member.retry_state) for member in members]
    apply(journal, "resolved", replaced, present=False)
    return job_ids


def _add_successor(
    ledger: Ledger, old: Operation, merged_as: str | None, *, is_judged: bool
) -> None:
    uuid = random_id(ledger.journal.entropy(16))
    text = ledger.journal.scalar(operations.TEXT, id=old.id), old.size
    if old.method == ANNOTATE:  # its ID is part of its body
        request = decode_json(old.body)
        request["pdfAnnotation"]["operationID"] = uuid
        text = ledger.text(to_json(request))
    ledger.operation(
        old.job_id,
        old.document_id,
        uuid,
        old.method,
        text,
        pinned=old.pinned if old.replay_of is None else None,
        caller_supplied=old.caller_supplied,
        position=old.position,
        replay_of=old.replay_of,
        merged_as=merged_as,
        prefix=old.prefix,
        retry_state=to_json(RetryState(known_absent=True)) if is_judged else None,
    )
