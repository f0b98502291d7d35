"""The rows that have a number, a key, a title or the start of a UUID, for resolve_id.py."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Final, NamedTuple

from sqlalchemy import Select, bindparam, func, select, union_all

from rooqi_queue.core.errors import MAX_CANDIDATES
from rooqi_queue.core.ids import request_place
from rooqi_queue.core.protocol import CREATE
from rooqi_queue.journal.queries import search_index
from rooqi_queue.journal.schema import attempts, batches, documents, jobs, operations, texts
from rooqi_queue.journal.statements import Statement
from rooqi_queue.journal.store import Journal

_PLACE_DIGITS: Final = 8


class Named(NamedTuple):
    kind: str  # job, operation, request, document or batch
    id: Any  # the number of a job or a batch, or else a UUID

    def __str__(self) -> str:
        return f"{self.kind}:{self.id}"


JOB = Statement(lambda: select(jobs.c.id).where(jobs.c.id == bindparam("id")))
BATCH = Statement(lambda: select(batches.c.id).where(batches.c.id == bindparam("id")))
DOCUMENTS = Statement(lambda: select(documents.c.id).where(documents.c.uuid == bindparam("uuid")))
_LAST_BATCH = Statement(lambda: select(func.max(batches.c.id)))
_REQUEST = Statement(
    lambda: select(attempts.c.request_id).where(
        attempts.c.batch_id == bindparam("batch"), attempts.c.request_index == bindparam("index")
    )
)


def _keyed(parameter: str) -> Select[Any]:
    return (
        select(jobs.c.id, jobs.c.state, jobs.c.digest, documents.c.uuid, documents.c.is_pdf)
        .join_from(jobs, documents)
        .where(jobs.c.key == bindparam(parameter), jobs.c.key_freed == 0)
    )


def _titled() -> Select[Any]:
    return (
        select(documents.c.uuid, operations.c.state)
        .join_from(operations, documents, documents.c.id == operations.c.document_id)
        .join(texts, texts.c.id == operations.c.text_id)
        .where(operations.c.method == CREATE, operations.c.id == documents.c.create_id)
        .where(operations.c.size == bindparam("size"), texts.c.body == bindparam("title"))
    )


@Statement
def _titled_in_index() -> Select[Any]:
    own = operations.alias()
    rows = search_index.rows_matching(bindparam("token"))
    return _titled().where(documents.c.id.in_(select(own.c.document_id).where(own.c.id.in_(rows))))


_TITLED_AFTER = Statement(lambda: _titled().where(operations.c.id > bindparam("operation")))
BY_KEY = Statement(lambda: union_all(_keyed("key"), _keyed("forgotten")))  # quicker than an OR


def notes_titled(journal: Journal, title: str) -> list[Any]:
    """Each one's `uuid`, and the `state` of its creation. Only the search index has titles."""
    wanted = {"title": title, "size": len(title.encode())}
    with journal.reading():
        through, token = search_index.indexed_through(journal), search_index.label("title", title)
        indexed = journal.rows(_titled_in_index, token=token, **wanted) if through else ()
        return [*indexed, *journal.rows(_TITLED_AFTER, operation=through, **wanted)]


def _values(journal: Journal, *queries: Select[Any]) -> list[Any]:
    limited = (query.distinct().limit(MAX_CANDIDATES + 1) for query in queries)
    return [value for query in limited for value in journal.column(query)]


def _begins(column: Any, prefix: str) -> Any:
    return column.between(prefix, prefix + "~")


def _operations(journal: Journal, prefix: str) -> list[Any]:
    columns = (operations.c.uuid, operations.c.merged_as)
    return _values(journal, *(select(column).where(_begins(column, prefix)) for column in columns))


def _documents(journal: Journal, prefix: str) -> list[Any]:
    return _values(journal, select(documents.c.uuid).where(_begins(documents.c.uuid, prefix)))


def _batches(journal: Journal, prefix: str) -> list[Any]:
    # The closed ones have an index that is quick to read through; only the last can be open.
    query = select(batches.c.id).where(_begins(batches.c.uuid, prefix))
    parts = (batches.c.finished_at.is_not(None), batches.c.id == journal.scalar(_LAST_BATCH))
    return _values(journal, *map(query.where, parts))


def _requests(journal: Journal, prefix: str) -> Iterator[Any]:
    """Requests have no index, but each way to complete eight digits gives a batch and a request."""
    known, last = prefix[:_PLACE_DIGITS], journal.scalar(_LAST_BATCH) or 0
    count = 16 ** (_PLACE_DIGITS - len(known))
    start = int(known, 16) * count
    for batch, index in map(request_place, map("{:08x}".format, range(start, start + count))):
        uuid = batch <= last and journal.scalar(_REQUEST, batch=batch, index=index)
        if uuid and uuid.startswith(prefix):
            yield uuid


BY_PREFIX: Final[dict[str, Callable[[Journal, str], Iterable[Any]]]] = {
    "document": _documents,
    "operation": _operations,
    "batch": _batches,
    "request": _requests,
}


def jobs_named(journal: Journal, named: Named, *, originals: bool) -> list[tuple[int, int]]:
    """(document, job) pairs. With `originals`, a replay stands for the jobs that it repeats."""
    match named.kind:
        case "job":
            condition = operations.c.job_id == named.id
        case "operation":
            condition = (operations.c.uuid == named.id) | (operations.c.merged_as == named.id)
        case "document":
            own = select(jobs.c.document_id, jobs.c.id).join_from(jobs, documents)
            return journal.run(own.where(documents.c.uuid == named.id)).fetchall()
        case _:
            batch = named.id if named.kind == "batch" else request_place(named.id)[0]
            sent = select(attempts.c.operation_id).where(attempts.c.batch_id == batch)
            if named.kind == "request":
                sent = sent.where(attempts.c.request_id == named.id)
            condition = operations.c.id.in_(sent)
    meant = operations.alias()
    link = meant.c.id == (operations.c.position if originals else operations.c.id)
    pairs = select(meant.c.document_id, meant.c.job_id).join_from(operations, meant, link)
    return journal.run(pairs.where(condition)).fetchall()
