"""`Queue`'s methods, for a journal behind `rooqi-queue serve`."""

import os
import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Self, TypeVar, cast
from urllib.parse import quote

from msgspec.structs import asdict, replace

from rooqi_queue.client.http import HttpSession
from rooqi_queue.core.jobs import MAX_SUBMISSION_BYTES, Annotation, Append, Job, Note, check_job
from rooqi_queue.core.questions import Preview
from rooqi_queue.core.submission import placed_jobs
from rooqi_queue.files import read_text
from rooqi_queue.results.audit import Replayed, Verification
from rooqi_queue.results.filters import EVERYTHING, MAX_PAGE, Filter, check_count
from rooqi_queue.results.history import Detail, LogPage, SearchPage
from rooqi_queue.results.jobs import Cancelled, JobRecord, Receipt, Status, wait_for_end
from rooqi_queue.results.sending import DrainPlan, DrainReport, WorkerStatus
from rooqi_queue.results.sources import SourceStatus
from rooqi_queue.wire import Page

T = TypeVar("T")


class Client:
    """It raises the errors that `Queue` would, and JournalError if the server is out of reach.

    A request that is safe to repeat is tried again for `retry_for` seconds. A job with no key
    is given one, so enqueueing always is. One Client may be shared by threads.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 60, retry_for: float = 10) -> None:
        self._server = HttpSession(url, token, timeout, retry_for)

    def enqueue(self, job: Job) -> Receipt:
        key = _new_key()
        return self._server.post_jobs(Receipt, "/v1/jobs", _sendable(job, key), key)

    def enqueue_many(self, jobs: Iterable[Job], *, key: str | None = None) -> list[Receipt]:
        """All of them or none, in one request."""
        stem = _new_key()
        body = [
            _sendable(job, None if key is not None else f"{stem}/{number}")
            for number, job in enumerate(jobs, 1)
        ]
        return self._server.post_jobs(list[Receipt], "/v1/jobs/bulk", body, stem, key)

    def submit(self, path: str | os.PathLike[str], *, hold: bool = False) -> list[Receipt]:
        """The file is read here, not by the server."""
        return self.submit_text(
            read_text(os.fspath(path), MAX_SUBMISSION_BYTES), os.fspath(path), hold=hold
        )

    def submit_text(
        self, text: str, name: str = "the input", *, hold: bool = False
    ) -> list[Receipt]:
        return self.enqueue_many(job for _, job in placed_jobs(text, name, hold=hold))

    def job(self, job: int | str) -> JobRecord:
        return self._server.get(JobRecord, f"/v1/jobs/{_path_segment(job)}")

    def jobs(
        self,
        state: str | None = None,
        *,
        source: str | None = None,
        where: Filter = EVERYTHING,
        before: int | None = None,
        limit: int | None = 100,
    ) -> list[JobRecord]:
        query = asdict(where.narrowed(state, source))
        return self._pages(Page[JobRecord], "/v1/jobs", before, limit, **query)

    def wait(self, job: int | str, timeout: float | None = None) -> JobRecord:
        return wait_for_end(lambda: self.job(job), timeout)

    def status(self) -> Status:
        return self._server.get(Status, "/v1/status")

    def worker_status(self) -> WorkerStatus:
        return self._server.get(WorkerStatus, "/v1/worker")

    def sources(self) -> list[SourceStatus]:
        return self._server.get(list[SourceStatus], "/v1/sources")

    def plan(self, batches: int = 50) -> DrainPlan:
        return self._server.get(DrainPlan, "/v1/plan", batches=batches)

    def drain(self, max_approvals: int | None = None) -> DrainReport:
        """It waits for as long as the approvals take."""
        return self._server.post_once(DrainReport, "/v1/drain", max_approvals=max_approvals)

    def review(
        self,
        *jobs: int | str,
        state: str | None = None,
        source: str | None = None,
        question: str | None = None,
        after: int = 0,
        limit: int | None = None,
    ) -> list[Preview]:
        query = {"job": _names(*jobs), "state": state, "source": source, "question": question}
        return self._pages(Page[Preview], "/v1/review", after, limit, **query)

    def questions(self) -> dict[str, int]:
        return self._server.get(dict[str, int], "/v1/questions")

    def release(
        self,
        *jobs: int | str,
        source: str | None = None,
        question: str | None = None,
        everything: bool = False,
        same: bool = False,
    ) -> list[int]:
        query = {"job": _names(*jobs), "source": source, "question": question}
        return self._server.post_once(list[int], "/v1/release", **query, all=everything, same=same)

    def retry(
        self, job: int | str | None = None, *more: int | str, out_of_order: bool = False
    ) -> list[int]:
        names = _names(job, *more)
        return self._server.post_once(list[int], "/v1/retry", job=names, out_of_order=out_of_order)

    def cancel(
        self,
        job: int | str | None = None,
        *more: int | str,
        question: str | None = None,
        dry_run: bool = False,
    ) -> list[Cancelled]:
        query = {"job": _names(job, *more), "question": question, "dry_run": dry_run}
        return self._server.post_once(list[Cancelled], "/v1/cancel", **query)

    def resolve(self, job: int | str, *, present: bool, seen: str | None = None) -> list[int]:
        path = f"/v1/jobs/{_path_segment(job)}/resolve"
        return self._server.post_once(list[int], path, present=present, seen=seen)

    def recreate(self, job: int | str) -> Replayed:
        return self._server.post_once(Replayed, f"/v1/jobs/{_path_segment(job)}/recreate")

    def stop_syncing(self, job: int | str) -> list[Cancelled]:
        return self._server.post_once(
            list[Cancelled], f"/v1/jobs/{_path_segment(job)}/stop-syncing"
        )

    def pause(self) -> None:
        self._server.post("/v1/pause")

    def resume(self) -> None:
        self._server.post("/v1/resume")

    def show(self, id: int | str, *, at: datetime | None = None) -> Detail:
        return self._server.get(cast(type[Detail], Detail), f"/v1/show/{_path_segment(id)}", at=at)

    def log(
        self,
        where: Filter = EVERYTHING,
        *,
        before: str | None = None,
        after: str | None = None,
        limit: int = 50,
    ) -> LogPage:
        query = asdict(where) | {"before": before, "after": after, "limit": limit}
        return self._server.get(LogPage, "/v1/log", **query)

    def search(
        self,
        query: str,
        where: Filter = EVERYTHING,
        *,
        phrase: bool = False,
        before: int | None = None,
        limit: int = 20,
    ) -> SearchPage:
        options = asdict(where) | {"phrase": phrase, "before": before, "limit": limit}
        return self._server.get(SearchPage, "/v1/search", query=query, **options)

    def export(self, where: Filter = EVERYTHING, *, format: str = "jsonl") -> Iterator[bytes]:
        """The file's lines, as they arrive."""
        return self._server.lines("/v1/export", format=format, **asdict(where))

    def verify(self, head: str | None = None) -> Verification:
        return self._server.get(Verification, "/v1/verify", head=head)

    def replay(
        self, *ids: int | str, where: Filter | None = None, everything: bool = False
    ) -> Replayed:
        query = asdict(where or EVERYTHING) | {"id": _names(*ids), "all": everything}
        return self._server.post_once(Replayed, "/v1/replay", **query)

    def _pages(
        self, kind: type[Page[T]], path: str, start: int | None, limit: int | None, **query: Any
    ) -> list[T]:
        check_count(limit)
        size = min(limit or MAX_PAGE, MAX_PAGE)
        page = self._server.get(kind, path, cursor=start or None, limit=size, **query)
        items = page.items
        while page.next and (limit is None or len(items) < limit):
            page = self._server.get(kind, path, cursor=page.next, limit=size, **query)
            items += page.items
        return items[:limit]

    def close(self) -> None:
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _new_key() -> str:
    return f"auto-{uuid.uuid4()}"


def _names(*jobs: int | str | None) -> list[str]:
    return [f"job:{job}" if isinstance(job, int) else job for job in jobs if job is not None]


def _path_segment(job: int | str) -> str:
    # Dots too, or the key ".." would be taken for a step in the path.
    return quote(_names(job)[0] or "key:", safe=":", errors="replace").replace(".", "%2E")


def _sendable(job: Job, spare_key: str | None) -> Job:
    """With a key, so that sending it again is safe, unless an operation ID already sees to that."""
    check_job(job)
    has_id = isinstance(job, Annotation) or (isinstance(job, Note | Append) and job.operation_id)
    key = job.key or (None if has_id else spare_key)
    # A time with no zone is the caller's local time, which the server's may not be.
    return replace(job, key=key, not_before=job.not_before and job.not_before.astimezone())
