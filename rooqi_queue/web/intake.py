"""Enqueueing over HTTP, by the IETF's Idempotency-Key draft. A reply follows the commit."""

import re
from itertools import islice
from typing import Annotated, Any, Final

from fastapi import Depends, Header, HTTPException, Request, Response
from msgspec.structs import replace

from rooqi_queue.core.errors import InputError
from rooqi_queue.core.jobs import MAX_KEY_LENGTH, Job, check_name
from rooqi_queue.core.submission import json_values, to_job
from rooqi_queue.journal.intake import Receipt
from rooqi_queue.web.routing import Api, Body, content, reply
from rooqi_queue.web.service import TheQueue
from rooqi_queue.wire import MAX_BULK_JOBS

api = Api()

_QUOTED: Final = re.compile(r'"((?:[^"\\]|\\["\\])*)"').fullmatch  # a string of RFC 8941


async def _key(
    request: Request,
    header: Annotated[
        str | None, Header(alias="Idempotency-Key", description="One key, quoted or bare.")
    ] = None,
) -> str | None:
    if header is None:
        return None
    try:
        if len(request.headers.getlist("idempotency-key")) > 1:
            raise InputError("the header is given more than once")
        key = header.encode("latin-1").decode()
        if key.startswith('"'):
            if not (quoted := _QUOTED(key)):
                raise InputError("its quotes or backslashes are malformed")
            key = re.sub(r"\\(.)", r"\1", quoted[1])
        check_name("the key", key, MAX_KEY_LENGTH)
    except ValueError as error:
        raise HTTPException(400, f"Idempotency-Key: {error}. Nothing was queued.") from None
    return key


Key = Annotated[str | None, Depends(_key)]


def _values_in(body: bytes, most: int) -> list[Any]:
    """At most one value more than `most`."""
    try:
        values = [value for _, value in islice(json_values(body.decode("utf-8-sig")), most + 1)]
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None
    if not values:
        raise HTTPException(400, "The body is empty. Send a job in JSON.")
    return values


def _job_from(value: Any, default_key: str | None) -> Job:
    if default_key is None or not isinstance(value, dict) or value.get("key") is not None:
        return to_job(value)
    if "kind" in value:
        return to_job(value | {"key": default_key})
    return replace(to_job(value), key=default_key)  # one of the vendor's requests


def _answers(kind: Any) -> dict[int, Any]:
    return {
        201: {"description": "New, and journaled.", **content(kind)},
        200: {"description": "A repeat: it was journaled before.", **content(kind)},
    }


@api.route("POST", "/v1/jobs", body=Job, answers=_answers(Receipt))
def enqueue(queue: TheQueue, body: Body, key: Key) -> Response:
    """Journal one job. The same key with other content gets 422."""
    value, *more = _values_in(body, 1)
    if more or isinstance(value, list):
        raise InputError("This takes one job. Send several to /v1/jobs/bulk.")
    job = _job_from(value, key)
    if key not in (None, job.key):
        raise InputError("The Idempotency-Key header and the job's `key` differ. Give one.")
    receipt = queue.enqueue(job)
    return reply(receipt, 201 if receipt.new else 200, {"Location": f"/v1/jobs/job:{receipt.id}"})


@api.route("POST", "/v1/jobs/bulk", body=list[Job], answers=_answers(list[Receipt]))
def enqueue_many(queue: TheQueue, body: Body, key: Key) -> Response:
    """Journal an array or JSON Lines of jobs, or the vendor's requests: all of them or none.

    With an Idempotency-Key `K`, the nth job gets the key `K/n` unless it has its own.
    """
    values = _values_in(body, MAX_BULK_JOBS)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if len(values) > MAX_BULK_JOBS:
        raise HTTPException(413, f"One request takes at most {MAX_BULK_JOBS:,} jobs.")
    jobs = []
    for number, value in enumerate(values, 1):
        try:
            jobs.append(_job_from(value, key and f"{key}/{number}"))
        except InputError as error:
            raise InputError(f"item {number}: {error}") from None
    receipts = queue.enqueue_many(jobs)
    return reply(receipts, 201 if any(one.new for one in receipts) else 200)
