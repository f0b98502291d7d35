"""An example for each rule, put to the rules with no journal and no bridge."""
# ruff: noqa: E501 - a row of the table is a line

import re
from pathlib import Path

import pytest

from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.dialect.replies import Line, Outcome, Reply, Verdict
from rooqi_queue.core.model import Cause, ReadbackReason, Step
from rooqi_queue.core.protocol import ANNOTATE, CREATE, QUERY, READ_PAGE
from rooqi_queue.core.settling import rules, settle
from rooqi_queue.core.settling.blocks import BLOCKS
from rooqi_queue.core.settling.readback import Written
from rooqi_queue.core.settling.settlement import Settlement
from tests.core.examples import TEXT, request, uuid

BATCH = 10
READY, REFUSED, DOUBTED, SILENT = (
    Outcome.READY,
    Outcome.REFUSED,
    Outcome.DOUBTED,
    Outcome.UNANSWERED,
)
RAN = {"ran": True, "version": '"v1"', "tried": ['"v1"'], "last_batch": BATCH - 1, "code": "no"}
REPLAY = {"replay_of": 1, "pinned": '"v1"', "reasons": ReadbackReason.REPLAY}
UNSEEN = {"replay_of": 1, "reasons": ReadbackReason.REPLAY | ReadbackReason.UNSEEN}
LATER = "What was written after it, which is long enough as well.\n"


def sent(outcome, verdict, *, others=0, reply=None, left=None, **options):
    """`others` more requests of the batch had the same outcome."""

    def run(settlement, profile):
        envelope = {"code": "ready" if outcome is READY else "no", **(reply or {})}
        line = Line(0, envelope) if outcome in (READY, REFUSED) and reply is not False else None
        settlement.verdict, settlement.versions = verdict, {1: left} if left else {}
        settlement.replies = [Reply(outcome, line, by_id=True) for _ in range(others + 1)]
        requests = [request(number=number, **options) for number in range(1, others + 2)]
        settle.settle_batch(settlement, requests, None, profile)

    return run


def asked(outcome, verdict, **options):
    return sent(outcome, verdict, method=ANNOTATE, is_query=True, **options)


def read(text, revision, *, history=(), counts_up=None, **options):
    def run(settlement, profile):
        profile.counts_up = counts_up
        head, envelope = request(**options), {"code": "ready", "text": text, "revision": revision}
        settle.settle_read(settlement, envelope, head.document, [head], list(history), profile)

    return run


def unread(verdict, **options):
    def run(settlement, profile):
        settlement.verdict = verdict
        settle.settle_failed_read(settlement, request(**options), {"code": "no"}, profile)

    return run


def listed(is_shown, *others, **options):
    def run(settlement, profile):
        entries = {uuid(1): {"id": uuid(1), "revision": "v2"}} if is_shown else {}
        settle.settle_list(settlement, entries, [request(**options), *others], profile)

    return run


def tried(**retry):
    return {"retry": RAN | retry}


CREATE_DUE = request(CREATE, 2, retry={"ran": True, "step": Step.LIST, "refusals": 3, "code": "no"})

