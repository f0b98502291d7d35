"""An FTS5 index of the tokens that audit/search_tokens.py makes of each job's words.

It only narrows a search, and may be behind or absent. It is made on first use. It stores no
text, but would give forgotten text away. A row holds a job, or a stretch of a long one, under
the number of its last operation.
"""

import zlib
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import groupby
from typing import Any, Final

from sqlalchemy import Select, bindparam, column, func, insert, select, table, text

from rooqi_queue.journal.queries.filters import job_conditions, jobs_near, within
from rooqi_queue.journal.queries.job_records import place_of_job
from rooqi_queue.journal.queries.source_jobs import under_earlier_labels
from rooqi_queue.journal.schema import documents, jobs, operations, texts
from rooqi_queue.journal.statements import Statement
from rooqi_queue.journal.store import Journal
from rooqi_queue.results.filters import Filter

# Fields of a Filter that never change for a job, so that its rows can have tokens for them.
LABELS: Final = ("document", "source", "provider", "model", "prompt_version")
PARTIAL: Final = "x"  # the token of a row that holds only some of its job
_FEW_JOBS: Final = 200  # so few are quicker read than looked up

_CREATE: Final = (
    "CREATE VIRTUAL TABLE search_index USING fts5"
    "(tokens, content='', columnsize=0, tokenize=ascii)",
    # Merging segments is much of the cost of indexing, so there are few, and it is put off.
    "INSERT INTO search_index(search_index, rank) "
    "VALUES ('hashsize', 33554432), ('automerge', 32), ('crisismerge', 64)",
    "CREATE TABLE search_progress AS SELECT 0 AS operation",
)
_index = table("search_index", column("rowid"), column("tokens"), column("search_index"))

_EXISTS = Statement(lambda: text("SELECT 1 FROM sqlite_master WHERE name = 'search_progress'"))
_PROGRESS = Statement(lambda: text("SELECT operation FROM search_progress"))
_ADVANCE = Statement(lambda: text("UPDATE search_progress SET operation = :operation"))
_ADD = Statement(lambda: insert(_index).values(rowid=bindparam("row"), tokens=bindparam("words")))


def _own_texts() -> Select[Any]:
    """Each text once, with the job that brought it: not again for a replay or a new ID."""
    return (
        select(*operations.c["id", "job_id", "method"], texts.c.body, place_of_job())
        .join_from(operations, texts, texts.c.id == operations.c.text_id)
        .join(jobs, jobs.c.id == operations.c.job_id)
        .where(operations.c.position == operations.c.id, operations.c.replay_of.is_(None))
        .where(texts.c.body.is_not(None))
        .order_by(operations.c.id)
    )


TEXTS_OF_JOB = Statement(lambda: _own_texts().where(operations.c.job_id == bindparam("job")))
TEXTS_FROM = Statement(
    lambda: (
        _own_texts()
        .add_columns(documents.c.uuid.label("document"), *jobs.c[LABELS[1:]])
        .join(documents, documents.c.id == jobs.c.document_id)
        .where(operations.c.id >= bindparam("operation"))
    )
)
_FIRST_UNINDEXED = Statement(
    lambda: (
        select(operations.c.job_id)
        .where(operations.c.id > bindparam("operation"), operations.c.position == operations.c.id)
        .order_by(operations.c.id)
        .limit(1)
    )
)
_LAST_JOB = Statement(lambda: select(func.max(jobs.c.id)))
_FIRST_OPERATION = Statement(
    lambda: (
        select(operations.c.id)
        .where(operations.c.job_id >= bindparam("job"))
        .order_by(operations.c.job_id, operations.c.id)
    )
)


def label(name: str, value: str | None) -> str:
    """The token for a title, or for one of LABELS."""
    return f"y{zlib.crc32(f'{name} {value}'.encode(errors='replace')):08x}"


def rows_matching(query: Any) -> Select[Any]:
    return select(_index.c.rowid).where(_index.c.search_index.match(query))


