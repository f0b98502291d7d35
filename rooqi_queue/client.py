"""`Queue`'s methods, for a journal behind `rooqi-queue serve`."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any, Final, Self, TypeVar, cast
from urllib.parse import quote

import httpx
import msgspec

from rooqi_queue.api.enqueueing import MAX_SUBMISSION_BYTES
from rooqi_queue.api.steering import Steering
from rooqi_queue.api.working import SourceStatus, WorkerStatus
from rooqi_queue.audit.verify import Verification
from rooqi_queue.bridge.relay import connect, problem_in
from rooqi_queue.core.errors import InputError, JournalError, QueueError
from rooqi_queue.core.jobs import Job
from rooqi_queue.core.protocol import encode_json
from rooqi_queue.core.submission import parse_submission
from rooqi_queue.journal.intake import Receipt
from rooqi_queue.journal.outlook import Status
from rooqi_queue.journal.steering import Cancelled
from rooqi_queue.journal.views import JobRecord
from rooqi_queue.wire import MAX_PAGE, PROBLEMS, Page
from rooqi_queue.worker.reports import DrainPlan, DrainReport

T = TypeVar("T")

_ERRORS: Final = {name: kind for kind, (_, name) in PROBLEMS.items()}
_PASSING: Final = (502, 503, 504)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


class Client:
    """It raises the errors that `Queue` would, and JournalError if the server is out of reach.

    A request that is safe to repeat is tried again for `retry_for` seconds. A job with no key
    is given one, so enqueueing always is. One Client may be shared by threads.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 60, retry_for: float = 10) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError("url must start with http:// or https://")
        self._http, self._retry_for = connect(url, token, timeout), retry_for

    def enqueue(self, job: Job) -> Receipt:
        key = None if job.key else _new_key()
        return _decode(Receipt, self._send("POST", "/v1/jobs", body=_zoned(job), key=key))

    def enqueue_many(self, jobs: Iterable[Job]) -> list[Receipt]:
        """All of them or none, in one request."""
        body = [_zoned(job) for job in jobs]
        return _decode(list[Receipt], self._send("POST", "/v1/jobs/bulk", body, _new_key()))

    def submit(self, path: str | os.PathLike[str]) -> list[Receipt]:
        """The file is read here, not by the server."""
        from rooqi_queue.sources.items import read_text

        return self.submit_text(read_text(os.fspath(path), MAX_SUBMISSION_BYTES))

    def submit_text(self, text: str) -> list[Receipt]:
        return self.enqueue_many(job for _, job in parse_submission(text))

    def job(self, job: int | str) -> JobRecord:
        return self._get(JobRecord, f"/v1/jobs/{_named(job)}")

    def jobs(
        self,
        state: str | None = None,
        *,
        source: str | None = None,
        before: int | None = None,
        limit: int | None = 100,
    ) -> list[JobRecord]:
        pages = self._pages(Page[JobRecord], "/v1/jobs", limit, before, state=state, source=source)
        return list(pages)

    def wait(self, job: int | str, timeout: float | None = None) -> JobRecord:
        return Steering.wait(cast(Steering, self), job, timeout)  # it needs only `job`

    def status(self) -> Status:
        return self._get(Status, "/v1/status")

    def worker_status(self) -> WorkerStatus:
        return self._get(WorkerStatus, "/v1/worker")

    def sources(self) -> list[SourceStatus]:
        return self._get(list[SourceStatus], "/v1/sources")

    def plan(self, batches: int = 50) -> DrainPlan:
        return self._get(DrainPlan, "/v1/plan", batches=batches)

    def drain(self, max_approvals: int | None = None) -> DrainReport:
        """It waits for as long as the approvals take."""
        return self._act(DrainReport, "/v1/drain", max_approvals=max_approvals)

    def retry(self, job: int | str | None = None) -> list[int]:
        return self._act(list[int], "/v1/retry" if job is None else f"/v1/jobs/{_named(job)}/retry")

    def cancel(self, job: int | str) -> list[Cancelled]:
        return self._act(list[Cancelled], f"/v1/jobs/{_named(job)}/cancel")

    def resolve(self, job: int | str, *, present: bool) -> list[int]:
        return self._act(list[int], f"/v1/jobs/{_named(job)}/resolve", present=present)

    def pause(self) -> None:
        self._send("POST", "/v1/pause")

    def resume(self) -> None:
        self._send("POST", "/v1/resume")

    def verify(self, head: str | None = None) -> Verification:
        return self._get(Verification, "/v1/verify", head=head)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _get(self, kind: type[T], path: str, **query: Any) -> T:
        return _decode(kind, self._send("GET", path, query=query))

    def _act(self, kind: type[T], path: str, **query: Any) -> T:
        return _decode(kind, self._send("POST", path, query=query, is_repeatable=False))

    def _pages(
        self, kind: type[Page[T]], path: str, most: int | None, start: int | None, **query: Any
    ) -> Iterator[T]:
        def every(cursor: int | str | None) -> Iterator[T]:
            size = min(most or MAX_PAGE, MAX_PAGE)
            while True:
                page = self._get(kind, path, cursor=cursor, limit=size, **query)
                yield from page.items
                if (cursor := page.next) is None:
                    return

        return islice(every(start or None), most)

    def _send(
        self,
        method: str,
        path: str,
        body: object = None,
        key: str | None = None,
        *,
        query: dict[str, Any] | None = None,
        is_repeatable: bool = True,
    ) -> httpx.Response:
        request = self._http.build_request(
            method,
            path,
            params={name: value for name, value in (query or {}).items() if value is not None},
            content=None if body is None else encode_json(body),
            headers={"Content-Type": "application/json"}
            | ({"Idempotency-Key": key} if key else {}),
            # What cannot be asked again is waited for.
            timeout=self._http.timeout if is_repeatable else httpx.Timeout(10, read=None),
        )
        end, pause, was_sent = time.monotonic() + self._retry_for, _FIRST_PAUSE, False
        while True:
            try:
                response = self._http.send(request)
                if response.status_code not in _PASSING:
                    return _checked(response)
                cause, was_sent = problem_in(response).detail, True
            except httpx.RequestError as error:
                cause = f"{type(error).__name__}: {error}"
                was_sent |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            if time.monotonic() + pause > end or (was_sent and not is_repeatable):
                raise JournalError(
                    f"The server at {request.url.netloc.decode()} failed ({cause}). "
                    + _fate(was_sent and method != "GET", key)
                )
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)


def _fate(may_have_changed: bool, key: str | None) -> str:
    if not may_have_changed:
        return "Nothing was changed."
    keyed = f" A job without a key of its own was sent under one that begins {key}." if key else ""
    return f"It may have done what was asked.{keyed}"


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    problem = problem_in(response)
    default = InputError if response.is_client_error else QueueError
    raise _ERRORS.get(problem.type, default)(problem.detail)


def _decode(kind: type[T], response: httpx.Response) -> T:
    return msgspec.json.Decoder(kind, float_hook=Decimal).decode(response.content)


def _new_key() -> str:
    return f"auto-{uuid.uuid4()}"


def _named(job: int | str) -> str:
    # Dots too, or the key ".." would be taken for a step in the path.
    name = f"job:{job}" if isinstance(job, int) else job
    return quote(name, safe=":", errors="replace").replace(".", "%2E")


def _zoned(job: Job) -> Job:
    """A time with no zone is the caller's local time, which the server's may not be."""
    if job.not_before is None or job.not_before.tzinfo:
        return job
    return msgspec.structs.replace(job, not_before=job.not_before.astimezone())
