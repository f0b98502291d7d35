"""What went to the bridge and what came back: a batch, and the attempts in it."""

import hashlib
from collections.abc import Iterator
from typing import Any

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.core.model import Request
from rooqi_queue.core.protocol import QUERY, decode_json
from rooqi_queue.journal.queries import activity
from rooqi_queue.journal.queries.job_records import envelope_at, moment, printed_lines
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import Batch, load_batch, load_profile
from rooqi_queue.results.history import Attempt, BatchDetail, spelled


def _is_forgotten(request: Request) -> bool:
    return any(operation.body is None for operation in request.operations)


def load_transcript(journal: Journal, number: int) -> BatchDetail:
    batch = load_batch(journal, number)
    assert batch is not None
    row = journal.row(activity.BATCH, batch=number)
    stdin = None if any(map(_is_forgotten, batch.requests)) else batch.stdin
    lines = printed_lines(row.stdout)
    detail = BatchDetail(
        id=number,
        uuid=batch.uuid,
        arguments=batch.args if row.transport in ("process", None) else [row.transport],
        connection=batch.connection_id,
        started_at=moment(batch.started_at),
        finished_at=row.finished_at and moment(row.finished_at),
        seconds=row.seconds,
        exit_code=row.exit_code,
        ending=row.ending,
        verdict=row.verdict,
        intact=None if stdin is None else hashlib.sha256(stdin).digest() == row.input_digest,
        stdin=stdin,
        stdout=row.stdout or b"",
        stderr=row.stderr or b"",
        lines=list(map(spelled, lines)),
        attempts=[],
    )
    if batch.requests:
        detail.attempts = list(_attempts(journal, batch, detail, lines))
    else:
        reply = _line_of_reply(journal, lines, row.verdict)
        detail.attempts = [
            Attempt(
                method=batch.command,
                outcome=row.verdict,
                document=batch.document,
                **_reply(lines, reply),
                **_shared(detail, {reply}),
            )
        ]
    return detail


def _line_of_reply(journal: Journal, lines: list[bytes], verdict: str | None) -> int | None:
    """Of a `list` or a `read`, which the bridge may follow with a farewell."""
    printed = {at: found for at, line in enumerate(lines) if (found := envelopes.parse(line))}
    if verdict != Verdict.READY or not printed:
        return max(printed, default=None)
    reply = load_profile(journal).reply_to_read([*printed.values()])
    return next(at for at, envelope in printed.items() if envelope is reply)


def _reply(lines: list[bytes], number: int | None) -> dict[str, Any]:
    envelope = envelope_at(lines, number)
    return {"envelope": envelope, "code": envelopes.code_of(envelope) or None}


def _shared(detail: BatchDetail, claimed: set[int | None]) -> dict[str, Any]:
    return {
        "sent_at": detail.started_at,
        "finished_at": detail.finished_at,
        "batch": detail.id,
        "verdict": detail.verdict,
        "exit_code": detail.exit_code,
        "intact": detail.intact,
        "other_lines": [line for at, line in enumerate(detail.lines) if at not in claimed],
        "stderr": spelled(detail.stderr),
    }


def _attempts(
    journal: Journal, batch: Batch, detail: BatchDetail, lines: list[bytes]
) -> Iterator[Attempt]:
    answers = {row.operation_id: row for row in journal.rows(activity.ANSWERS, batch=batch.id)}
    replies = {line: _reply(lines, line) for line in {row.line for row in answers.values()}}
    shared = _shared(detail, {line for line, reply in replies.items() if reply["envelope"]})
    for index, request in enumerate(batch.requests):
        request_id, forgotten = batch.request_ids[index], _is_forgotten(request)
        sent = None if forgotten else decode_json(request.encode(request_id))
        for operation in request.operations:
            answer = answers[operation.id]
            yield Attempt(
                seat=index,
                method=QUERY if request.is_query else operation.method,
                outcome=answer.outcome,
                job=operation.job_id,
                state=answer.state,
                key=answer.key,
                source=answer.source,
                place=answer.place,
                document=request.document.uuid,
                title=answer.title,
                text=operation.body,
                provider=operation.provider,
                model=operation.model,
                prompt_version=operation.prompt_version,
                request_id=request_id,
                operation_id=request.operation_id,
                replay=operation.replay_of is not None,
                forgotten=forgotten,
                request=sent,
                **replies[answer.line],
                **shared,
            )