def indexed_through(journal: Journal) -> int:
    """The last operation in the index."""
    return int((journal.scalar(_EXISTS) and journal.scalar(_PROGRESS)) or 0)


def unindexed(journal: Journal) -> range:
    """The jobs of which the index lacks some or all."""
    with journal.reading():
        end = (journal.scalar(_LAST_JOB) or 0) + 1
        first = journal.scalar(_FIRST_UNINDEXED, operation=indexed_through(journal))
    return range(first or end, end)


def add(journal: Journal, tokens: dict[int, str], through: int) -> None:
    """`tokens` are by the number of an operation."""
    if not journal.scalar(_EXISTS):
        for statement in _CREATE:
            journal.connection.execute(statement)
    journal.run_many(_ADD, ({"row": row, "words": words} for row, words in tokens.items()))
    journal.run(_ADVANCE, operation=through)


def drop_index(journal: Journal) -> None:
    """Erase the index, in the caller's transaction if there is one. It is built again on use."""
    with journal.writing():
        for name in ("search_index", "search_progress"):
            journal.connection.execute(f"DROP TABLE IF EXISTS {name}")


class Lookup:
    """The jobs that fit a filter, within one transaction.

    The index is asked about those from `start` to before `stop`. Jobs that it lacks are all
    candidates, and so are the oldest few, which may lie far from the rest of those that fit.
    """

    def __init__(self, journal: Journal, where: Filter) -> None:
        self.journal = journal
        self.fitting = select(jobs.c.id).where(*job_conditions(journal, where))
        self.near = jobs_near(journal, where)
        labels = {name: value for name in LABELS if (value := getattr(where, name)) is not None}
        if where.source and under_earlier_labels(journal, where.source) is not None:
            del labels["source"]
        self.labels = [label(name, value) for name, value in labels.items()]
        self.first_unindexed = unindexed(journal).start
        self.start, self.stop = 1, self.first_unindexed
        rough = job_conditions(journal, Filter(state=where.state, source=where.source))
        if rough or where.since or where.until:
            chosen = select(jobs.c.id).where(within(self.near, 1, self.stop), *rough).limit(1)
            self.stop = (journal.scalar(chosen.order_by(jobs.c.id.desc())) or 0) + 1
            self.start = journal.scalar(chosen.order_by(jobs.c.id).offset(_FEW_JOBS)) or self.stop

    def jobs(self, queries: list[str], before: int) -> Generator[int, None, None]:
        """Newest first, jobs among which are all whose tokens match every FTS5 query.

        A long job may match them in different rows, so of it only the first is asked.
        """
        start, stop = min(self.start, before), min(self.stop, before)
        yield from self._each(self._between(self.first_unindexed, before))
        if start < stop:
            words = f"({' AND '.join(queries)} OR {PARTIAL} AND {queries[0]})"
            yield from self._each(self._indexed(" AND ".join([words, *self.labels]), start, stop))
        yield from self._each(self._between(1, start))

    def _between(self, start: int, stop: int) -> Select[Any]:
        return self.fitting.where(within(self.near, start, stop)).order_by(jobs.c.id.desc())

    def _indexed(self, query: str, start: int, stop: int) -> Select[Any]:
        # A subquery, since in a join SQLite might walk the jobs and ask the index about each.
        own = select(operations.c.job_id).where(operations.c.id == _index.c.rowid).correlate(_index)
        job = self.fitting.where(jobs.c.id == own.scalar_subquery()).scalar_subquery()
        low, high = (self.journal.scalar(_FIRST_OPERATION, job=n) for n in (start, stop))
        rows = rows_matching(query).where(_index.c.rowid.between(low, (high or 2**62) - 1))
        return rows.with_only_columns(job).where(job.is_not(None)).order_by(_index.c.rowid.desc())

    def _each(self, query: Select[Any]) -> Iterable[int]:
        with closing(self.journal.run(query)) as rows:
            yield from (number for (number,), _ in groupby(rows))
