"""What waiting jobs have yet to write."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from msgspec.structs import asdict
from sqlalchemy import bindparam, func, select

from rooqi_queue.core.protocol import to_json
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries.job_records import place_of_job, title_of_document
from rooqi_queue.journal.schema import documents, jobs, operations, questions, texts, waits
from rooqi_queue.journal.statements import Statement, each
from rooqi_queue.journal.store import Journal


class Unwritten(NamedTuple):
    """One waiting operation, with its job's fields."""

    job: int
    state: str
    document: str
    title: str | None
    source: str | None
    place: str | None
    question: str | None
    method: str
    body: str


@Statement
def _unwritten() -> Any:
    return (
        select(jobs.c.id.label("job"), jobs.c.state, documents.c.uuid.label("document"))
        .add_columns(title_of_document(), jobs.c.source, place_of_job())
        .add_columns(questions.c.question, operations.c.method, texts.c.body)
        .join_from(jobs, documents)
        .join(operations, operations.c.job_id == jobs.c.id)
        .join(texts, texts.c.id == operations.c.text_id)
        .outerjoin(questions, questions.c.job_id == jobs.c.id)
        .where(jobs.c.id.in_(each("jobs")), waits())
        .order_by(jobs.c.id, operations.c.position)
    )


def _open_questions(*columns: Any) -> Any:
    return select(*columns).join_from(questions, jobs).where(jobs.c.state.concat("") == State.HELD)


_COUNTS = Statement(
    lambda: _open_questions(questions.c.kind, func.count()).group_by(questions.c.kind)
)
_ASKING = Statement(
    lambda: _open_questions(questions.c.job_id).where(questions.c.kind == bindparam("kind"))
)


@Statement
def _bare_creates() -> Any:
    other = operations.alias()
    more = select(other).where(other.c.job_id == operations.c.job_id, other.c.id != operations.c.id)
    return (
        select(operations.c.job_id)
        .join_from(jobs, documents)
        .join(operations, operations.c.id == documents.c.create_id)
        .where(jobs.c.id.in_(each("jobs")), operations.c.state == State.HELD, ~more.exists())
    )


def unwritten(journal: Journal, numbers: list[int]) -> Iterator[list[Unwritten]]:
    """Each job's waiting operations, oldest job first."""
    rows = (Unwritten(**asdict(row)) for row in journal.rows(_unwritten, jobs=to_json(numbers)))
    return (list(own) for _, own in groupby(rows, key=lambda row: row.job))


def question_counts(journal: Journal) -> dict[str, int]:
    return dict(journal.run(_COUNTS))


def jobs_asking(journal: Journal, kind: str) -> list[int]:
    return journal.column(_ASKING, kind=kind)


def held_empty_notes(journal: Journal, numbers: list[int]) -> list[int]:
    """Held jobs that create these jobs' notes and write nothing, as `append --create` makes."""
    return journal.column(_bare_creates, jobs=to_json(numbers))
