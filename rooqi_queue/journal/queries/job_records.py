"""Jobs as people see them."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import asdict, fields
from sqlalchemy import Select, bindparam, func, select

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Outcome
from rooqi_queue.core.ids import NIL
from rooqi_queue.core.model import RetryState, resting_state
from rooqi_queue.core.protocol import WRITES, Envelope, to_json
from rooqi_queue.core.settling.blocks import explain
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries.chains import find_note
from rooqi_queue.journal.queries.filters import job_conditions, jobs_near, within
from rooqi_queue.journal.queries.operations import first_unsettled, operations_of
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


@Statement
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


_STATES = Statement(
    lambda: select(jobs.c.id, jobs.c.state).where(jobs.c.id.in_(each("ids"))).order_by(jobs.c.id)
)
_IN_STATE = Statement(lambda: select(jobs.c.id).where(jobs.c.state == bindparam("state")))
_RESULT = Statement(
    lambda: (
        select(batches.c.stdout, attempts.c.line)
        .join_from(operations, attempts)
        .join(batches)
        .where(operations.c.job_id == bindparam("job"), attempts.c.outcome == Outcome.READY)
        .order_by(attempts.c.batch_id.desc())
    )
)
_LAST_PDF_LIST = Statement(
    lambda: (
        select(func.max(jobs.c.id))
        .join_from(documents, jobs)
        .where(documents.c.uuid == NIL, jobs.c.state.concat("") == State.DONE)
    )
)
_TITLES = Statement(
    lambda: select(documents.c.id, title_of_document()).where(documents.c.id.in_(each("ids")))
)


def load_job(journal: Journal, number: int) -> JobRecord:
    record = load_jobs(journal, [number])[number]
    if record.kind.startswith("pdf_") and record.state == State.DONE:
        record.result = _result(journal, number)
    return record


def load_jobs(journal: Journal, numbers: Iterable[int]) -> dict[int, JobRecord]:
    rows = journal.rows(_records, ids=to_json(list(numbers)))
    return {row.id: _to_record(journal, row) for row in rows}


def _to_record(journal: Journal, row: Any) -> JobRecord:
    record = JobRecord(**asdict(row))
    record.created_at = moment(row.created_at)
    record.not_before = row.not_before and moment(row.not_before)
    if row.state in (State.BLOCKED, State.UNCERTAIN, State.CANCELLED):
        own = operations_of(journal, row.id)
        record.maybe_written = any(
            is_maybe_written(part.method, part.state, part.retry_state) for part in own
        )
        if row.state != State.CANCELLED:
            stuck = next(part for part in own if part.state == row.state)
            record.reason, record.remedy, record.remedies = explain(stuck)
            if (write := first_unsettled(journal, row.id)) and write.method in WRITES:
                record.unsettled_write = write.merged_as or write.uuid
    if row.kind == "annotation" or row.kind.startswith("pdf_"):
        record.title = _pdf_title(journal, row.document)
    return record


def is_maybe_written(method: str, state: str, retry_state: RetryState | None) -> bool:
    return method in WRITES and State.UNCERTAIN in (state, resting_state(retry_state))


def _pdf_title(journal: Journal, uuid: str) -> str | None:
    """As the latest `pdf list` gave it."""
    reply = _result(journal, journal.scalar(_LAST_PDF_LIST))
    title = envelopes.listed_documents([reply] if reply else []).get(uuid, {}).get("title")
    return title if isinstance(title, str) else None


def _result(journal: Journal, job: int | None) -> Envelope | None:
    row = journal.row(_RESULT, job=job)
    return envelope_at(printed_lines(row.stdout), row.line) if row else None


def states_of(journal: Journal, numbers: list[int]) -> dict[int, str]:
    """Oldest job first."""
    return dict(journal.run(_STATES, ids=to_json(numbers)))


def printed_lines(output: bytes | None) -> list[bytes]:
    return output.removesuffix(b"\n").split(b"\n") if output else []


def envelope_at(lines: list[bytes], number: int | None) -> Envelope | None:
    return envelopes.parse(lines[number]) if number is not None and number < len(lines) else None


def list_jobs(
    journal: Journal, where: Filter, before: int | None, limit: int | None
) -> list[JobRecord]:
    # Only the small query that chooses them is compiled for this call.
    is_near = within(jobs_near(journal, where), 0, before or 2**62)
    query = select(jobs.c.id).where(is_near, *job_conditions(journal, where))
    numbers = journal.column(query.order_by(jobs.c.id.desc()).limit(limit))
    return list(map(load_jobs(journal, numbers).__getitem__, numbers))


def jobs_in_state(journal: Journal, state: State) -> list[int]:
    return journal.column(_IN_STATE, state=state)


def titles(journal: Journal, document_ids: list[int]) -> dict[int, str | None]:
    return dict(journal.run(_TITLES, ids=to_json(document_ids)))


def note_title(journal: Journal, uuid: str) -> str | None:
    document = find_note(journal, uuid)
    return titles(journal, [document.id])[document.id] if document else None
