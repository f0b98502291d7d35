"""Jobs as people see them: with why each is stuck, and what its PDF request answered."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.model import RetryState, resting_state
from rooqi_queue.core.protocol import WRITES, Envelope, to_json
from rooqi_queue.core.settling.blocks import explain
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries import job_records
from rooqi_queue.journal.queries.job_records import envelope_at, moment, printed_lines
from rooqi_queue.journal.queries.operations import first_unsettled, operations_of
from rooqi_queue.journal.store import Journal
from rooqi_queue.results.filters import Filter
from rooqi_queue.results.jobs import JobRecord


def list_jobs(
    journal: Journal, where: Filter, before: int | None, limit: int | None
) -> list[JobRecord]:
    numbers = job_records.newest_jobs(journal, where, before, limit)
    return list(map(load_jobs(journal, numbers).__getitem__, numbers))


def load_job(journal: Journal, number: int) -> JobRecord:
    record = load_jobs(journal, [number])[number]
    if record.kind.startswith("pdf_") and record.state == State.DONE:
        record.result = _result(journal, number)
    return record


def load_jobs(journal: Journal, numbers: Iterable[int]) -> dict[int, JobRecord]:
    rows = journal.rows(job_records.RECORDS, ids=to_json(list(numbers)))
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
    reply = _result(journal, journal.scalar(job_records.LAST_PDF_LIST))
    title = envelopes.listed_documents([reply] if reply else []).get(uuid, {}).get("title")
    return title if isinstance(title, str) else None


def _result(journal: Journal, job: int | None) -> Envelope | None:
    row = journal.row(job_records.RESULT, job=job)
    return envelope_at(printed_lines(row.stdout), row.line) if row else None
