"""Looking at jobs and steering them. A job is named by any ID that `show` takes."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

from fastapi import Query

from rooqi_queue.core.questions import Preview
from rooqi_queue.results.audit import Replayed
from rooqi_queue.results.filters import MAX_PAGE
from rooqi_queue.results.jobs import Cancelled, JobRecord, Status
from rooqi_queue.results.sending import DrainPlan, DrainReport, WorkerStatus
from rooqi_queue.results.sources import SourceStatus
from rooqi_queue.web.parameters import Cursor, JobNames, Limit, Where
from rooqi_queue.web.routing import Api
from rooqi_queue.web.service import TheQueue, TheService
from rooqi_queue.wire import Page

T = TypeVar("T")

api = Api()


def _page(found: list[T], limit: int, number_of: Callable[[T], int]) -> Page[T]:
    """`found` was asked for with `limit + 1`, which shows whether there is a next page."""
    return Page(found[:limit], str(number_of(found[limit - 1])) if len(found) > limit else None)


@api.route("GET", "/v1/jobs")
def jobs(
    queue: TheQueue,
    where: Where,
    source: str | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[JobRecord]:
    """Newest first."""
    # An empty source names none here, where the other lists take it for a blank form field.
    found = queue.jobs(source=source, where=where, before=int(cursor or 0) or None, limit=limit + 1)
    return _page(found, limit, lambda record: record.id)


@api.route("GET", "/v1/jobs/{job:key}")
def job(queue: TheQueue, job: str) -> JobRecord:
    """One job. A finished PDF read has its reply in `result`."""
    return queue.job(job)


@api.route("GET", "/v1/review")
def review(
    queue: TheQueue,
    jobs: JobNames = None,
    state: Literal["held", "pending", "uncertain", "blocked"] | None = None,
    source: str | None = None,
    question: str | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[Preview]:
    """The exact text that each job has yet to write, oldest first, with any question."""
    selection = {"state": state, "source": source, "question": question}
    found = queue.review(*jobs or (), **selection, after=int(cursor or 0), limit=limit + 1)
    return _page(found, limit, lambda preview: preview.job or 0)


@api.route("GET", "/v1/questions")
def questions(queue: TheQueue) -> dict[str, int]:
    """How many held jobs ask each kind of question."""
    return queue.questions()


@api.route("POST", "/v1/jobs/{job:key}/release")
def release(queue: TheQueue, job: str, same: bool = False) -> list[int]:
    """Let a held job go as shown or, with `same`, to the note that its question names."""
    return queue.release(job, same=same)


@api.route("POST", "/v1/release")
def release_many(
    queue: TheQueue,
    jobs: JobNames = None,
    source: str | None = None,
    question: str | None = None,
    everything: Annotated[bool, Query(alias="all")] = False,
    same: bool = False,
) -> list[int]:
    """Release several held jobs, or all of them."""
    return queue.release(
        *jobs or (), source=source, question=question, everything=everything, same=same
    )


@api.route("POST", "/v1/jobs/{job:key}/retry")
def retry(queue: TheQueue, job: str, out_of_order: bool = False) -> list[int]:
    """Free a blocked or cancelled job, under the same IDs."""
    return queue.retry(job, out_of_order=out_of_order)


@api.route("POST", "/v1/retry")
def retry_all(queue: TheQueue, jobs: JobNames = None, out_of_order: bool = False) -> list[int]:
    """Free the jobs named, or else every blocked one."""
    return queue.retry(*jobs or (), out_of_order=out_of_order)


@api.route("POST", "/v1/cancel")
def cancel_many(
    queue: TheQueue, jobs: JobNames = None, question: str | None = None, dry_run: bool = False
) -> list[Cancelled]:
    """Cancel the jobs named, or the held ones that ask a kind of question."""
    return queue.cancel(*jobs or (), question=question, dry_run=dry_run)


@api.route("POST", "/v1/jobs/{job:key}/cancel")
def cancel(queue: TheQueue, job: str) -> list[Cancelled]:
    """Give up on what is not yet written of a job, and of the jobs that depend on it."""
    return queue.cancel(job)


@api.route("POST", "/v1/jobs/{job:key}/resolve")
def resolve(queue: TheQueue, job: str, present: bool, seen: str | None = None) -> list[int]:
    """Say that a blocked or uncertain write is in RooQi, or is not and needs a new ID."""
    return queue.resolve(job, present=present, seen=seen)


@api.route("POST", "/v1/jobs/{job:key}/recreate")
def recreate(queue: TheQueue, job: str) -> Replayed:
    """Queue a deleted note again, whole."""
    return queue.recreate(job)


@api.route("POST", "/v1/jobs/{job:key}/stop-syncing")
def stop_syncing(queue: TheQueue, job: str) -> list[Cancelled]:
    """Give up a deleted note."""
    return queue.stop_syncing(job)


@api.route("POST", "/v1/pause")
def pause(queue: TheQueue) -> None:
    """Open no more windows. Jobs are still accepted."""
    queue.pause()


@api.route("POST", "/v1/resume")
def resume(queue: TheQueue) -> None:
    """Undo a pause, and end the quiet that follows a denial."""
    queue.resume()


@api.route("POST", "/v1/drain")
def drain(
    service: TheService, max_approvals: Annotated[int | None, Query(ge=0)] = None
) -> DrainReport:
    """Send now, whatever the approval policy says. The reply comes when the drain has ended."""
    return service.drain(max_approvals)


@api.route("GET", "/v1/plan")
def plan(queue: TheQueue, batches: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50) -> DrainPlan:
    """What a drain would cost, and its first batches. It opens no window."""
    return queue.plan(batches)


@api.route("GET", "/v1/status")
def status(queue: TheQueue) -> Status:
    """Jobs by state, and the approvals spent and left."""
    return queue.status()


@api.route("GET", "/v1/worker")
def worker_status(queue: TheQueue) -> WorkerStatus:
    """What holds the worker back, if anything does."""
    return queue.worker_status()


@api.route("GET", "/v1/sources")
def sources(queue: TheQueue) -> list[SourceStatus]:
    """The last scan of each source, configured or ingested, and its next."""
    return queue.sources()
