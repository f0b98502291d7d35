"""After a restore: notes of ours in RooQi that no source has claimed again.

An item that was first synced after the backup is found again by its path or key. If that has
changed since, its note is left a stray, and the item looks new. Only a person can tell.
"""

from typing import Final

from sqlalchemy import bindparam, exists, func, select

from rooqi_queue.core.protocol import CREATE
from rooqi_queue.core.states import State
from rooqi_queue.core.work import Trouble, Wary
from rooqi_queue.journal import steering
from rooqi_queue.journal.chains import select_operations, to_operation
from rooqi_queue.journal.moves import Move
from rooqi_queue.journal.schema import documents, jobs, operations
from rooqi_queue.journal.statements import Statement
from rooqi_queue.journal.store import Journal

_MAY_BE_A_STRAY: Final = (
    "The journal was restored, and RooQi holds notes written after the backup that no source "
    "has claimed. This may be one of them under another name. If RooQi has this text, delete "
    "that note there before you retry."
)
_VERSION_DIGIT: Final = 15  # of a UUID as text, from 1; ours are version 5

_is_wary = documents.c.wary.bitwise_and(Wary.RESTORED.value)
_others = jobs.alias("others")
_has_job = exists().where(_others.c.document_id == documents.c.id)

_NEWEST_STRAY = Statement(
    lambda: select(func.max(documents.c.id)).where(
        _is_wary != 0, func.substr(documents.c.uuid, _VERSION_DIGIT, 1) == "5", ~_has_job
    )
)
_NEW_NOTES = Statement(
    lambda: select_operations(with_body=False).where(
        documents.c.id == operations.c.document_id,
        _is_wary == 0,
        _has_job.where(_others.c.item_id.is_not(None)),
        jobs.c.id >= bindparam("first"),
        jobs.c.state == State.PENDING,
        operations.c.method == CREATE,
        operations.c.state == State.PENDING,
        operations.c.sealed == 0,
    )
)


def newest_stray(journal: Journal) -> int:
    """Its row, or 0 if there is none."""
    return int(journal.scalar(_NEWEST_STRAY) or 0)


def hold_new_notes(journal: Journal, first_job: int = 0) -> int:
    """If there are strays, block the notes that sources are about to create. Says how many."""
    rows = journal.run(_NEW_NOTES, first=first_job).fetchall() if newest_stray(journal) else []
    trouble = Trouble(reason=_MAY_BE_A_STRAY)
    moves: list[Move] = [(to_operation(row), State.BLOCKED, trouble) for row in rows]
    steering.apply(journal, "held", moves)
    return len(moves)
