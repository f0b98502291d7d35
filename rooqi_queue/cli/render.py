"""The journal's history, in words for a terminal."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from rooqi_queue.cli.terminal import counted, joined, one_line, print_text, say
from rooqi_queue.core.protocol import CREATE, to_json
from rooqi_queue.results.history import (
    FORGOTTEN,
    Attempt,
    BatchDetail,
    Detail,
    DocumentDetail,
    Hit,
    JobDetail,
    LogEntry,
    OperationDetail,
    Part,
    RequestDetail,
    spelled,
)
from rooqi_queue.results.jobs import REPLAY, JobRecord

_spaced = partial(joined, between="  ")
_listed = partial(joined, between=", ")


def whereabouts(source: str | None, place: str | None) -> str:
    """A job's source and place. A place that spells out its source stands alone."""
    is_implied = source and f"{place}/".startswith(f"{source}/")
    return joined(None if is_implied else source, place, between=": ")


def _origin(job: JobRecord) -> str:
    origin = whereabouts(job.source, job.place)
    return _listed(
        "a replay" if job.kind == REPLAY else None,
        origin and f"from {origin}",
        job.key and f"key {job.key}",
        f"by {job.provider} / {job.model} / prompt {job.prompt_version}",
    )


def _happened(entry: LogEntry) -> str:
    if entry.event == "sent":
        request = entry.request_id and f"request {entry.request_id[:8]}"
        outcome = entry.outcome or "no answer yet"
        return _spaced(f"{entry.method}: {outcome}", f"batch {entry.batch}", request)
    if entry.event == "found":
        return f"found in RooQi by batch {entry.batch}"
    details = (f"{name}={to_json(value)}" for name, value in entry.details.items())
    return _spaced(entry.event.replace("_", " "), entry.batch and f"batch {entry.batch}", *details)


def log_line(entry: LogEntry) -> str:
    job = entry.job
    origin = _origin(job) if job and entry.event == "queued" else None
    about = _spaced((job and job.title) or entry.document, origin)
    number = f"job {job.id}" if job else ""
    return f"{one_line(entry.at)}  {number:<9}  {_happened(entry)}  {about}".rstrip()


def _written(part: Part) -> str | None:
    if part.written_at is None:
        return None
    if part.written_after:
        return f"written between {one_line(part.written_after)} and {one_line(part.written_at)}"
    return f"written {'by ' * part.proved_later}{one_line(part.written_at)}"


def _unwritten(part: Part) -> str:
    return f"{part.state}, perhaps written" if part.maybe_written else part.state


def hit_lines(hit: Hit) -> str:
    job = hit.job
    when = _written(hit.part) or f"queued {one_line(job.created_at)}, {_unwritten(hit.part)}"
    lines = [
        _spaced(hit.title, f"document {job.document}"),
        hit.snippet,
        f"job {job.id}, {when}, {_origin(job)}",
    ]
    return "\n  ".join(filter(None, lines))


def state_of(job: JobRecord) -> str:
    """Of a blocked or uncertain job, also what stopped it, and the commands that free it."""
    return joined(f"Job {job.id} is {job.state}.", job.reason, job.remedy)


def print_bytes(data: bytes) -> None:
    """Exact into a pipe or file, and harmless on a terminal."""
    if sys.stdout.isatty():
        print_text(spelled(data).replace("\r\n", "\n"))
    else:
        sys.stdout.buffer.write(data)


def tell(detail: Detail) -> None:
    match detail:
        case JobDetail():
            _job(detail.job)
            _parts(detail.parts)
            _timeline(detail.timeline, detail.attempts)
        case OperationDetail():
            say(f"Operation {detail.operation_id}")
            for job in detail.jobs:
                _job(job)
            _parts(detail.parts)
            _timeline(detail.timeline, detail.attempts)
        case RequestDetail():
            _request(detail)
        case DocumentDetail():
            _document(detail)
        case BatchDetail():
            _batch(detail)


def _fields(fields: Iterable[tuple[str, object]], indent: str = "  ") -> None:
    for name, value in fields:
        if value is not None and value != "":
            say(f"{indent}{name:<9} {value if isinstance(value, str) else one_line(value)}")


def _job(job: JobRecord) -> None:
    say(
        f"Job {job.id}: {job.kind}, {job.state}, "
        f"{job.requests_done} of {counted(job.requests, 'request')} done"
    )
    fields = {
        "title": one_line(job.title),
        "document": job.document,
        "origin": _origin(job),
        "queued": job.created_at,
        "held till": job.not_before,
        "priority": job.priority or None,
        "why": job.reason,
        "next": job.remedy,
        "result": job.result and to_json(job.result),
    }
    _fields(fields.items())


