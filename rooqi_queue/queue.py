"""The public `Queue`. Its methods are in `api/`, by subject."""

from rooqi_queue.api.auditing import Auditing
from rooqi_queue.api.enqueueing import Enqueueing
from rooqi_queue.api.history import History
from rooqi_queue.api.sending import Sending
from rooqi_queue.api.steering import Steering
from rooqi_queue.api.syncing import Syncing
from rooqi_queue.api.working import Working


class Queue(Working, Auditing, History, Syncing, Sending, Steering, Enqueueing):
    """A journal of jobs for RooQi.

    with Queue("journal.db") as queue:
        queue.enqueue(Note(title="Reading notes", text="…", key="book-42"))
        report = queue.drain()
    """
