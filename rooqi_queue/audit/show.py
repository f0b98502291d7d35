"""All that the journal knows of one job, operation, request, document or batch."""

from datetime import datetime
from typing import Final

from rooqi_queue.audit import log
from rooqi_queue.audit.parts import in_landing_order, load_parts, parts_of_job
from rooqi_queue.audit.transcripts import load_transcript
from rooqi_queue.core.dialect.replies import Outcome
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.ids import request_place
from rooqi_queue.core.protocol import ANNOTATE, APPEND, CREATE
from rooqi_queue.journal.queries import parts
from rooqi_queue.journal.store import Journal
from rooqi_queue.queueing.records import load_job, load_jobs
from rooqi_queue.queueing.resolve_id import document_named, resolve_id
from rooqi_queue.results.history import (
    FORGOTTEN,
    BatchDetail,
    Detail,
    DocumentDetail,
    Excerpt,
    JobDetail,
    OperationDetail,
    Part,
    RequestDetail,
)

_SETTLING: Final = ("found", "resolved", "cancelled")


def _text(chosen: list[Part], *, with_lead_ins: bool = False) -> str:
    """A note's text, or a line for each annotation."""
    return "".join(
        (part.lead_in if with_lead_ins else "")
        + (FORGOTTEN if part.text is None else part.text)
        + ("\n" if part.method == ANNOTATE else "")
        for part in chosen
        if part.method in (APPEND, ANNOTATE)
    )


def _job(journal: Journal, number: int) -> JobDetail:
    own, timeline = parts_of_job(journal, number), log.timeline(journal, [number])
    record = load_job(journal, number)
    return JobDetail(record, _text(own), own, timeline, log.attempts_of(journal, timeline))


def _operation(journal: Journal, uuid: str) -> OperationDetail:
    own = load_parts(journal, journal.rows(parts.SENT_AS, uuid=uuid))  # alone, merged or replayed
    records = load_jobs(journal, {part.job for part in own})
    sent_as = {None, *(part.merged_as or part.operation_id for part in own)}
    timeline = [e for e in log.timeline(journal, [*records]) if e.operation_id in sent_as]
    once = list({part.operation_id: part for part in own}.values())
    text = _text(once, with_lead_ins=len(once) > 1)
    return OperationDetail(
        uuid, [*records.values()], text, own, timeline, log.attempts_of(journal, timeline)
    )


def _request(journal: Journal, uuid: str) -> RequestDetail:
    batch = load_transcript(journal, request_place(uuid)[0])
    return RequestDetail(uuid, [sent for sent in batch.attempts if sent.request_id == uuid])


def _batch(journal: Journal, number: int) -> BatchDetail:
    batch = load_transcript(journal, number)
    unsettled = [a for a in batch.attempts if a.job and a.outcome not in (None, Outcome.READY)]
    timeline = log.timeline(journal, [attempt.job for attempt in unsettled if attempt.job])
    for attempt in unsettled:
        own = [entry for entry in timeline if entry.job and entry.job.id == attempt.job]
        sent = [entry.request_id for entry in own].index(attempt.request_id)
        for entry in own[sent + 1 :]:
            is_repeat = (entry.operation_id, entry.outcome) == (attempt.operation_id, Outcome.READY)
            if is_repeat or entry.event in _SETTLING:
                batch.settled[str(attempt.request_id)] = entry
                if entry.event != "cancelled":  # `retry` may have brought it back
                    break
    return batch


def excerpt(journal: Journal, subject: int | str, start: int, most: int) -> Excerpt:
    """A page of a job's parts or, for a UUID, of a document's in the order that they landed."""
    if isinstance(subject, int):
        places = list(journal.rows(parts.OF_JOB, job=subject))
    else:
        uuid = document_named(journal, subject)
        places = in_landing_order(journal, journal.column(parts.JOBS_OF_DOCUMENT, uuid=uuid))
    positions = [place.position for place in places]
    at = positions.index(start) if start in positions else 0
    has_more = at + most < len(positions)
    return Excerpt(
        load_parts(journal, places[at : at + most]),
        positions[max(at - most, 0)] if at else None,
        positions[at + most] if has_more else None,
        positions[max(len(positions) - most, at + most)] if has_more else None,
    )


def show_document(journal: Journal, uuid: str, at: datetime | None) -> DocumentDetail:
    def by_then(time: datetime | None) -> bool:
        return time is not None and (at is None or time.timestamp() <= at.timestamp())

    every = load_jobs(journal, journal.column(parts.JOBS_OF_DOCUMENT, uuid=uuid))
    records = {number: job for number, job in every.items() if by_then(job.created_at)}
    written: list[Part] = []
    unwritten: list[Part] = []
    for part in load_parts(journal, in_landing_order(journal, [*records])):
        (written if by_then(part.written_at) else unwritten).append(part)
    titles = [part.text for part in [*unwritten, *written] if part.method == CREATE]
    title = (titles[-1] or FORGOTTEN) if titles else None
    text = _text(written, with_lead_ins=True)
    return DocumentDetail(uuid, title, at, text, written, unwritten, [*records.values()])


def show(journal: Journal, reference: int | str, at: datetime | None) -> Detail:
    kind, found = resolve_id(journal, reference)
    if kind == "job" and at:
        kind, found = "document", load_job(journal, found).document
    if kind == "document":
        return show_document(journal, found, at)
    if at:
        raise InputError(f"Only a document can be shown as of a time, and that is {kind} {found}.")
    if kind == "job":
        return _job(journal, found)
    if kind == "operation":
        return _operation(journal, found)
    return _request(journal, found) if kind == "request" else _batch(journal, found)
