"""Loading waiting work for the planner. No query here grows with the size of the journal."""

from collections.abc import Iterable, Iterator
from typing import Any, Final

import msgspec
from sqlalchemy import ColumnElement, Select, and_, bindparam, func, literal_column, select, tuple_

from rooqi_queue.core.model import Chain, Document, Operation, Request, RetryState, Stage, grouped
from rooqi_queue.core.protocol import APPEND, to_json
from rooqi_queue.core.settling.readback import Written
from rooqi_queue.core.states import NEEDS_PERSON, State
from rooqi_queue.journal.schema import documents, is_long, jobs, operations, texts, waits
from rooqi_queue.journal.statements import Statement, each
from rooqi_queue.journal.store import Journal

NOTE_STAGES: Final = (Stage.SEND, Stage.LOOK, Stage.RETRY)
_DOCUMENT_WIDTH: Final = len(Document.__struct_fields__)
decode_retry_state = msgspec.json.Decoder(RetryState).decode

is_waiting = waits()


def select_operations(*first: ColumnElement[Any], with_body: bool = True) -> Select[Any]:
    """Rows that end in the fields of an Operation."""
    body = texts.c.body if with_body else literal_column("''")
    columns = [
        body if name == "body" else operations.c.get(name, jobs.c.get(name))
        for name in Operation.__struct_fields__
    ]
    source = operations.join(jobs, jobs.c.id == operations.c.job_id)
    if with_body:
        source = source.join(texts, texts.c.id == operations.c.text_id)
    return select(*first, *columns).select_from(source)


def select_chains(*, with_body: bool = True) -> Select[Any]:
    """Rows for `to_chain`: the fields of a Document and then of an Operation, by their names."""
    columns = [
        documents.c.create_id.is_not(None) if name == "is_ours" else documents.c[name]
        for name in Document.__struct_fields__
    ]
    return select_operations(*columns, with_body=with_body)


def to_operation(row: tuple[Any, ...]) -> Operation:
    operation: Any = Operation(*row)
    if operation.retry_state is not None:
        operation.retry_state = decode_retry_state(operation.retry_state)
    return operation  # type: ignore[no-any-return]


def to_chain(row: tuple[Any, ...]) -> Chain:
    return Chain(Document(*row[:_DOCUMENT_WIDTH]), to_operation(row[_DOCUMENT_WIDTH:]))


def _true_heads() -> Select[Any]:
    """Each document's chain, worked out from its operations and not from `documents.head`."""
    waiting = operations.alias("waiting")
    is_free = and_(*(waiting.c.state != state for state in NEEDS_PERSON))
    head = (
        select(waiting.c.id)
        .where(waiting.c.document_id == documents.c.id, waits("waiting.state"))
        .where((documents.c.is_pdf == 0) | is_free)
        .order_by(waiting.c.position, waiting.c.id)
        .limit(1)
    )
    return select_chains(with_body=False).where(operations.c.id == head.scalar_subquery())


def _heads() -> Select[Any]:
    return select_chains().where(operations.c.id == documents.c.head)


def _in_stage() -> Select[Any]:
    return _heads().where(documents.c.stage == bindparam("stage")).limit(bindparam("most"))


def _in_order() -> Select[Any]:
    return _in_stage().order_by(
        documents.c.priority.desc(), documents.c.begun.desc(), documents.c.head
    )


def _lowest() -> Select[Any]:
    other = documents.alias()
    lowest = select(func.min(other.c.priority)).where(other.c.stage == bindparam("stage"))
    return _in_order().where(
        documents.c.priority == lowest.scalar_subquery(), documents.c.priority < bindparam("below")
    )


