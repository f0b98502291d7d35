"""The settling rules. In each table, the first rule that fits a case decides it.

docs/guarantee.md tells the same rules in words, under the same names and in the same order.
A rule is a name, a test of the case `c`, and an action. Both come from the case's class.
settle.py builds the cases.
"""
# ruff: noqa: E501 - a rule is a line

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Generic, TypeVar

from rooqi_queue.core.dialect.replies import Outcome, Verdict
from rooqi_queue.core.model import Cause, Step
from rooqi_queue.core.protocol import CREATE, QUERY, WRITES
from rooqi_queue.core.settling.batch_case import BatchCase
from rooqi_queue.core.settling.case import MAX_REFUSALS, Case
from rooqi_queue.core.settling.lookup_case import LookupCase
from rooqi_queue.core.settling.readback import PRESENT, Presence
from rooqi_queue.core.states import NEEDS_PERSON

C = TypeVar("C", bound=Case)


@dataclass(frozen=True)
class Rule(Generic[C]):
    name: str
    when: Callable[[C], object]
    then: Callable[[C], None]


def apply(rules: Sequence[Rule[C]], case: C) -> str | None:
    """Returns the name of the rule that decided, if any did."""
    for rule in rules:
        if rule.when(case):
            rule.then(case)
            return rule.name
    return None


# fmt: off
AFTER_BATCH: Final[Sequence[Rule[BatchCase]]] = (
    Rule("rejected alone", lambda c: c.verdict is Verdict.REJECTED and c.alike == 1, BatchCase.block_rejected),
    Rule("rejected", lambda c: c.verdict is Verdict.REJECTED, BatchCase.halve_rejected),
    Rule("not run", lambda c: c.outcome is Outcome.NOT_RUN, Case.leave),
    Rule("result lost", lambda c: c.is_ready and c.method not in WRITES and not c.envelope, BatchCase.ask_again_alone),
    Rule("ready, for an old create", lambda c: c.is_ready and c.is_old_create, BatchCase.await_listing),
    Rule("ready", lambda c: c.is_ready, BatchCase.accepted),
    Rule("wrong guess", lambda c: c.is_refused and c.is_misguessed, BatchCase.stop_predicting),
    Rule("query refused", lambda c: c.is_refused and c.method == QUERY, BatchCase.block_query),
    Rule("refused, with a new version", lambda c: c.is_refused and c.may_take_offered, BatchCase.take_offered_version),
    Rule("refused", lambda c: c.is_refused, BatchCase.charge),
    Rule("refused as before", lambda c: c.outcome is Outcome.DOUBTED and c.repeats_refusal, BatchCase.charge_doubted),
    Rule("refused or denied", lambda c: c.outcome is Outcome.DOUBTED and c.is_suspect and c.is_unlike_denial, BatchCase.check_with_list),
    Rule("likely denied", lambda c: c.outcome is Outcome.DOUBTED, BatchCase.step_aside),
    Rule("culprit", lambda c: c.is_culprit, BatchCase.charge),
    Rule("no reply", lambda _: True, BatchCase.send_unchanged),
)

AFTER_QUERY: Final[Sequence[Rule[BatchCase]]] = (
    Rule("applied", lambda c: c.is_proved, BatchCase.proved),
    Rule("not asked", lambda c: c.is_unheard, Case.leave),
    Rule("perhaps forgotten", lambda c: c.may_be_forgotten, BatchCase.block_unconfirmed),
    Rule("not proved", lambda _: True, Case.not_found),
)

AFTER_READ: Final[Sequence[Rule[LookupCase]]] = (
    Rule("note read", lambda c: c.is_created, Case.found),
    Rule("never sent", lambda c: not c.retry.ran, LookupCase.go_ahead),
    Rule("text shown", lambda c: c.is_shown, Case.found),
    Rule("same text shown", lambda c: c.presence in (Presence.WHOLE, Presence.IN_PLACE), lambda c: c.give_last_try(Cause.SHOWS_TEXT)),
    Rule("stale", lambda c: c.has_moved_on, LookupCase.take_version),
    Rule("not stale", lambda _: True, LookupCase.unexplained),
)

AFTER_FAILED_READ: Final[Sequence[Rule[LookupCase]]] = (
    Rule("read refused", lambda c: c.is_surely_unreadable, LookupCase.read_refused),
    Rule("read refused or denied", lambda _: True, LookupCase.doubt_read),
)

AFTER_LIST: Final[Sequence[Rule[LookupCase]]] = (
    Rule("note is back", lambda c: c.is_back, LookupCase.unblock),
    Rule("waits for you", lambda c: c.lead.state in NEEDS_PERSON, lambda _: None),
    Rule("old create confirmed", lambda c: c.step is Step.CONFIRM and c.entry is not None, LookupCase.confirmed),
    Rule("old create unconfirmed", lambda c: c.step is Step.CONFIRM, LookupCase.unconfirmed),
    Rule("note listed", lambda c: c.is_created, Case.found),
    Rule("replayed note missing", lambda c: c.is_sought and c.method == CREATE, LookupCase.create_anew),
    Rule("note not listed", lambda c: c.entry is None and (c.is_sought or c.step is Step.CHECK_READ), lambda c: c.unreadable(c.unlisted_cause)),
    Rule("listed, yet unreadable", lambda c: c.step is Step.CHECK_READ and c.is_next_window and c.retry.doubts >= MAX_REFUSALS, lambda c: c.unreadable(Cause.UNREADABLE)),
    Rule("read again", lambda c: c.step is Step.CHECK_READ, LookupCase.read_again),
    Rule("no denial", lambda c: c.step is Step.CHECK_SEND and c.is_next_window, LookupCase.was_refused),
    Rule("list may be partial", lambda c: c.step is Step.LIST and c.retry.refusals >= MAX_REFUSALS and c.may_be_there, lambda c: c.then(Step.READ)),
    Rule("not found", lambda c: c.step in (Step.LIST, Step.CHECK_SEND), Case.not_found),
    Rule("refused alike", lambda c: c.is_refused_alike, lambda c: c.block(Cause.REFUSED)),
    Rule("version listed", lambda c: c.version and c.step is Step.READ and not c.retry.ran, LookupCase.go_ahead),
)

# After a replay or a restore, IDs alone may not protect us, so the note's text decides.
AFTER_READBACK: Final[Sequence[Rule[LookupCase]]] = (
    Rule("already there", lambda c: c.presence in PRESENT, LookupCase.already_there),
    Rule("partly there", lambda c: c.presence is not Presence.ABSENT, lambda c: c.block(Cause.PARTLY_THERE)),
    Rule("deleted inside", lambda c: c.is_replay and c.has_later_writes, lambda c: c.block(Cause.DELETED_INSIDE)),
    Rule("deleted at the end", lambda c: c.may_be_deleted, lambda c: c.block(Cause.DELETED_AT_END)),
    Rule("missing", lambda _: True, LookupCase.send_absent),
)

TABLES: Final = (AFTER_BATCH, AFTER_QUERY, AFTER_READ, AFTER_FAILED_READ, AFTER_LIST, AFTER_READBACK)
# fmt: on
