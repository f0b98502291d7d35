"""A trigram index of each job's words. It only narrows a search, and may be behind or absent.

It has a row for each job, not for each text, so that a word cut between two appends is found.
It is made on first use and stores no text, though its trigrams would give forgotten text away.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, Final

from sqlalchemy import ColumnElement, Select, bindparam, column, func, insert, select, table

from rooqi_queue.core import envelopes
from rooqi_queue.core.ids import is_uuid
from rooqi_queue.core.protocol import ANNOTATE, APPEND, CREATE, decode_json
from rooqi_queue.journal.schema import jobs, operations, texts
from rooqi_queue.journal.statements import Statement
from rooqi_queue.journal.store import Journal

TRIGRAM: Final = 3
_MOST_TRIGRAMS: Final = 24  # of one search; more would cost more than they exclude
_STEP_CHARACTERS: Final = 200_000  # bounds how long other writers wait
_STEP_JOBS: Final = 2_000

# Text is folded in Python, by the same rule as a search's terms, so SQLite must not fold it again.
_CREATE: Final = (
    "CREATE VIRTUAL TABLE IF NOT EXISTS search_index USING fts5"
    "(words, content='', detail=none, tokenize='trigram case_sensitive 1')"
)
_index = table("search_index", column("rowid"), column("words"))

_EXISTS = Statement(
    lambda: (
        select(func.count())
        .select_from(table("sqlite_master"))
        .where(column("name") == _index.name)
    )
)
_LAST_INDEXED = Statement(lambda: select(_index.c.rowid).order_by(_index.c.rowid.desc()).limit(1))
_LAST_JOB = Statement(lambda: select(func.max(jobs.c.id)))
_ADD = Statement(lambda: insert(_index).values(rowid=bindparam("job"), words=bindparam("folded")))


def own_texts(*columns: Any) -> Select[Any]:
    """Each text once, with the job that brought it: not again for a replay or a new ID."""
    return (
        select(*columns)
        .join_from(operations, texts)
        .where(operations.c.position == operations.c.id, operations.c.replay_of.is_(None))
    )


_WORDS = Statement(
    lambda: (
        own_texts(operations.c.method, texts.c.body)
        .where(operations.c.job_id == bindparam("job"), texts.c.body.is_not(None))
        .order_by(operations.c.id)
    )
)


def fold(text: str) -> str:
    """Lower case, character for character, so that a place in the result is one in the text."""
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("\0", " ")


def words_of(journal: Journal, job: int) -> tuple[str, str]:
    """A job's title, if it has one, and its whole text."""
    rows = journal.run(_WORDS, job=job).fetchall()
    bodies = {
        method: "".join(body for _, body in own) for method, own in groupby(rows, lambda r: r[0])
    }
    if ANNOTATE in bodies:
        values = (value for _, value in envelopes.walk(decode_json(bodies[ANNOTATE])))
        return "", "\n".join(one for one in values if isinstance(one, str) and not is_uuid(one))
    return bodies.get(CREATE, ""), bodies.get(APPEND, "")


def indexed_through(journal: Journal) -> int:
    """Every job up to this one is in the index."""
    return int((journal.scalar(_EXISTS) and journal.scalar(_LAST_INDEXED)) or 0)


def unindexed(journal: Journal) -> range:
    with journal.reading():
        return range(indexed_through(journal) + 1, (journal.scalar(_LAST_JOB) or 0) + 1)


def index_some(journal: Journal) -> None:
    """One short transaction. Texts are read inside it, so none is indexed once forgotten."""
    with journal.writing():
        journal.connection.execute(_CREATE)
        room = _STEP_CHARACTERS
        for job in unindexed(journal)[:_STEP_JOBS]:
            folded = fold("\n".join(words_of(journal, job)))
            journal.run(_ADD, job=job, folded=folded)
            if (room := room - len(folded)) < 0:
                break


def drop_index(journal: Journal) -> None:
    """Erase the index, in the caller's transaction if there is one. It is built again on use."""
    with journal.writing():
        journal.connection.execute(f"DROP TABLE IF EXISTS {_index.name}")


def holding(terms: Iterable[str]) -> tuple[Select[Any], ColumnElement[int]]:
    """Indexed jobs that may hold all of these folded terms, and the column of their numbers."""
    trigrams = list(
        dict.fromkeys(
            term[start : start + TRIGRAM]
            for term in terms
            for start in range(len(term) - TRIGRAM + 1)
        )
    )
    spread = trigrams[:: len(trigrams) // _MOST_TRIGRAMS + 1]
    query = " AND ".join('"{}"'.format(one.replace('"', '""')) for one in spread)
    return select(_index.c.rowid).where(_index.c.words.match(query)), _index.c.rowid
