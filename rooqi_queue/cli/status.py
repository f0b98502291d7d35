"""`status`, `jobs` and `wait`."""

from typing import Final

from click import IntRange, argument, command, option
from msgspec.structs import asdict

from rooqi_queue.cli.ingest import COUNT_WORDS
from rooqi_queue.cli.options import filter_options, json_option
from rooqi_queue.cli.render import state_of
from rooqi_queue.cli.review import held_lines
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import (
    Lines,
    counted,
    exit_unless,
    joined,
    one_line,
    report,
    table,
    warn,
)
from rooqi_queue.core.durations import parse_duration
from rooqi_queue.core.errors import QueueError
from rooqi_queue.core.protocol import to_json
from rooqi_queue.core.states import State
from rooqi_queue.results.filters import Filter
from rooqi_queue.results.jobs import JobRecord, Status
from rooqi_queue.results.sending import WorkerStatus
from rooqi_queue.results.sources import SourceStatus

_BLOCKED_SHOWN: Final = 5


@command()
@json_option
def status_command() -> None:
    """Show what waits, what it will cost, and what is stuck."""
    queue = session().queue
    now, worker, sources = queue.status(), queue.worker_status(), queue.sources()
    more = {"worker": worker, "sources": sources, "questions": queue.questions()}
    scheduled = [source for source in sources if source.next_run]  # not those ingested by hand
    report(asdict(now) | more, _status_in_words(now, worker, scheduled))


def _status_in_words(now: Status, worker: WorkerStatus, sources: list[SourceStatus]) -> Lines:
    queue = session().queue
    yield f"Journal: {queue.journal.path}{' (simulated)' if now.bridge == 'simulated' else ''}"
    yield "Jobs: " + ", ".join(f"{count:,} {state}" for state, count in now.jobs.items())
    if now.requests:
        cost = (
            f"{counted(now.requests, 'request')}, about {counted(now.approvals_left, 'approval')}"
        )
        advice = None if worker.running or now.paused else "Run `rooqi-queue drain`."
        yield joined(f"Waiting: {cost}.", now.hint, advice)
    yield from held_lines(now.jobs)
    if now.next_due:
        yield f"Not before {one_line(now.next_due)}: the next job with a not-before time."
    if now.open_batch:
        yield f"Batch {now.open_batch} is open: RooQi may be waiting for your approval."
    if now.paused:
        yield "Paused. Run `rooqi-queue resume`."
    if worker.running and worker.holding and not now.paused:
        until = f" until {one_line(worker.until)}" if worker.until else ""
        yield f"Worker: running, and holding back{until}. {worker.message}"
    elif worker.running:
        yield "Worker: running."
    else:
        unscanned = ", so no source is scanned. Run `rooqi-queue work`" if sources else ""
        yield f"Worker: not running{unscanned}."
    for source in sources:
        yield f"Source {source.label}: {_last_run(source)} Next run {one_line(source.next_run)}."
    yield from map(state_of, queue.jobs(State.BLOCKED, limit=_BLOCKED_SHOWN))


def _last_run(source: SourceStatus) -> str:
    if source.last_run is None:
        return "never run."
    if source.failures:
        streak = f"{counted(source.failures, 'failure')} in a row"
        return f"failed {one_line(source.last_run)} ({streak}). {source.last_error}"
    words, result = COUNT_WORDS | {"questions": "with a question"}, source.last_result or {}
    counts = [f"{count:,} {words.get(name, name)}" for name, count in result.items()]
    return f"ran {one_line(source.last_run)}: {', '.join(counts) or 'nothing new'}."


@command()
@option("--limit", type=IntRange(0, 2**31), default=100, help="0 lists them all.")
@option("--before", type=IntRange(1, 2**62), help="The next page: only lower job numbers.")
@filter_options
@json_option
def jobs_command(where: Filter, limit: int, before: int | None) -> None:
    """List jobs, newest first."""
    jobs = session().queue.jobs(where=where, before=before, limit=limit or None)
    report(jobs, _jobs_in_words(jobs) if jobs else "No jobs.")
    if jobs and len(jobs) == limit and jobs[-1].id > 1:
        warn(f"There may be more: add --before {jobs[-1].id}, or --limit 0.")


def _jobs_in_words(jobs: list[JobRecord]) -> Lines:
    rows = []
    for job in jobs:
        sent, note = f"{job.requests_done}/{job.requests}", job.title or job.document
        rows.append((job.id, job.state, job.kind, sent, job.created_at, job.key, note))
    yield from table(("job", "state", "kind", "sent", "queued", "key", "note"), rows)
    yield from (state_of(job) for job in jobs if job.state == State.BLOCKED)


@command()
@argument("jobs", nargs=-1, required=True, help="Job numbers or keys.")
@option("--timeout", help="For each job, such as 30 or 5m.")
@json_option
def wait_command(jobs: tuple[str, ...], timeout: str | None) -> None:
    """Wait until jobs are done, blocked or cancelled.

    A worker must be running. It prints each PDF read's result, and exits with 0 if all are done.
    """
    queue, seconds = session().queue, None if timeout is None else parse_duration(timeout)
    all_done = True
    for number in [queue.job(name).id for name in jobs]:
        try:
            job = queue.wait(number, seconds)
        except TimeoutError as error:
            raise QueueError(f"{error} Is `rooqi-queue drain` or `work` running?") from None
        all_done &= job.state == State.DONE
        report(job, to_json(job.result) if job.result else state_of(job))
    exit_unless(all_done)
