"""The rows from which queueing/records.py makes a JobRecord."""

from datetime import UTC, datetime
from typing import Any

from msgspec.structs import fields
from sqlalchemy import Select, bindparam, func, select

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Outcome
from rooqi_queue.core.ids import NIL
from rooqi_queue.core.protocol import Envelope, to_json
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries.chains import find_note
from rooqi_queue.journal.queries.filters import job_conditions, jobs_near, within
from rooqi_queue.journal.schema import attempts, batches, documents, jobs, operations, texts
from rooqi_queue.journal.statements import Statement, each
from rooqi_queue.journal.store import Journal
from rooqi_queue.results.filters import Filter
from rooqi_queue.results.jobs import JobRecord


def moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)


def title_of_document() -> Any:
    """A column for any query that has `documents` in it."""
    create, title = operations.alias(), texts.alias()
    return (
        select(title.c.body)
        .where(create.c.id == documents.c.create_id, title.c.id == create.c.text_id)
        .label("title")
    )


def place_of_job() -> Any:
    """A column for any query that has `jobs` in it."""
    place = texts.alias()
    return select(place.c.body).where(place.c.id == jobs.c.place_id).label("place")


def _records() -> Select[Any]:
    """The fields of a JobRecord that have no default."""
    own = operations.alias()
    count = select(func.count()).where(own.c.job_id == jobs.c.id)
    stored = [jobs.c[field.name] for field in fields(JobRecord) if field.name in jobs.c]
    return (
        select(*stored, documents.c.uuid.label("document"), title_of_document(), place_of_job())
        .add_columns(count.where(own.c.state != State.REPLACED).label("requests"))
        .add_columns(count.where(own.c.state == State.DONE).label("requests_done"))
        .join_from(jobs, documents)
        .where(jobs.c.id.in_(each("ids")))
    )


RECORDS = Statement(_records)
_STATES = Statement(
    lambda: select(jobs.c.id, jobs.c.state).where(jobs.c.id.in_(each("ids"))).order_by(jobs.c.id)
)
_IN_STATE = Statement(lambda: select(jobs.c.id).where(jobs.c.state == bindparam("state")))
RESULT = Statement(
    lambda: (
        select(batches.c.stdout, attempts.c.line)
        .join_from(operations, attempts)
        .join(batches)
        .where(operations.c.job_id == bindparam("job"), attempts.c.outcome == Outcome.READY)
        .order_by(attempts.c.batch_id.desc())
    )
)
LAST_PDF_LIST = Statement(
    lambda: (
        select(func.max(jobs.c.id))
        .join_from(documents, jobs)
        .where(documents.c.uuid == NIL, jobs.c.state.concat("") == State.DONE)
    )
)
_TITLES = Statement(
    lambda: select(documents.c.id, title_of_document()).where(documents.c.id.in_(each("ids")))
)


def states_of(journal: Journal, numbers: list[int]) -> dict[int, str]:
    """Oldest job first."""
    return dict(journal.run(_STATES, ids=to_json(numbers)))


def printed_lines(output: bytes | None) -> list[bytes]:
    return output.removesuffix(b"\n").split(b"\n") if output else []


def envelope_at(lines: list[bytes], number: int | None) -> Envelope | None:
    return envelopes.parse(lines[number]) if number is not None and number < len(lines) else None


def newest_jobs(
    journal: Journal, where: Filter, before: int | None, limit: int | None
) -> list[int]:
    # Only the small query that chooses them is compiled for this call.
    is_near = within(jobs_near(journal, where), 0, before or 2**62)
    query = select(jobs.c.id).where(is_near, *job_conditions(journal, where))
    return journal.column(query.order_by(jobs.c.id.desc()).limit(limit))


def jobs_in_state(journal: Journal, state: State) -> list[int]:
    return journal.column(_IN_STATE, state=state)


def titles(journal: Journal, document_ids: list[int]) -> dict[int, str | None]:
    return dict(journal.run(_TITLES, ids=to_json(document_ids)))


def note_title(journal: Journal, uuid: str) -> str | None:
    document = find_note(journal, uuid)
    return titles(journal, [document.id])[document.id] if document else None
