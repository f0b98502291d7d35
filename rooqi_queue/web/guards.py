"""What stands in front of both servers.

A page on another site can make a browser send requests to loopback. The Host check stops it
from posing as this site through its own DNS, and the Origin check stops the rest.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, Final

from fastapi import FastAPI, HTTPException, Response
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rooqi_queue.web.problems import answer_with_problems, problem
from rooqi_queue.web.tokens import is_same

_POLICY: Final = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS: Final = (
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),  # `no-referrer` would make our forms' Origin null
    (b"cache-control", b"no-store"),
)
_HOST: Final = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?").fullmatch


class Guard:
    """`names` are the address listened on, and whatever else callers may call the server."""

    def __init__(self, app: FastAPI, names: Collection[str], section: str) -> None:
        self._app, self._section = app, section
        self._names = {"localhost", "127.0.0.1", "::1", *map(str.lower, names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        app: ASGIApp = refusal or self._app
        await app(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            setting = f"{self._section}.allowed_hosts"
            return problem(403, f"This server is not called {host!r:.80}. See {setting}.")
        if _is_foreign(scope["method"], headers, host):
            return problem(403, "Requests from a page of another origin are refused.")
        most = self._app.max_body_size or 0
        if int(headers.get("content-length", 0)) > most:
            return problem(413, f"The body is longer than the limit of {most:,} bytes.")
        return None

    def _is_ours(self, host: str) -> bool:
        if not (found := _HOST(host)):
            return False
        name = found[1] or found[2]
        if self._names & {"0.0.0.0", "::"}:
            with suppress(ValueError):  # it has many addresses, and only a name can be rebound
                return bool(ip_address(name))
        return name in self._names


def _is_foreign(method: str, headers: Headers, host: str) -> bool:
    """Another port of localhost is another origin, though SameSite lets its cookies through."""
    if (origin := headers.get("origin")) is not None:
        return origin.lower() not in (f"http://{host}", f"https://{host}")
    is_visit = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_visit


def new_app(token: str, most_bytes: int, **options: Any) -> FastAPI:
    # The documentation pages would load scripts from elsewhere, and traces would hold URLs.
    app = FastAPI(
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=most_bytes,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        **options,
    )
    app.state.token = token
    answer_with_problems(app)
    return app


class _TokenCheck(HTTPBearer):
    async def __call__(self, request: HTTPConnection) -> None:
        given = await super().__call__(request)
        if given is None or not is_same(given.credentials, request.app.state.token):
            cause = "The token is wrong" if given else "Send `Authorization: Bearer TOKEN`"
            raise HTTPException(
                401,
                f"{cause}. The server's own command prints it, when given --show-token.",
                {"WWW-Authenticate": "Bearer"},
            )


require_token = _TokenCheck(scheme_name="token", auto_error=False)
