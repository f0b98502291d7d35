"""The dashboard. Every route of `router` is behind the sign-in check."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from rooqi_queue.web.service import TheQueue

router = APIRouter()


@router.get("/")
def overview(queue: TheQueue) -> HTMLResponse:
    counts = "".join(f"<li>{count} {state}" for state, count in queue.status().jobs.items())
    return HTMLResponse(f"<!doctype html><title>rooqi-queue</title><ul>{counts}</ul>")
