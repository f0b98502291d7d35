"""The statements of `forget`. `:jobs`, `:ids` and `:uuids` are JSON arrays."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Final

from sqlalchemy import Select, bindparam, func, null, select, update
from sqlalchemy.dialects.sqlite import insert

from rooqi_queue.core.protocol import CREATE, to_json
from rooqi_queue.journal.queries.job_records import place_of_job, title_of_document
from rooqi_queue.journal.queries.search_index import drop_index
from rooqi_queue.journal.schema import (
    attempts,
    batches,
    documents,
    events,
    forgotten_documents,
    jobs,
    operations,
    questions,
    texts,
)
from rooqi_queue.journal.statements import Statement, each, updating
from rooqi_queue.journal.store import Journal

_TEXTS_PER_EVENT: Final = 5000


def _jobs(*more: Any) -> Select[Any]:
    columns = (jobs.c.id, documents.c.uuid, documents.c.remaining)
    return select(*columns, *more).join_from(documents, jobs)


def _operations(*columns: Any) -> Select[Any]:
    """The jobs' own operations, and the replays of them."""
    positions = select(operations.c.position).where(operations.c.job_id.in_(each("jobs")))
    owners = select(jobs.c.document_id).where(jobs.c.id.in_(each("jobs"))).correlate(None)
    siblings = select(jobs.c.id).where(jobs.c.document_id.in_(owners)).correlate(None)
    return select(*columns).where(
        operations.c.job_id.in_(siblings), operations.c.position.in_(positions.correlate(None))
    )


JOBS_OF_DOCUMENTS = Statement(lambda: _jobs().where(documents.c.uuid.in_(each("uuids"))))
JOBS_ENDED_BEFORE = Statement(
    lambda: (
        _jobs(func.max(operations.c.method == CREATE).label("creates"))
        .join(operations, operations.c.job_id == jobs.c.id)
        .where(operations.c.replay_of.is_(None))
        .group_by(jobs.c.id)
        .having(func.max(func.coalesce(operations.c.done_at, jobs.c.created_at)) < bindparam("at"))
    )
)
LABELS = Statement(
    lambda: _jobs(*jobs.c["key", "source"], title_of_document(), place_of_job()).where(
        jobs.c.id.in_(each("jobs"))
    )
)
OPERATIONS = Statement(lambda: _operations(operations.c.id))
TEXTS = Statement(
    lambda: (
        select(texts.c.id)
        .where(texts.c.body.is_not(None))
        .where(
            texts.c.id.in_(
                _operations(operations.c.text_id).union(
                    select(jobs.c.place_id).where(jobs.c.id.in_(each("jobs")))
                )
            )
        )
        .order_by(texts.c.id)
    )
)
QUESTIONED_ABOUT = Statement(
    lambda: select(questions.c.job_id).where(
        func.json_extract(questions.c.question, "$.note").in_(each("uuids"))
    )
)
SENT_IN = Statement(
    lambda: select(attempts.c.batch_id).where(attempts.c.operation_id.in_(each("ids"))).distinct()
)
LOOK_UPS = Statement(
    lambda: select(*batches.c["id", "command", "document", "started_at"]).where(
        batches.c.command != "run"
    )
)
ATTEMPTS = Statement(
    lambda: (
        select(attempts.c.operation_id, attempts.c.line, operations.c.method)
        .join_from(attempts, operations)
        .where(attempts.c.batch_id == bindparam("batch"))
    )
)
DROP_CODES = Statement(
    lambda: (
        update(operations)
        .where(operations.c.id.in_(each("ids")), operations.c.retry_state.is_not(None))
        .values(retry_state=func.json_remove(operations.c.retry_state, "$.code"))
    )
)

_SET_OUTPUT = updating(batches, "stdout", "stderr")
_SET_LABELS = updating(jobs, "key", "source")
_ERASE = Statement(lambda: update(texts).where(texts.c.id.in_(each("ids"))).values(body=null()))
_FORGOTTEN = Statement(
    lambda: select(forgotten_documents).where(forgotten_documents.c.uuid.in_(each("uuids")))
)


@Statement
def _remember() -> Any:
    new = insert(forgotten_documents)
    with_title = func.max(new.excluded.with_title, forgotten_documents.c.with_title)
    return new.on_conflict_do_update(set_={"with_title": with_title})


@Statement
def _attested_jobs() -> Select[Any]:
    ends = {"first": 0, "last": 1, "digest": 2}
    columns = [
        func.json_extract(events.c.data, f"$.rows.jobs[{n}]").label(e) for e, n in ends.items()
    ]
    return select(*columns).where(columns[0].is_not(None)).order_by(events.c.id)


def forgotten_among(journal: Journal, uuids: Iterable[str]) -> dict[str, bool]:
    """Those documents of which anything was forgotten, and whether their title was."""
    return dict(journal.run(_FORGOTTEN, uuids=to_json(list(uuids))))


def remember_forgotten(journal: Journal, uuids: set[str], with_title: set[str]) -> None:
    journal.run_many(_remember, ({"uuid": u, "with_title": u in with_title} for u in uuids))


def erase_texts(journal: Journal, numbers: list[int]) -> None:
    for start in range(0, len(numbers), _TEXTS_PER_EVENT):
        some = numbers[start : start + _TEXTS_PER_EVENT]
        journal.run(_ERASE, ids=to_json(some))
        journal.record("forgotten", erased_texts=some)
    if numbers:
        # Zeroing the index's pages would hold them all in memory, and `purge` drops them anyway.
        with _pragma(journal, "secure_delete", "FAST"):
            drop_index(journal)


def set_output(journal: Journal, batch: int, stdout: bytes, stderr: bytes) -> None:
    journal.run(_SET_OUTPUT, row=batch, new_stdout=stdout, new_stderr=stderr)
    output = journal.evidence("output", batch, batch)
    journal.record("redacted", attests={"output": output}, batch=batch)


def set_labels(journal: Journal, labels: dict[int, tuple[str | None, str | None]]) -> None:
    """Give jobs another key and source. Rows that had been altered are not attested afresh."""
    for row in {row.first: row for row in journal.rows(_attested_jobs)}.values() if labels else ():
        if own := [job for job in range(row.first, row.last + 1) if job in labels]:
            was_true = journal.rows_digest("jobs", row.first, row.last) == row.digest
            for job in own:
                key, source = labels[job]
                journal.run(_SET_LABELS, row=job, new_key=key, new_source=source)
            if was_true:
                relabelled = journal.evidence("jobs", row.first, row.last)
                journal.record("redacted", attests={"jobs": relabelled})


@contextmanager
def _pragma(journal: Journal, name: str, value: str) -> Iterator[None]:
    (usual,) = journal.connection.execute(f"PRAGMA {name}").fetchone()
    journal.connection.execute(f"PRAGMA {name}={value}")
    try:
        yield
    finally:
        journal.connection.execute(f"PRAGMA {name}={usual}")


def purge(journal: Journal) -> bool:
    """Rewrite the file and empty its WAL, so that no old page survives. A reader prevents it."""
    with journal.exclusive() as connection:
        with _pragma(journal, "temp_store", "FILE"):  # or the whole journal is copied to memory
            connection.execute("VACUUM")
        is_held, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_held
