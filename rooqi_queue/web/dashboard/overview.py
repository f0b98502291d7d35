"""The first screen, and the lists of jobs, batches and sources."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import product
from typing import Annotated, Final

from fastapi import APIRouter, Response
from pydantic import BeforeValidator

from rooqi_queue.core.errors import NotFoundError
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.results.filters import Filter
from rooqi_queue.results.history import BatchSummary
from rooqi_queue.results.jobs import JobRecord
from rooqi_queue.web.dashboard.chart import PERIODS, Period, chart_of
from rooqi_queue.web.dashboard.rendering import PageMark, PageRoute, TheScreen

ROWS: Final = 50
_STUCK_SHOWN, _LATEST_SHOWN = 5, 6
_FIRST_DAY, _LAST_DAY = date(1971, 1, 1), date(5000, 1, 1)  # a timestamp's safe range

Day = Annotated[date | None, BeforeValidator(lambda typed: typed or None)]

router = APIRouter(route_class=PageRoute)


@router.get("/")
def overview(screen: TheScreen, period: Period = "week") -> Response:
    queue = screen.queue
    latest = queue.jobs(limit=_LATEST_SHOWN)
    return screen.page(
        "overview",
        [job.id for job in latest],
        plan=queue.plan(1),
        worker=queue.worker_status(),
        questions=sum(queue.questions().values()),
        stuck=queue.jobs(State.BLOCKED, limit=_STUCK_SHOWN),
        chart=chart_of(queue, period, screen.wording.now),
        periods=PERIODS,
        sources=queue.sources(),
        jobs=latest,
        batches=queue.batches(limit=_LATEST_SHOWN),
    )


def _older(found: Sequence[JobRecord | BatchSummary]) -> int | None:
    return found[ROWS - 1].id if len(found) > ROWS else None


@router.get("/jobs")
def jobs(
    screen: TheScreen,
    state: str = "",
    source: str = "",
    model: str = "",
    since: Day = None,
    until: Day = None,
    before: PageMark = 0,
) -> Response:
    """Both days are included, and are the reader's."""

    def midnight(day: date) -> datetime:
        return datetime.combine(min(max(day, _FIRST_DAY), _LAST_DAY), time(), screen.wording.zone)

    where = Filter(
        source=source or None,
        model=model.strip() or None,
        since=midnight(min(since, until or since)) if since else None,
        until=midnight(max(until, since or until)) + timedelta(days=1) if until else None,
    )
    found = screen.queue.jobs(state or None, where=where, before=before or None, limit=ROWS + 1)
    return screen.page(
        "jobs",
        [job.id for job in found],
        jobs=found[:ROWS],
        older=_older(found),
        state=state or None,
        where=where,
        sources=screen.queue.sources(),
    )


@router.get("/batches")
def batches(screen: TheScreen, before: PageMark = 0) -> Response:
    found = screen.queue.batches(before=before or None, limit=ROWS + 1)
    return screen.page("batches", batches=found[:ROWS], older=_older(found))


@router.get("/sources")
def sources(screen: TheScreen) -> Response:
    queue = screen.queue
    counts, found = queue.glance().jobs, queue.sources()
    waiting: dict[str, dict[str, int]] = defaultdict(dict)
    for source, state in product(found, (state for state in WAITING if counts[state])):
        with suppress(NotFoundError):  # it has never queued anything
            waiting[source.label][state] = len(queue.waiting(state=state, source=source.label))
    return screen.page("sources", sources=found, waiting=waiting)
