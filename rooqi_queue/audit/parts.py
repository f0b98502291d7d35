"""The text of a job or a document, part by part, with when and where each was written."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any

from rooqi_queue.core.dialect.replies import Outcome
from rooqi_queue.core.protocol import Ending, to_json
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries import parts
from rooqi_queue.journal.queries.chains import decode_retry_state
from rooqi_queue.journal.queries.job_records import moment
from rooqi_queue.journal.store import Journal
from rooqi_queue.queueing.records import is_maybe_written
from rooqi_queue.results.history import Part


def parts_of_job(journal: Journal, job: int) -> list[Part]:
    return load_parts(journal, journal.rows(parts.OF_JOB, job=job))


def load_parts(journal: Journal, places: Iterable[Any]) -> list[Part]:
    """`places` are rows that have an operation's `id`."""
    numbers = [place.id for place in places]
    rows = {row.id: row for row in journal.rows(parts.WITH_TEXTS, ids=to_json(numbers))}
    sent = _writing_attempts(journal, numbers)
    return [_to_part(rows[number], sent.get(number, [])) for number in numbers]


def in_landing_order(journal: Journal, jobs: list[int]) -> list[Any]:
    """The `id` and `position` of each write of one document's jobs, leaving out replays.

    That is the order of queueing, but for a job that was cancelled and later brought back.
    """
    places = list(journal.rows(parts.FIRST_WRITES, jobs=to_json(jobs)))
    if not journal.row(parts.CANCELS, jobs=to_json(jobs)):
        return places
    sent, landed, latest = _writing_attempts(journal, [place.id for place in places]), {}, 0
    for place in places:
        landed[place.id] = sent[place.id][0].batch_id if place.id in sent else latest
        latest = max(latest, landed[place.id])
    return sorted(places, key=lambda place: landed[place.id])


def _writing_attempts(journal: Journal, numbers: list[int]) -> dict[int, list[Any]]:
    """For each operation, the attempts of which any one may be the one that wrote it."""
    found = {}
    rows = journal.rows(parts.MAY_HAVE_RUN, ids=to_json(numbers))
    for number, group in groupby(rows, attrgetter("operation_id")):
        *earlier, last = group
        if last.outcome == Outcome.READY:  # with another version, it would have been a second write
            earlier = [attempt for attempt in earlier if attempt.version == last.version]
        found[number] = [*earlier, last]
    return found


def _to_part(row: Any, sent: list[Any]) -> Part:
    retry_state = row.retry_state and decode_retry_state(row.retry_state)
    part = Part(
        job=row.job_id,
        operation_id=row.uuid,
        merged_as=row.merged_as,
        method=row.method,
        state=row.state,
        text=row.body,
        lead_in=row.prefix,
        size=row.size,
        written_at=row.done_at and moment(row.done_at),
        position=row.position,
        batches=[attempt.batch_id for attempt in sent],
        maybe_written=is_maybe_written(row.method, row.state, retry_state),
    )
    if row.state == State.DONE:
        # A process that was killed or lost may have written at any time until the proof.
        has_exited = bool(sent) and sent[-1].ending == Ending.EXITED
        if has_exited:
            part.written_at = moment(sent[-1].finished_at)
        part.proved_later = not (has_exited and len(sent) == 1)
        if sent and part.proved_later:
            part.written_after = moment(sent[0].started_at)
    return part
