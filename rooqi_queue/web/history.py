"""The history over HTTP. Nothing here opens a window."""

import time
from itertools import chain
from typing import Annotated, Final, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from rooqi_queue.results.audit import Replayed, Verification
from rooqi_queue.results.filters import parse_moment
from rooqi_queue.results.history import Detail, LogPage, SearchPage
from rooqi_queue.web.parameters import Limit, Moment, Where
from rooqi_queue.web.routing import Api
from rooqi_queue.web.service import TheQueue

api = Api()

_MEDIA_TYPES: Final = {"jsonl": "application/x-ndjson", "csv": "text/csv"}
_CHUNK_BYTES: Final = 256 * 1024


@api.route("GET", "/v1/show/{id:key}")
def show(queue: TheQueue, id: str, at: Moment = None) -> Detail:
    """Everything about a job, operation, request, document or batch, by any of its IDs."""
    moment = parse_moment(at, time.time(), end_of_day=True) if at else None
    return queue.show(id, at=moment)


@api.route("GET", "/v1/log")
def log(
    queue: TheQueue,
    where: Where,
    before: str | None = None,
    after: str | None = None,
    limit: Limit = 50,
) -> LogPage:
    """The latest entries. `before` takes a page's `older`, and `after` its `newer`."""
    return queue.log(where, before=before, after=after, limit=limit)


@api.route("GET", "/v1/search")
def search(
    queue: TheQueue,
    query: str,
    where: Where,
    phrase: bool = False,
    before: int | None = None,
    limit: Limit = 20,
) -> SearchPage:
    """Jobs whose title and text hold every word. `before` takes a page's `older`."""
    return queue.search(query, where, phrase=phrase, before=before, limit=limit)


@api.route(
    "GET", "/v1/export", answers={200: {"content": {kind: {} for kind in _MEDIA_TYPES.values()}}}
)
def export(queue: TheQueue, where: Where, format: Literal["jsonl", "csv"] = "jsonl") -> Response:
    """All that was sent, oldest first, each with its request and envelope."""
    lines = queue.export(where, format=format)

    def next_chunk() -> bytes:  # each costs a trip to a thread, so one line would be too little
        chunk = bytearray()
        while len(chunk) < _CHUNK_BYTES and (line := next(lines, None)):
            chunk += line
        return bytes(chunk)

    # The first is read now, while an error can still be the reply.
    chunks = chain([next_chunk()], iter(next_chunk, b""))
    return StreamingResponse(chunks, media_type=_MEDIA_TYPES[format])


@api.route("GET", "/v1/verify")
def verify(queue: TheQueue, head: str | None = None) -> Verification:
    """Check the journal against its history. `head` is one that an earlier check gave."""
    return queue.verify(head)


@api.route("POST", "/v1/replay")
def replay(
    queue: TheQueue,
    where: Where,
    id: Annotated[list[str] | None, Query(description="Any ID that `show` takes.")] = None,
    all: bool = False,
) -> Replayed:
    """Queue writes that are done again, under their own operation IDs. The worker sends them."""
    return queue.replay(*id or (), where=where, everything=all)
