"""How `Client` asks a server: what is tried again, and which error an answer becomes."""

import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from typing import Any, Final, TypeVar

import httpx
import msgspec

from rooqi_queue.bridge.relay import GATEWAY_ERRORS, connect, problem_in
from rooqi_queue.core.errors import AmbiguousError, InputError, JournalError, QueueError
from rooqi_queue.core.protocol import encode_json
from rooqi_queue.wire import PROBLEMS, ProblemDetails

T = TypeVar("T")

_ERRORS: Final = {name: kind for kind, (_, name) in PROBLEMS.items()}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_UNCHANGED, _MAYBE_DONE = "Nothing was changed.", "It may have done what was asked."


class HttpSession:
    def __init__(self, url: str, token: str, timeout: float, retry_for: float) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError("url must start with http:// or https://")
        self._http, self._retry_for = connect(url, token, timeout), retry_for

    def get(self, kind: type[T], path: str, /, **query: Any) -> T:
        return _decode(kind, self._send(self._request("GET", path, query)))

    def lines(self, path: str, /, **query: Any) -> Iterator[bytes]:
        return _lines(self._send(self._request("GET", path, query), stream=True))

    def post(self, path: str) -> None:
        self._send(self._request("POST", path, {}), _MAYBE_DONE)

    def post_once(self, kind: type[T], path: str, /, **query: Any) -> T:
        """For what is not safe to repeat. Its reply is waited for without a limit."""
        request = self._request("POST", path, query, timeout=httpx.Timeout(10, read=None))
        return _decode(kind, self._send(request, _MAYBE_DONE, is_repeatable=False))

    def post_jobs(
        self, kind: type[T], path: str, body: object, stem: str, key: str | None = None
    ) -> T:
        """`stem` is how the keys that were made up begin. `key` is the Idempotency-Key."""
        headers = {b"Content-Type": b"application/json"}
        if key is not None:
            headers[b"Idempotency-Key"] = _quoted(key)
        request = self._http.build_request("POST", path, content=encode_json(body), headers=headers)
        keyed = f"A job without a key of its own was sent under one that begins {key or stem}."
        return _decode(kind, self._send(request, f"{_MAYBE_DONE} {keyed}"))

    def _request(self, method: str, path: str, query: dict[str, Any], **more: Any) -> httpx.Request:
        params = {
            name: value.astimezone().isoformat() if isinstance(value, datetime) else value
            for name, value in query.items()
            if value is not None
        }
        return self._http.build_request(method, path, params=params, **more)

    def _send(
        self,
        request: httpx.Request,
        fate: str = _UNCHANGED,
        *,
        is_repeatable: bool = True,
        stream: bool = False,
    ) -> httpx.Response:
        """`fate` is what the error says if the request was sent, and its reply never came."""
        end, pause, was_sent = time.monotonic() + self._retry_for, _FIRST_PAUSE, False
        while True:
            try:
                response = self._http.send(request, stream=stream)
                if response.is_success:
                    return response
                response.read()
                problem = problem_in(response)
                if response.status_code not in GATEWAY_ERRORS:
                    raise _error(problem)
                cause, was_sent = problem.detail, True
            except httpx.RequestError as error:
                cause = f"{type(error).__name__}: {error}"
                was_sent |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            if time.monotonic() + pause > end or (was_sent and not is_repeatable):
                raise JournalError(
                    f"The server at {request.url.netloc.decode()} failed ({cause}). "
                    + (fate if was_sent else _UNCHANGED)
                )
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def close(self) -> None:
        self._http.close()


def _quoted(key: str) -> bytes:
    return b'"%s"' % key.encode().replace(b"\\", b"\\\\").replace(b'"', b'\\"')


def _error(problem: ProblemDetails) -> QueueError:
    if problem.candidates:
        error = AmbiguousError(problem.detail)
        error.candidates = problem.candidates
        return error
    default = InputError if 400 <= problem.status < 500 else QueueError
    return _ERRORS.get(problem.type, default)(problem.detail)


def _decode(kind: type[T], response: httpx.Response) -> T:
    return msgspec.json.Decoder(kind, float_hook=Decimal).decode(response.content)


def _lines(response: httpx.Response) -> Iterator[bytes]:
    # Not `iter_lines`, which also breaks at separators that a note's text may hold.
    rest = b""
    with closing(response):
        try:
            for chunk in response.iter_bytes():
                *whole, rest = (rest + chunk).split(b"\n")
                yield from (line + b"\n" for line in whole)
        except httpx.RequestError as error:
            raise JournalError(f"The server's reply was cut short ({error}). Ask again.") from None
