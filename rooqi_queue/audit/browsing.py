"""The journal a screenful at a time. Each function reads one view of it."""

from collections import defaultdict
from typing import Final

from rooqi_queue.audit import log
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Outcome
from rooqi_queue.core.errors import AmbiguousError, NotFoundError
from rooqi_queue.core.ids import request_place
from rooqi_queue.core.protocol import WRITES
from rooqi_queue.core.states import WAITING
from rooqi_queue.journal.queries import browsing, waiting
from rooqi_queue.journal.queries.job_records import moment
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import find_open_batch
from rooqi_queue.queueing.resolve_id import find_job, resolve_id
from rooqi_queue.results.browsing import Found, Glance, OpenBatch, Trail
from rooqi_queue.results.history import LogEntry

ENTRIES_IN_A_PAGE: Final = 15
_APPENDS_IN_AN_END: Final = 8
_LISTINGS_READ: Final = 3  # a listing has only the documents that were picked in its window


def glance(journal: Journal) -> Glance:
    with journal.reading():
        summary = None
        if batch := find_open_batch(journal):
            leads = {request.document.id: request.lead.job_id for request in batch.requests}
            summary = OpenBatch(
                batch.id, batch.command, len(batch.requests), [*batch.job_ids], [*leads.values()]
            )
        return Glance(
            waiting.job_counts(journal),
            summary,
            paused=bool(journal.setting("paused")),
            bridge=journal.setting("bridge"),
            revision=journal.head().event,
            next_due=moment(due) if (due := waiting.next_due(journal)) else None,
        )


def waiting_by_source(journal: Journal) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    with journal.reading():
        for state in WAITING:
            for row in journal.rows(browsing.WAITING_BY_SOURCE, state=state):
                counts[row.source][state.value] = row.jobs
    return dict(counts)


def trail(journal: Journal, job: int | str, page: int | None) -> Trail:
    """Pages are counted off from the end, so that the last is full."""
    with journal.reading():
        timeline = log.timeline(journal, [find_job(journal, job)])
        pages = -(-len(timeline) // ENTRIES_IN_A_PAGE)
        page = min(page or pages, pages)
        end = len(timeline) - (pages - page) * ENTRIES_IN_A_PAGE
        entries = timeline[max(end - ENTRIES_IN_A_PAGE, 0) : end]
        attempts = {str(sent.request_id): sent for sent in log.attempts_of(journal, entries)}
    return Trail(entries, attempts, page, pages, _first_batch_of_a_repeat(timeline))


def _first_batch_of_a_repeat(timeline: list[LogEntry]) -> int | None:
    first: dict[str | None, int | None] = {}
    for entry in timeline:
        is_sent = entry.method in WRITES and entry.outcome != Outcome.NOT_RUN
        if is_sent and first.setdefault(entry.operation_id, entry.batch) != entry.batch:
            return first[entry.operation_id]
    return None


def find(journal: Journal, name: str) -> list[Found]:
    with journal.reading():
        try:
            kind, found = resolve_id(journal, name)
        except AmbiguousError as error:
            matches = (match for other in error.candidates for match in find(journal, other))
            return list(dict.fromkeys(matches))
        except NotFoundError:
            return []
        if kind == "request":
            return [Found("batch", request_place(found)[0])]
        if kind == "operation":
            return [Found("job", find_job(journal, f"operation:{found}"))]
    return [Found(kind, found)]


def note_end(journal: Journal, document: str, before: int | None) -> str:
    with journal.reading():
        wanted = {"document": document, "before": before or 2**62, "most": _APPENDS_IN_AN_END}
        appends = list(journal.rows(browsing.APPENDS_BACKWARDS, **wanted))
    return "".join((row.prefix or "") + (row.body or "") for row in reversed(appends))


def listed_titles(journal: Journal) -> dict[str, str]:
    """They are read from the stored replies each time, so `forget` has nothing more to erase."""
    with journal.reading():
        outputs = journal.column(browsing.LAST_LISTINGS, most=_LISTINGS_READ)
    listings = [envelopes.parse_all(output or b"") for output in outputs]
    return {
        uuid: title
        for replies in reversed(listings)
        for uuid, entry in envelopes.listed_documents(replies).items()
        if isinstance(title := entry.get("title") or entry.get("name"), str)
    }