_TRUE_HEADS = Statement(lambda: _true_heads().where(documents.c.id.in_(each("ids"))))
_FIRST = Statement(_in_order)
_LOWEST = Statement(_lowest)
_LONGEST = Statement(
    lambda: (
        _in_stage()
        .where(is_long(), documents.c.remaining >= bindparam("floor"))
        .order_by(documents.c.remaining.desc())
    )
)
_BY_UUID = Statement(
    lambda: _heads().where(documents.c.uuid.in_(each("uuids")), documents.c.is_pdf == 0)
)
_AFTER = Statement(
    lambda: (
        select_operations()
        .where(
            operations.c.document_id == bindparam("document"),
            is_waiting,
            operations.c.position >= bindparam("position"),
            tuple_(operations.c.position, operations.c.id)
            > tuple_(bindparam("position"), bindparam("id")),
        )
        .order_by(operations.c.position, operations.c.id)
        .limit(bindparam("most"))
    )
)
_DOCUMENT = Statement(
    lambda: select(*select_chains().selected_columns[:_DOCUMENT_WIDTH]).where(
        documents.c.uuid == bindparam("uuid"), documents.c.is_pdf == 0
    )
)
_SETTLED_APPENDS = Statement(
    lambda: (
        select_operations()
        .where(
            jobs.c.document_id == bindparam("document"),
            operations.c.method == APPEND,
            operations.c.replay_of.is_(None),
            (operations.c.state == State.DONE)
            | ((operations.c.state == State.CANCELLED) & operations.c.retry_state.is_not(None)),
        )
        .order_by(operations.c.position)
    )
)


def following(journal: Journal, chain: Chain) -> Iterator[Operation]:
    """The chain's waiting operations in order, fetched as they are asked for."""
    last, most = chain.head, 4
    yield last
    more = chain.document.remaining > 1
    while more:
        rows = journal.run(
            _AFTER, document=last.document_id, position=last.position, id=last.id, most=most
        ).fetchall()
        for row in rows:
            yield (last := to_operation(row))
        more, most = len(rows) == most, min(most * 4, 256)


def due(journal: Journal, now: float, chain: Chain) -> Iterator[Operation]:
    """Those that may be sent now. A blocked or held PDF request holds up nothing."""
    for operation in following(journal, chain):
        if operation.state in NEEDS_PERSON:
            if not chain.document.is_pdf:
                return
        elif (operation.not_before or 0) > now and not (
            operation is chain.head or operation.merged_as  # due once, so the clock has gone back
        ):
            return
        else:
            yield operation


def true_heads(journal: Journal, ids: Iterable[int]) -> dict[int, Chain]:
    chains = map(to_chain, journal.run(_TRUE_HEADS, ids=to_json(list(ids))))
    return {chain.document.id: chain for chain in chains}


def first_in_stage(journal: Journal, stage: Stage, most: int) -> list[Chain]:
    return list(map(to_chain, journal.run(_FIRST, stage=stage, most=most)))


def longest_in_stage(journal: Journal, stage: Stage, floor: int, most: int) -> list[Chain]:
    return list(map(to_chain, journal.run(_LONGEST, stage=stage, floor=floor, most=most)))


def lowest_in_stage(journal: Journal, stage: Stage, below: int, most: int) -> list[Chain]:
    """The first of those with the lowest priority, if that is below the one given."""
    return list(map(to_chain, journal.run(_LOWEST, stage=stage, below=below, most=most)))


def chains_of_notes(journal: Journal, uuids: Iterable[str]) -> list[Chain]:
    return list(map(to_chain, journal.run(_BY_UUID, uuids=to_json(list(uuids)))))


def find_note(journal: Journal, uuid: str) -> Document | None:
    row = journal.run(_DOCUMENT, uuid=uuid).fetchone()
    return Document(*row) if row else None


def written_to(journal: Journal, document: Document) -> list[Written]:
    """The appends that have reached a note, or that were cancelled when they may have."""
    settled = [
        operation
        for operation in map(to_operation, journal.run(_SETTLED_APPENDS, document=document.id))
        if operation.state == State.DONE or (operation.retry_state and operation.retry_state.ran)
    ]
    return [
        Written(
            request.lead.position,
            request.text
            if all(op.body is not None and op.state == State.DONE for op in request.operations)
            else None,
        )
        for request in (Request(document, group) for group in grouped(settled))
    ]
