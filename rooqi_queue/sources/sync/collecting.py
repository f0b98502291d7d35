"""Finding the running note that a source collects its items in."""

from itertools import count

from rooqi_queue.core.errors import InputError
from rooqi_queue.core.messages import msg
from rooqi_queue.core.states import State
from rooqi_queue.journal.store import Journal
from rooqi_queue.queueing.resolve_id import job_with_key, note_named


def attached_note(journal: Journal, name: str) -> str | None:
    """The note that a person has given this key, or whose UUID this is."""
    if (job := job_with_key(journal, name)) and job.state == State.CANCELLED:
        raise InputError(
            msg(
                "The note to collect in is job {job}, which was cancelled. "
                "`rooqi-queue retry {job}` brings it back.",
                job=job.id,
            )
        )
    return note_named(journal, name)


def running_key(journal: Journal, title_digest: bytes) -> str:
    """The key of our own note with that title. Another takes the place of a cancelled one."""
    keys = (f"collected {title_digest.hex()} {generation}" for generation in count())
    return next(
        key
        for key in keys
        if not (job := job_with_key(journal, key)) or job.state != State.CANCELLED
    )
