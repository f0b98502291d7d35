"""Checking that every row of the journal is what its hash-chained history says."""

import hashlib
import math
import re
import sqlite3
from array import array
from collections import Counter
from typing import Any, Final

from rooqi_queue.audit.event_replay import STATES, Difference, EventReplay
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.model import ReadbackReason, Stage, stage_of
from rooqi_queue.core.protocol import CREATE, decode_json
from rooqi_queue.core.states import JOB_STATES, WAITING, State
from rooqi_queue.journal.queries import chains, evidence
from rooqi_queue.journal.store import Journal, text_digest
from rooqi_queue.journal.writes.batches import load_batch
from rooqi_queue.results.audit import Verification

_RANKS: Final = {state: rank for rank, state in enumerate(JOB_STATES)}
_READBACK_REASONS: Final = range(sum(ReadbackReason) + 1)
_NO_CHAIN: Final = {"head": None, "begun": 0, "not_before": None, "stage": None, "priority": None}


def verify(journal: Journal, head: str | None = None) -> Verification:
    if head is not None and not re.fullmatch("[0-9a-fA-F]{64}", head := head.strip()):
        raise InputError(f"{head!r:.80} is not a head: `verify` prints one as 64 hex digits.")
    with journal.reading():
        try:
            return _verify(journal, bytes.fromhex(head) if head else None)
        except Difference as difference:
            return Verification(False, str(difference), None)
        except (sqlite3.DatabaseError, ValueError, TypeError, LookupError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_IOERR", "SQLITE_BUSY")):
                raise  # says nothing about what is stored
            return Verification(False, f"Something stored cannot be read: {error!s:.200}.", None)


def _verify(journal: Journal, sought: bytes | None) -> Verification:
    if damage := evidence.file_damage(journal):
        raise Difference(f"SQLite finds the file damaged: {damage}.")
    told = EventReplay(journal)
    if not told.walk(sought) and sought:
        raise Difference(
            f"No event has the hash {sought.hex()}. The history was cut short or rewritten "
            "since, or that is the head of another journal."
        )
    told.check_ranges()
    told.check_coverage()
    _check_texts(told)
    _check_settings(told)
    derived = _Derived(told)
    derived.check_operations()
    derived.check_jobs()
    derived.check_documents()
    derived.check_tallies()
    _check_inputs(told)
    return Verification(
        ok=True,
        difference=None,
        head=told.head.hex(),
        events=told.events,
        operations=told.attested["operations"].count(1),
        batches=told.attested["opened"].count(1),
        texts=told.attested["texts"].count(1),
        forgotten_texts=told.erased.count(1),
    )


def _compare(subject: str, name: object, row: Any, **told: Any) -> None:
    for column, should in told.items():
        if (has := getattr(row, column)) != should:
            expected = should.value if isinstance(should, State | Stage) else should
            raise Difference(
                f"{subject} {name} has {column} {has!r:.80}, "
                f"where the history gives {expected!r:.80}."
            )


def _check_texts(told: EventReplay) -> None:
    for number, digest, kind, body in told.journal.run(evidence.TEXTS):
        if told.erased[number]:
            if kind != "null":
                raise Difference(f"Text {number} was forgotten, yet has a body.")
        elif kind == "null":
            raise Difference(f"Text {number} is gone, and no event says that it was forgotten.")
        elif kind != "text" or text_digest(body or b"") != digest:
            raise Difference(f"Text {number} does not match its digest.")


def _check_settings(told: EventReplay) -> None:
    stored = dict(told.journal.run(evidence.SETTINGS))
    for name in [*told.settings, *stored]:
        if name not in told.settings or stored.get(name) != told.settings[name]:
            raise Difference(f"The setting {name!r:.80} is not what the history last set it to.")


def _check_inputs(told: EventReplay) -> None:
    for number, digest in told.journal.run(evidence.INPUTS):
        batch = load_batch(told.journal, number)
        assert batch is not None
        if any(op.merged_as != r.lead.merged_as for r in batch.requests for op in r.operations):
            raise Difference(f"Appends that batch {number} sent as one are no longer merged.")
        if any(op.body is None for request in batch.requests for op in request.operations):
            continue  # forgotten; its other parts have digests of their own
        if hashlib.sha256(batch.stdin).digest() != digest:
            raise Difference(f"The requests of batch {number} are not the ones that were sent.")


def _is_readable(cell: Any, decode: Any) -> bool:
    try:
        decode(cell)
    except (ValueError, TypeError):
        return False
    return isinstance(cell, str)


class _Derived:
    """The columns that follow from the operations' states, each worked out afresh."""

    def __init__(self, told: EventReplay) -> None:
        self._told, self._journal = told, told.journal
        self._job_ranks = bytearray([_RANKS[State.DONE]]) * len(told.attested["jobs"])
        self._creates = array("I", [0]) * len(told.attested["documents"])
        self._remaining = array("I", [0]) * len(told.attested["documents"])
        self._tallies: Counter[str] = Counter()

    def check_operations(self) -> None:
        told = self._told
        for row in self._journal.rows(evidence.OPERATIONS):
            number, state = row.id, STATES[told.states[row.id]]
            is_own = row.position == number
            is_sealed = bool(
                row.caller_supplied
                or not is_own
                or told.was_sent[number]
                or number <= told.sealed_through
            )
            done_at = told.done_at[number] if state is State.DONE else None
            if (row.state, row.done_at, row.sealed) != (state, done_at, is_sealed):
                _compare("Operation", row.uuid, row, state=state, done_at=done_at, sealed=is_sealed)
            if row.retry_state is not None and (
                state is State.DONE or not _is_readable(row.retry_state, chains.decode_retry_state)
            ):
                raise Difference(f"Operation {row.uuid} has a retry state that no worker left.")
            if not told.was_merged[number]:
                self._check_merge(row, None if is_own else row.replay_of or row.position)
            rank = _RANKS.get(state, len(_RANKS))
            self._job_ranks[row.job_id] = min(self._job_ranks[row.job_id], rank)
            self._remaining[row.document_id] += state in WAITING
            if row.method == CREATE and row.replay_of is None:
                self._creates[row.document_id] = number

    def _check_merge(self, row: Any, stands_for: int | None) -> None:
        """A replay or a successor is merged like the operation that it stands for."""
        merged_as, prefix = None, ""
        if model := stands_for and self._journal.row(evidence.MERGE_OF, id=stands_for):
            if row.replay_of and model.uuid != row.uuid:
                return  # `recreate` merges afresh, and its batch's input proves how
            merged_as, prefix = model.merged_as, model.prefix
            if model.uuid != row.uuid and merged_as and isinstance(row.merged_as, str):
                merged_as = row.merged_as  # a successor's is new, and its batch's input proves it
        if (row.merged_as, row.prefix) != (merged_as, prefix):
            _compare("Operation", row.uuid, row, merged_as=merged_as, prefix=prefix)

    def check_jobs(self) -> None:
        for row in self._journal.rows(evidence.JOBS):
            _compare("Job", row.id, row, state=JOB_STATES[self._job_ranks[row.id]])
            self._tallies[row.state] += 1
            if row.key_freed:
                heir = self._journal.scalar(evidence.LAST_WITH_KEY, key=row.key) or 0
                _compare("Job", row.id, row, key_freed=row.id if heir > row.id else 0)

    def check_documents(self) -> None:
        for row in self._journal.rows(evidence.DOCUMENTS):
            remaining, create = self._remaining[row.id], self._creates[row.id] or None
            summary = self._summary(row) if remaining else _NO_CHAIN
            _compare("Document", row.uuid, row, create_id=create, remaining=remaining, **summary)
            if row.readback_reasons not in _READBACK_REASONS or not (
                row.version is None or _is_readable(row.version, decode_json)
            ):
                raise Difference(f"Document {row.uuid} has a version or flag that no worker left.")
            self._tallies[row.stage] += remaining

    def _summary(self, row: Any) -> dict[str, Any]:
        if (chain := chains.true_heads(self._journal, [row.id]).get(row.id)) is None:
            return _NO_CHAIN
        head, due_stage = chain.head, stage_of(chain.head, chain.document, math.inf)
        may_wait = due_stage and head.not_before is not None and row.stage == Stage.LATER
        is_lent = (
            type(row.priority) is int
            and row.priority > head.priority
            and self._journal.scalar(evidence.HAS_PRIORITY, document=row.id, priority=row.priority)
        )
        return {
            "head": head.id,
            "begun": head.method != CREATE,
            "not_before": head.not_before,
            "stage": row.stage if may_wait else due_stage,
            "priority": row.priority if is_lent else head.priority,
        }

    def check_tallies(self) -> None:
        stored = self._journal.tallies()
        for name in [*JOB_STATES, *Stage]:
            if (has := stored.get(name)) != (should := self._tallies[name]):
                raise Difference(f"The tally of {name} is {has}, where the history gives {should}.")
