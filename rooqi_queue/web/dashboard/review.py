"""What is held or about to be written, and releasing or cancelling any selection of it.

A GET of an action asks for confirmation, and its form POSTs to the same address.
"""

from typing import Annotated, Final, Literal, get_args

from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field

from rooqi_queue.core.errors import StateError
from rooqi_queue.core.messages import msg
from rooqi_queue.core.states import State
from rooqi_queue.web.dashboard.rendering import PageMark, PageRoute, TheScreen

PREVIEWS: Final = 25
_NAMED: Final = 10  # jobs that a confirmation lists

Tab = Literal["held", "pending"]

router = APIRouter(route_class=PageRoute)


@router.get("/review")
def review(
    screen: TheScreen,
    state: Tab | None = None,
    source: str = "",
    question: str = "",
    after: PageMark = 0,
) -> Response:
    queue, glance = screen.queue, screen.queue.glance()
    state = state or ("held" if glance.jobs[State.HELD] or question else "pending")
    waiting = queue.waiting(state=state, source=source or None, question=question or None)
    tabs = glance.jobs
    if source:
        tabs = {tab: len(queue.waiting(state=tab, source=source)) for tab in get_args(Tab)}
    earlier = [job for job in waiting if job <= after]
    shown = waiting[len(earlier) :][:PREVIEWS]
    kinds = queue.questions() if state == "held" else {}
    return screen.page(
        "review",
        shown,
        glance=glance,
        state=state,
        tabs=tabs,
        previews=queue.review(*shown, state=state) if shown else [],
        total=len(waiting),
        skipped=len(earlier),
        previous=[0, *earlier][-PREVIEWS - 1 :][0] if after else None,
        following=shown[-1] if len(earlier) + len(shown) < len(waiting) else None,
        kinds=kinds,
        examples=[] if source or question or after else _examples(screen, kinds),
        by_source=queue.waiting_by_source(),
    )


def _examples(screen: TheScreen, kinds: dict[str, int]) -> list[object]:
    return [first for kind in kinds for first in screen.queue.review(question=kind, limit=1)]


def _selection(
    screen: TheScreen,
    job: Annotated[list[Annotated[int, Field(ge=1, lt=10**18)]] | None, Query()] = None,
    state: Tab | None = None,
    source: str = "",
    question: str = "",
    through: PageMark = 0,
) -> list[int]:
    """Jobs by number, or all that fit. `through` leaves out what came after the person looked."""
    if state and not job:
        job = screen.queue.waiting(state=state, source=source or None, question=question or None)
    if not (chosen := [number for number in job or [] if not through or number <= through]):
        raise StateError(msg("No waiting job is selected, so nothing was changed."))
    return chosen


Selection = Annotated[list[int], Depends(_selection)]


@router.get("/release")
def confirm_release(screen: TheScreen, jobs: Selection, same: bool = False) -> Response:
    queue = screen.queue
    if not (held := sorted(set(jobs) & set(queue.waiting(state=State.HELD)))):
        raise StateError(msg("None of these jobs is held any longer."))
    asking = {job for kind in queue.questions() for job in queue.waiting(question=kind)}
    # Those with questions are named before others, so that a long list hides none of them.
    held.sort(key=lambda job: job not in asking)
    named = queue.review(*held[:_NAMED])
    return screen.page("release", jobs=held, named=named, asking=len(asking & {*held}), same=same)


@router.post("/release")
def release(screen: TheScreen, jobs: Selection, same: bool = False) -> Response:
    return screen.back("released", len(screen.queue.release(*jobs, same=same)))


@router.get("/cancel")
def confirm_cancel(screen: TheScreen, jobs: Selection) -> Response:
    """A rehearsal shows which jobs would go with these, and what each would leave written."""
    cancelled = screen.queue.cancel(*jobs, dry_run=True)
    # Those that leave something in RooQi come first, so that a long list hides none of them.
    cancelled.sort(key=lambda job: not (job.written or job.maybe_written))
    return screen.page("cancel", jobs=jobs, cancelled=cancelled, named=cancelled[:_NAMED])


@router.post("/cancel")
def cancel(screen: TheScreen, jobs: Selection) -> Response:
    cancelled = screen.queue.cancel(*jobs)
    is_partly_written = any(job.written or job.maybe_written for job in cancelled)
    return screen.back("cancelled-late" if is_partly_written else "cancelled", len(cancelled))