# The rule, a case, and what becomes of the request: its state, then its next step or its cause.
EXAMPLES = [
    ("rejected alone", sent(Outcome.NOT_RUN, Verdict.REJECTED), "blocked: rejected"),
    ("rejected", sent(Outcome.NOT_RUN, Verdict.REJECTED, others=3), "pending: send"),
    ("not run", sent(Outcome.NOT_RUN, Verdict.DENIED), "pending"),
    ("not run", sent(Outcome.NOT_RUN, Verdict.DENIED, **tried()), "uncertain: send"),
    ("result lost", sent(READY, Verdict.READY, method=READ_PAGE, reply=False), "pending: last"),
    ("ready, for an old create", sent(READY, Verdict.READY, method=CREATE, replay_of=1), "uncertain: confirm"),
    ("ready", sent(READY, Verdict.READY), "done"),
    ("wrong guess", sent(REFUSED, Verdict.REFUSED, left='"v7"'), "pending"),
    ("query refused", sent(REFUSED, Verdict.REFUSED, method=QUERY), "blocked: query refused"),
    ("refused, with a new version", sent(REFUSED, Verdict.REFUSED, reply={"revision": "v2"}), "uncertain: send"),
    ("refused", sent(REFUSED, Verdict.REFUSED, reply={"revision": "v2"}, **tried()), "uncertain: read"),
    ("refused", sent(REFUSED, Verdict.REFUSED, reply={"revision": "v2"}, **REPLAY), "uncertain: read"),
    ("refused", sent(REFUSED, Verdict.REFUSED, reply={"revision": "v2"}, pinned='"v1"'), "uncertain: last"),
    ("refused", sent(REFUSED, Verdict.REFUSED, method=CREATE), "uncertain: last"),
    ("refused", sent(REFUSED, Verdict.REFUSED, method=CREATE, **tried(refusals=2)), "uncertain: list"),
    ("refused as before", sent(DOUBTED, Verdict.DOUBTED, **tried(refusals=2, cause=Cause.GONE)), "blocked: gone"),
    ("refused or denied", sent(DOUBTED, Verdict.DOUBTED), "uncertain: check send"),
    ("refused or denied", sent(DOUBTED, Verdict.DENIED, **tried(doubts=1)), "uncertain: check send"),
    ("likely denied", sent(DOUBTED, Verdict.DENIED), "uncertain: last"),
    ("culprit", sent(SILENT, Verdict.FAILED, **tried(failed_batches=2, refusals=2)), "uncertain: read"),
    ("no reply", sent(SILENT, Verdict.CUT_OFF), "uncertain: send"),
    ("no reply", sent(SILENT, Verdict.FAILED, method=ANNOTATE), "uncertain: query"),
    ("applied", asked(READY, Verdict.READY, reply={"applied": True}, **tried()), "done"),
    ("not asked", asked(SILENT, Verdict.CUT_OFF, **tried(step=Step.QUERY)), "uncertain: query"),
    ("perhaps forgotten", asked(READY, Verdict.READY, replay_of=1), "blocked: unconfirmed"),
    ("not proved", asked(READY, Verdict.READY, **tried(step=Step.QUERY)), "uncertain: send"),
    ("note read", read("", "v1", method=CREATE, **tried()), "done"),
    ("never sent", read("", "v2", retry={"step": Step.READ}), "pending"),
    ("text shown", read(TEXT, "v2", **tried()), "done"),
    ("text shown", read("ok", "v2", body="ok", **tried(unanswered=True)), "done"),
    ("same text shown", read("ok", "v2", body="ok", **tried()), "uncertain: last"),
    ("same text shown", read("typed ok", "v2", body="ok", **tried(unanswered=True)), "uncertain: last"),
    ("stale", read("typed", "v2", **tried(refusals=1)), "uncertain: send"),
    ("not stale", read("typed", "v2", pinned='"v1"', **tried(refusals=3)), "blocked: pinned"),
    ("not stale", read("", "v1", **tried(refusals=3)), "blocked: refused"),
    ("read refused", unread(Verdict.REFUSED), "blocked: gone"),
    ("read refused", unread(Verdict.REFUSED, **tried(refusals=1)), "uncertain: last"),
    ("read refused or denied", unread(Verdict.DOUBTED), "pending: check read"),
    ("note is back", listed(True, state="blocked", retry={"cause": Cause.GONE}), "pending: read"),
    ("waits for you", listed(True, method=CREATE, state="blocked", **tried()), "unchanged"),
    ("old create confirmed", listed(True, method=CREATE, **tried(step=Step.CONFIRM)), "done"),
    ("old create unconfirmed", listed(False, method=CREATE, replay_of=1, **tried(step=Step.CONFIRM)), "blocked: hollow"),
    ("note listed", listed(True, method=CREATE, **tried()), "done"),
    (None, listed(True, method=CREATE, caller_supplied=True, **tried()), "unchanged"),
    ("replayed note missing", listed(False, method=CREATE, **UNSEEN), "unchanged"),
    ("note not listed", listed(False, retry={"step": Step.CHECK_READ}), "blocked: gone"),
    ("note not listed", listed(False, **UNSEEN), "blocked: gone"),
    ("listed, yet unreadable", listed(True, **tried(step=Step.CHECK_READ, doubts=3, refusals=3)), "blocked: unreadable"),
    ("read again", listed(True, **tried(step=Step.CHECK_READ, doubts=1)), "uncertain: read"),
    ("no denial", listed(True, **tried(step=Step.CHECK_SEND)), "uncertain: read"),
    ("list may be partial", listed(False, method=CREATE, **tried(step=Step.LIST, refusals=3, unanswered=True)), "uncertain: read"),
    ("not found", listed(True, **tried(step=Step.CHECK_SEND, last_batch=3)), "uncertain: send"),
    ("refused alike", listed(False, CREATE_DUE, method=CREATE, **tried(refusals=1)), "blocked: refused"),
    ("version listed", listed(True, version=None, retry={"step": Step.READ}), "pending"),
    ("already there", read(TEXT, "v2", reasons=ReadbackReason.RESTORED), "done"),
    ("partly there", read(TEXT[:30], "v2", reasons=ReadbackReason.RESTORED), "blocked: partly there"),
    ("deleted inside", read(LATER, "v2", history=[Written(2, LATER)], **REPLAY), "blocked: deleted inside"),
    ("deleted at the end", read("", "v3", **REPLAY), "blocked: deleted at end"),
    ("deleted at the end", read("", "v1", **REPLAY), "blocked: deleted at end"),
    ("missing", read("", "v1", counts_up=True, **REPLAY), "pending: send"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("rule", "case", "result"), EXAMPLES, ids=[str(row[0]) for row in EXAMPLES]
)
def test_the_rule_decides(monkeypatch, rule, case, result):
    decided, apply = {}, rules.apply
    monkeypatch.setattr(
        rules, "apply", lambda table, case: decided.update({case.lead.id: apply(table, case)})
    )
    settlement = Settlement(BATCH, Verdict.READY, "no", is_attended=True)
    case(settlement, Profile())
    outcome = "unchanged"
    for change in (change for change in settlement.changes if change.request.lead.id == 1):
        outcome = change.state
        if retry := change.retry_state:
            outcome += f": {retry.cause if outcome == 'blocked' else retry.step}"
    assert (decided[1], outcome) == (rule, result)


def test_every_rule_has_an_example_and_a_row_in_the_guarantee():
    names = [rule.name for table in rules.TABLES for rule in table]
    page = (Path(__file__).parents[3] / "docs/guarantee.md").read_text("utf-8")
    assert re.findall(r"(?m)^\| \*\*(.+?)\*\* \|", page) == names
    assert list(dict.fromkeys(row[0] for row in EXAMPLES if row[0])) == names


def test_every_cause_has_a_reason_and_a_remedy():
    assert all(len(BLOCKS[cause]) > 1 for cause in Cause)
