"""The dashboard. Every route of `router` is behind the sign-in check."""

from fastapi import APIRouter

from rooqi_queue.web.dashboard import actions, details, overview, rendering

router = APIRouter()
for module in (overview, details, actions, rendering):
    router.include_router(module.router)
