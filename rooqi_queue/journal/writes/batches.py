"""Opening a batch before it is sent, and closing it with all that came of it."""

import hashlib
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import bindparam, func, select

from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.dialect.replies import Reply, Verdict
from rooqi_queue.core.ids import derived_id, random_id, request_id
from rooqi_queue.core.model import Request, encode_batch
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import Transcript
from rooqi_queue.core.settling.settlement import Settlement
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries.chains import select_chains, to_chain
from rooqi_queue.journal.schema import attempts, batches, connections, documents, operations
from rooqi_queue.journal.statements import Insert, Statement, update_or_fail, updating
from rooqi_queue.journal.store import EVIDENCE, Journal
from rooqi_queue.journal.writes.transitions import move


class Batch(Struct):
    id: int
    uuid: str
    command: str
    document: str | None
    started_at: float
    connection_id: int
    requests: list[Request] = []
    request_ids: list[str] = []

    @property
    def args(self) -> list[str]:
        return [self.command, self.document] if self.document else [self.command]

    @property
    def job_ids(self) -> set[int]:
        return {operation.job_id for request in self.requests for operation in request.operations}

    @property
    def stdin(self) -> bytes:
        return encode_batch(self.requests, self.request_ids) if self.requests else b""


def _batches() -> Any:
    columns = "id uuid command document started_at finished_at connection_id"
    return select(*batches.c[*columns.split()])


_ADD_CONNECTION = Insert(connections, EVIDENCE["connections"][1])
_ADD_BATCH = Insert(batches, f"{EVIDENCE['opened'][1]} connection_id")
_NEXT_CONNECTION = Statement(lambda: select(func.coalesce(func.max(connections.c.id), 0) + 1))
_ADD_ATTEMPT = Insert(attempts, EVIDENCE["seats"][1])
_LAST = Statement(lambda: _batches().order_by(batches.c.id.desc()).limit(1))
_BATCH = Statement(lambda: _batches().where(batches.c.id == bindparam("id")))
_PREVIOUS_VERDICT = Statement(
    lambda: (
        select(batches.c.verdict)
        .where(batches.c.id < bindparam("id"), batches.c.command == bindparam("command"))
        .order_by(batches.c.id.desc())
        .limit(1)
    )
)
_ATTEMPTS = Statement(
    lambda: (
        select(attempts)
        .where(attempts.c.batch_id == bindparam("batch"))
        .order_by(attempts.c.request_index, attempts.c.operation_id)
    )
)
_SENT = Statement(
    lambda: select_chains().where(
        attempts.c.batch_id == bindparam("batch"),
        operations.c.id == attempts.c.operation_id,
        documents.c.id == operations.c.document_id,
    )
)
_MERGE = updating(operations, "merged_as", "prefix")
_ON_CLOSING = ("closed", "outcomes", "output")
_CLOSE = updating(batches, *EVIDENCE["closed"][1].split()[1:], "stdout", "stderr")
_ANSWER = Statement(
    lambda: (
        update_or_fail(attempts)
        .where(attempts.c.batch_id == bindparam("batch"))
        .where(attempts.c.request_index.between(bindparam("first"), bindparam("last")))
        .values(
            outcome=bindparam("new_outcome"), line=attempts.c.request_index + bindparam("shift")
        )
    )
)
_VERSION = updating(documents, "version")
_READBACK_REASONS = updating(documents, "readback_reasons")
_LAST_FRUITFUL = Statement(
    lambda: select(func.max(batches.c.id)).where(batches.c.completed > 0),
)


def open_batch(journal: Journal, plan: Plan, connection: int | str) -> tuple[Batch, bytes]:
    """Record a batch, sealing its operations. Returns it with the input for its process.

    `connection` is the number of an open connection, or the transport of a new one.
    """
    number, now = last_batch(journal) + 1, journal.now()
    connected = []
    if isinstance(connection, str):
        connected = [(journal.scalar(_NEXT_CONNECTION), connection, now, number)]
        connection = int(connected[0][0])
    entropy = journal.entropy(16 + 12 * len(plan.requests))
    ids = [
        request_id(number, index, entropy[16 + 12 * index : 28 + 12 * index])
        for index in range(len(plan.requests))
    ]
    batch = Batch(
        number, random_id(entropy), plan.command, plan.document, now, connection, plan.requests, ids
    )
    merges = {}
    for request in plan.requests:
        if len(request.operations) > 1 and request.lead.merged_as is None:
            merges.update(_merge(journal, request))
    stdin = batch.stdin
    opened = (number, batch.uuid, plan.command, plan.document, now, hashlib.sha256(stdin).digest())
    attempted = sorted(
        (number, index, operation.id, ids[index], int(request.is_query), request.version)
        for index, request in enumerate(plan.requests)
        for operation in request.operations
    )
    journal.insert(_ADD_CONNECTION, connected)
    journal.insert(_ADD_BATCH, [(*opened, connection)])
    journal.insert(_ADD_ATTEMPT, attempted)
    sent = [
        (operation, State.UNCERTAIN, operation.retry_state)
        for request in plan.requests
        for operation in request.operations
    ]
    moves = move(journal, sent, now, touched=None)
    for operation, state, _ in sent:
        operation.state, operation.sealed = state, True
    journal.record(
        "opened",
        at=now,
        attests={
            "opened": [opened],
            "carried": [(number, connection)],
            "seats": attempted,
            "connections": connected,
        },
        moves=moves,
        merges=merges,
    )
    return batch, stdin


