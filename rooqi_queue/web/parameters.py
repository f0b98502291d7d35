"""The query parameters that several routes take."""

import time
from typing import Annotated, Literal

from fastapi import Depends, Query

from rooqi_queue.results.filters import MAX_PAGE, Filter

JobNames = Annotated[list[str] | None, Query(alias="job")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Cursor = Annotated[
    str | None, Query(pattern="^[1-9][0-9]{0,17}$", description="The `next` of the page before.")
]
Moment = Annotated[str | None, Query(description="today, a date, a date and time, or a span: 2h.")]


def _filter(
    since: Moment = None,
    until: Moment = None,
    document: str | None = None,
    source: str | None = None,
    state: Literal["pending", "uncertain", "blocked", "held", "done", "cancelled"] | None = None,
    provider: str | None = None,
    model: str | None = None,
    prompt_version: str | None = None,
) -> Filter:
    subject = {"document": document, "source": source, "state": state}
    author = {"provider": provider, "model": model, "prompt_version": prompt_version}
    return Filter.parse(time.time(), since=since, until=until, **subject, **author)


Where = Annotated[Filter, Depends(_filter)]