def _parts(parts: list[Part], origins: dict[int, JobRecord] | None = None) -> None:
    for part in parts:
        heading = _listed(
            f"--- {'title' if part.method == CREATE else part.method}",
            counted(part.size, "byte"),
            _written(part) or _unwritten(part),
            origins and f"job {part.job}, {_origin(origins[part.job])}",
            f"operation {part.operation_id}",
            part.merged_as and f"merged as {part.merged_as}",
        )
        say("", heading, FORGOTTEN if part.text is None else part.text.removesuffix("\n"))


def _exchange(attempt: Attempt, indent: str) -> None:
    request = FORGOTTEN if attempt.forgotten else attempt.request and to_json(attempt.request)
    fields = [("request", request), ("envelope", attempt.envelope and to_json(attempt.envelope))]
    if attempt.outcome != "ready":  # the cause is then often in what else the process printed
        fields += [("batch", _listed(attempt.verdict, _exit(attempt.exit_code)))]
        fields += [("printed", line) for line in attempt.other_lines]
        fields += [("stderr", line) for line in attempt.stderr.splitlines()]
    _fields(fields, indent)


def _exit(code: int | None) -> str | None:
    return None if code is None else f"exit code {code}"


def _timeline(entries: list[LogEntry], attempts: list[Attempt]) -> None:
    by_request = {attempt.request_id: attempt for attempt in attempts}
    is_shared = len({entry.job.id for entry in entries if entry.job}) > 1
    say("\nTimeline")
    for entry in entries:
        job = f"job {entry.job.id}" if entry.job and is_shared else None
        say(f"  {_spaced(entry.at, job, _happened(entry))}")
        if attempt := by_request.pop(entry.request_id, None):
            _exchange(attempt, " " * 6)


def _jobs_of(attempts: list[Attempt]) -> str:
    numbers = dict.fromkeys(str(attempt.job) for attempt in attempts)
    return f"job{'s' * (len(numbers) > 1)} {', '.join(numbers)}"


def _request(detail: RequestDetail) -> None:
    first = detail.attempts[0]
    say(f"Request {detail.request_id}: {first.method}, {first.outcome or 'no answer yet'}")
    fields = {
        "for": _jobs_of(detail.attempts),
        "title": one_line(first.title),
        "document": first.document,
        "operation": first.operation_id,
        "sent": f"{one_line(first.sent_at)} in batch {first.batch}",
        "finished": first.finished_at,
    }
    _fields(fields.items())
    _exchange(first, "  ")


def _document(detail: DocumentDetail) -> None:
    say(joined(f"Document {detail.document}", detail.title, between=": "))
    by_then = f" by {one_line(detail.at)}" if detail.at else ""
    say(f"Written through this journal{by_then}: {counted(len(detail.parts), 'part')}.")
    origins = {job.id: job for job in detail.jobs}
    _parts(detail.parts, origins)
    if detail.unwritten:
        say(f"\nQueued, and not proven written{by_then}: {counted(len(detail.unwritten), 'part')}.")
        _parts(detail.unwritten, origins)
    for job in detail.jobs:
        if job.reason:
            say(f"\n{state_of(job)}")


def _batch(batch: BatchDetail) -> None:
    say(f"Batch {batch.id}: rooqi {' '.join(batch.arguments)}, {batch.verdict or 'still open'}")
    checks = {
        True: "rebuilt, and it has the digest taken when it was sent",
        False: "NOT what was sent",
        None: "in part forgotten",
    }
    took = None if batch.seconds is None else f"after {batch.seconds:.2f} s"
    fields = {
        "ID": batch.uuid,
        "connection": batch.connection,
        "started": batch.started_at,
        "finished": batch.finished_at,
        "ending": _listed(batch.ending, _exit(batch.exit_code), took),
        "input": None if batch.stdin == b"" else checks[batch.intact],
    }
    _fields(fields.items())
    by_request = defaultdict(list)
    for attempt in batch.attempts:
        if attempt.request_id:
            by_request[attempt.request_id].append(attempt)
    for request_id, members in by_request.items():
        first = members[0]
        outcome = f"{first.method}: {first.outcome or 'no answer yet'}"
        say("\n" + _spaced(f"Request {request_id}", _jobs_of(members), outcome, first.title))
        say(f"  {FORGOTTEN if first.forgotten else to_json(first.request)}")
        if later := batch.settled.get(request_id):
            say(f"  Settled later: {_spaced(later.at, _happened(later))}")
    for name, lines in (("Printed", batch.lines), ("Stderr", spelled(batch.stderr).splitlines())):
        if lines:
            say("\n  ".join([f"\n{name}", *lines]))