def _merge(journal: Journal, request: Request) -> dict[str, list[tuple[int, str]]]:
    """The merged text gets an ID of its own, so that no ID ever stands for two texts."""
    members = request.operations
    uuid = derived_id(
        journal.namespace, "merged", *(member.prefix + member.uuid for member in members)
    )
    for member in members:
        member.merged_as = uuid
    journal.run_many(
        _MERGE,
        (
            {"row": member.id, "new_merged_as": uuid, "new_prefix": member.prefix}
            for member in members
        ),
    )
    return {uuid: [(member.id, member.prefix) for member in members]}


def load_batch(journal: Journal, number: int) -> Batch | None:
    """A batch with its requests as they were sent, and their operations as they are now."""
    if not (row := journal.row(_BATCH, id=number)):
        return None
    batch = Batch(row.id, row.uuid, row.command, row.document, row.started_at, row.connection_id)
    chains = {chain.head.id: chain for chain in map(to_chain, journal.run(_SENT, batch=number))}
    for _index, group in groupby(
        journal.rows(_ATTEMPTS, batch=number), attrgetter("request_index")
    ):
        first, *_ = merged = list(group)
        members = [chains[attempt.operation_id].head for attempt in merged]
        document = chains[first.operation_id].document
        batch.requests.append(Request(document, members, first.version, bool(first.is_query)))
        batch.request_ids.append(first.request_id)
    return batch


def find_open_batch(journal: Journal) -> Batch | None:
    """The batch in flight, or left by a worker that died. Only the last one can be open."""
    row = journal.row(_LAST)
    return load_batch(journal, row.id) if row and row.finished_at is None else None


def last_batch(journal: Journal) -> int:
    return int(journal.scalar(_LAST) or 0)


def last_fruitful_batch(journal: Journal) -> int:
    return int(journal.scalar(_LAST_FRUITFUL) or 0)


def follows_denial(journal: Journal, batch: Batch) -> bool:
    """Whether the batch of its lane before it was denied."""
    return bool(
        journal.scalar(_PREVIOUS_VERDICT, id=batch.id, command=batch.command) == Verdict.DENIED
    )


def close_batch(journal: Journal, transcript: Transcript, settlement: Settlement) -> None:
    number, now = settlement.batch, journal.now()
    journal.run(
        _CLOSE,
        row=number,
        new_finished_at=now,
        new_seconds=round(transcript.seconds, 6),
        new_exit_code=transcript.exit_code if transcript.calls is None else None,
        new_ending=str(transcript.ending),
        new_verdict=str(settlement.verdict),
        new_completed=settlement.completed,
        new_stdout=transcript.stdout,
        new_stderr=transcript.stderr,
    )
    _store_outcomes(journal, number, settlement.replies)
    set_versions(journal, settlement.versions)
    journal.run_many(
        _READBACK_REASONS,
        ({"row": row, "new_readback_reasons": n} for row, n in settlement.readback_reasons.items()),
    )
    changes = [
        (operation, change.state, change.retry_state)
        for change in settlement.changes
        for operation in change.request.operations
    ]
    journal.record(
        "closed",
        at=now,
        attests={group: journal.evidence(group, number, number) for group in _ON_CLOSING},
        moves=move(journal, changes, now, [*settlement.versions, *settlement.readback_reasons]),
    )
    # What a job's attempts do not tell by themselves gets an event that names the job.
    for change in settlement.changes:
        is_found = change.state is State.DONE and not settlement.replies
        if is_found or change.state is State.BLOCKED:
            for operation in change.request.operations:
                journal.record(
                    "found" if is_found else "blocked",
                    at=now,
                    job_id=operation.job_id,
                    operation=operation.id,
                    batch=number,
                )


def _store_outcomes(journal: Journal, batch: int, replies: list[Reply]) -> None:
    """Neighbours mostly have one outcome and neighbouring lines, and then share a statement."""
    first = 0
    for (outcome, shift), alike in groupby(
        (reply.outcome, reply.line and reply.line.number - index)
        for index, reply in enumerate(replies)
    ):
        last = first + len(list(alike)) - 1
        journal.run(_ANSWER, batch=batch, first=first, last=last, new_outcome=outcome, shift=shift)
        first = last + 1


def set_versions(journal: Journal, versions: dict[int, str | None]) -> None:
    journal.run_many(
        _VERSION, ({"row": row, "new_version": version} for row, version in versions.items())
    )


def load_profile(journal: Journal) -> Profile:
    return msgspec.convert(journal.setting("profile") or {}, Profile)
