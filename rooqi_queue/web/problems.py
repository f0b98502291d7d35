"""Every error leaves as `application/problem+json`."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Final

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rooqi_queue.core.protocol import encode_json
from rooqi_queue.wire import PROBLEMS, ProblemDetails

MEDIA_TYPE: Final = "application/problem+json"
_LONGEST_DETAIL: Final = 1_000


def problem(
    status: int,
    detail: str,
    kind: str = "about:blank",
    headers: Mapping[str, str] | None = None,
    candidates: Sequence[str] = (),
) -> Response:
    detail = detail[:_LONGEST_DETAIL].encode(errors="replace").decode()  # it may quote the caller
    body = ProblemDetails(kind, HTTPStatus(status).phrase, status, detail, list(candidates))
    return Response(encode_json(body), status, headers, MEDIA_TYPE)


async def _answer(_: Request, error: Exception) -> Response:
    for kind, (status, name) in PROBLEMS.items():
        if isinstance(error, kind):
            return problem(status, str(error), name, candidates=getattr(error, "candidates", ()))
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case RequestValidationError():
            causes = (f"{flaw['loc'][-1]}: {flaw['msg']}" for flaw in error.errors())
            return problem(422, "; ".join(causes))
        case ClientDisconnect():
            return problem(400, "The request was cut short.")
    return problem(500, "The server met a fault of its own. Its log has the cause.")


def answer_with_problems(app: FastAPI) -> None:
    for kind in (*PROBLEMS, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer)
