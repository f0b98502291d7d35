"""The buttons. A GET only asks for confirmation; a POST acts, and leads back to a page."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from rooqi_queue.core.errors import OutOfOrderError, StateError
from rooqi_queue.core.messages import msg
from rooqi_queue.core.states import State
from rooqi_queue.results.history import OperationDetail
from rooqi_queue.web.dashboard.rendering import Number, PageRoute, TheScreen

MissingNoteRemedy = Literal["recreate", "stop_syncing"]

router = APIRouter(route_class=PageRoute)


@router.post("/drain")
def drain(screen: TheScreen) -> Response:
    if not screen.service.is_healthy:
        raise StateError(msg("The worker has died. See the log, and start `serve` again."))
    status = screen.queue.status()
    if status.paused:
        return screen.back("paused")
    if status.open_batch:
        return screen.back("open")
    if not status.requests:
        return screen.back("held" if status.jobs[State.HELD] else "idle")
    screen.queue.check_bridge()
    screen.service.drain_now()
    return screen.back("draining")


@router.post("/pause")
def pause(screen: TheScreen) -> Response:
    screen.queue.pause()
    return screen.back("paused")


@router.post("/resume")
def resume(screen: TheScreen) -> Response:
    screen.queue.resume()
    return screen.back("resumed")


@router.post("/scan")
def scan(screen: TheScreen, source: str) -> Response:
    return screen.back("scanned", screen.queue.scan_now(source).jobs)


@router.post("/list")
def list_documents(screen: TheScreen) -> Response:
    """The journal keeps the reply, and pages take titles from it."""
    return screen.back("listed", len(screen.queue.list_documents().documents))


@router.post("/retry")
def retry_all(screen: TheScreen) -> Response:
    return screen.back("retried", len(screen.queue.retry()))


@router.get("/jobs/{number}/retry")
def confirm_late_retry(screen: TheScreen, number: Number) -> Response:
    job = screen.queue.job(number)
    if job.state != State.CANCELLED:
        raise StateError(msg("Job {job} is no longer cancelled.", job=number))
    return screen.page("retry", job=job, excerpt=screen.queue.excerpt(number))


@router.post("/jobs/{number}/retry")
def retry(screen: TheScreen, number: Number, out_of_order: bool = False) -> Response:
    try:
        return screen.back("retried", len(screen.queue.retry(number, out_of_order=out_of_order)))
    except OutOfOrderError:
        return RedirectResponse(f"/jobs/{number}/retry", 303)


@router.get("/jobs/{number}/resolve")
def confirm_resolve(screen: TheScreen, number: Number) -> Response:
    job = screen.queue.job(number)
    if job.unsettled_write is None:
        raise StateError(msg("Job {job} has no blocked or uncertain write to resolve.", job=number))
    write = screen.queue.show(f"operation:{job.unsettled_write}")
    assert isinstance(write, OperationDetail)
    return screen.page("resolve", job=job, write=write)


@router.post("/jobs/{number}/resolve")
def resolve(screen: TheScreen, number: Number, seen: str, present: bool) -> Response:
    screen.queue.resolve(number, present=present, seen=seen)
    return screen.back("present" if present else "absent", to=f"/jobs/{number}")


@router.get("/jobs/{number}/{remedy}")
def confirm_remedy(screen: TheScreen, number: Number, remedy: MissingNoteRemedy) -> Response:
    job = screen.queue.job(number)
    if remedy not in job.remedies:
        raise StateError(msg("Job {job} no longer waits for that.", job=number))
    return screen.page("missing", job=job, remedy=remedy)


@router.post("/jobs/{number}/{remedy}")
def apply_remedy(screen: TheScreen, number: Number, remedy: MissingNoteRemedy) -> Response:
    (screen.queue.recreate if remedy == "recreate" else screen.queue.stop_syncing)(number)
    return screen.back(remedy)
