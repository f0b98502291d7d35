"""The history over HTTP. Nothing here opens a window."""

from rooqi_queue.audit.verify import Verification
from rooqi_queue.web.routing import Api
from rooqi_queue.web.service import TheQueue

api = Api()


@api.route("GET", "/v1/verify")
def verify(queue: TheQueue, head: str | None = None) -> Verification:
    """Check the journal against its history. `head` is one that an earlier check gave."""
    return queue.verify(head)
