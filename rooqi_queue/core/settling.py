"""Settling a write: what each answer, or the lack of one, means for an operation.

- No reply: send it again unchanged. An annotation is asked about first.
- Refused: it goes last in a later batch, and is blocked after three refusals. Since a
  refused write may have landed, RooQi is searched for it before that (see lookups.py).
- A refused append may only be stale: it gets the current version, under the same ID.
- A batch that fails with no culprit known is halved until the culprit stands alone.
"""

from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from rooqi_queue.core import envelopes, replaying
from rooqi_queue.core.profile import Profile
from rooqi_queue.core.protocol import (
    ANNOTATE,
    APPEND,
    CREATE,
    QUERY,
    WRITES,
    Ending,
    Envelope,
    Transcript,
)
from rooqi_queue.core.replies import Outcome, Reading, Reply, Verdict
from rooqi_queue.core.states import State
from rooqi_queue.core.work import Request, Step, Trouble, Wary, is_guarded, resting_state

MAX_REFUSALS: Final = 3
SEARCH_FOR: Final = {CREATE: Step.LIST, APPEND: Step.READ, ANNOTATE: Step.QUERY}
_QUERY_REFUSED: Final = "RooQi refused the query ({code}), as it may for an absent annotation."


class Change(Struct):
    request: Request
    state: State
    trouble: Trouble | None


class Settlement(Struct):
    """All that one bridge process changes."""

    batch: int
    verdict: Verdict
    code: str = ""
    is_attended: bool = False  # the window before this one was approved
    replies: list[Reply] = []
    changes: list[Change] = []
    versions: dict[int, str | None] = {}
    wary: dict[int, int] = {}  # documents' flags, where a look-up has changed them
    completed: int = 0  # requests that are now done
    informed: bool = False  # it completed nothing, yet told us something that we needed
    unstuck: bool = False  # it showed why an append was refused
    versionless: Envelope | None = None  # a reply to `read` with no version in it

    def finish(self, request: Request) -> None:
        self.changes.append(Change(request, State.DONE, None))
        self.completed += 1

    def keep(self, request: Request, trouble: Trouble | None) -> None:
        self.changes.append(Change(request, resting_state(trouble), trouble))

    def block(self, request: Request, trouble: Trouble, reason: str) -> None:
        self.changes.append(Change(request, State.BLOCKED, replace(trouble, reason=reason)))

    def send_again_or_block(self, request: Request, trouble: Trouble) -> None:
        """The way on for a request that was refused, and not found in RooQi."""
        trouble.step = Step.LAST
        if trouble.refusals < MAX_REFUSALS:
            return self.keep(request, trouble)
        if trouble.last_chances is None:
            trouble.last_chances = [one for one in trouble.tried if one != trouble.version]
            if not self.is_attended:  # its refusals are from an earlier drain: RooQi may be mended
                return self.keep(request, trouble)
        if trouble.last_chances:  # it may have landed with one of its earlier versions
            trouble.version, *trouble.last_chances = trouble.last_chances
            return self.keep(request, trouble)
        return self.block(request, trouble, _why_blocked(request, trouble))


def _why_blocked(request: Request, trouble: Trouble) -> str:
    if trouble.seen:
        return (
            f"RooQi refuses it ({trouble.code}). The note shows the same text, which may be "
            "this write or may have been there already."
        )
    reason = f"RooQi refused it {MAX_REFUSALS} times ({trouble.code})."
    if request.lead.pinned and request.lead.replay_of is None:
        return f"{reason} Its expectedVersion was pinned, and the note may have moved on."
    if trouble.unanswered:
        reason += " An attempt got no reply, so it may be in RooQi already."
        if request.lead.method == ANNOTATE:
            reason += " If the reply to its query says so, set bridge.profile.pdf_applied."
    return reason


def trouble_of(request: Request) -> Trouble:
    """A copy to work on."""
    return replace(request.lead.trouble) if request.lead.trouble else Trouble()


def settle_batch(
    settlement: Settlement,
    requests: list[Request],
    transcript: Transcript,
    reading: Reading,
    profile: Profile,
) -> None:
    if reading.verdict is Verdict.REJECTED:
        _blame(settlement, requests, transcript, reading)
        return
    unanswered = []
    for seat, (request, reply) in enumerate(zip(requests, reading.replies, strict=True)):
        if request.lead.replay_of:
            is_refused = reply.outcome is Outcome.REFUSED or seat == reading.suspect
            is_ready = reply.outcome is Outcome.READY
            replaying.observe_reply(request, profile, is_ready=is_ready, is_refused=is_refused)
        if request.is_query:
            _after_query(settlement, request, reply, profile)
        elif reply.outcome is Outcome.READY:
            _after_ready(settlement, request, reply, requests, profile)
        elif reply.outcome is Outcome.REFUSED and not _was_misguessed(settlement, request):
            _after_refusal(settlement, request, reply, profile)
        elif reply.outcome is Outcome.DOUBTED:
            _after_doubt(settlement, request, is_suspect=seat in (0, reading.suspect))
        elif reply.outcome is Outcome.UNANSWERED:
            unanswered.append(request)
        else:
            settlement.keep(request, request.lead.trouble)
            if reply.outcome is Outcome.REFUSED:
                profile.counts_up = False
    _blame(settlement, unanswered, transcript, reading)


def _attempted(settlement: Settlement, request: Request) -> Trouble:
    trouble = trouble_of(request)
    trouble.ran, trouble.is_doubted = request.lead.method in WRITES, False
    trouble.first_batch = trouble.first_batch or settlement.batch
    trouble.last_batch = settlement.batch
    if request.version is not None:
        trouble.version = request.version
        if request.version not in trouble.tried:
            trouble.tried = [*trouble.tried, request.version]
    return trouble


def _after_ready(
    settlement: Settlement, request: Request, reply: Reply, batch: list[Request], profile: Profile
) -> None:
    lead, document = request.lead, request.document
    envelope = reply.line.envelope if reply.line else None
    if envelope and not reply.by_id:
        named = envelopes.uuids_in(envelope)
        if document.uuid not in named and any(one.document.uuid in named for one in batch):
            envelope = reply.line = None  # position is off: this is another request's reply
    if lead.method not in WRITES and envelope is None:  # a read is worth only its result
        trouble = _attempted(settlement, request)
        trouble.crowd, trouble.code = 1, "its reply was lost"
        return _charge(settlement, request, trouble)
    if lead.method == CREATE and (lead.replay_of or document.wary & Wary.UNLISTED.value):
        settlement.keep(request, replace(_attempted(settlement, request), step=Step.CONFIRM))
        settlement.informed = True
    else:
        settlement.finish(request)
    if document.is_pdf:
        return None
    version = profile.version_in(envelope, "write") if envelope else None
    settlement.versions[document.id] = version
    # The reply to a repeat may give an old version or the current one, and teaches nothing.
    is_first_time = not (lead.trouble or lead.given or lead.replay_of or document.wary)
    if version is not None and is_first_time:
        profile.observe_write(request.version, version)
    return None


def _was_misguessed(settlement: Settlement, request: Request) -> bool:
    """Whether it went on a predicted version which the reply before it contradicts."""
    return (
        request.version is not None
        and request.lead.pinned is None
        and settlement.versions.get(request.document.id) not in (None, request.version)
    )


def _after_refusal(
    settlement: Settlement, request: Request, reply: Reply, profile: Profile
) -> None:
    assert reply.line and reply.line.envelope
    lead = request.lead
    trouble = _attempted(settlement, request)
    trouble.code = envelopes.code_of(reply.line.envelope)
    if lead.method == QUERY:  # the refusal may be the very answer, so asking again is a waste
        return settlement.block(request, trouble, _QUERY_REFUSED.format(code=trouble.code))
    may_be_there = trouble.unanswered or bool(lead.replay_of or request.document.wary)
    if lead.method != APPEND or (lead.pinned and lead.replay_of is None):
        return _charge(settlement, request, trouble, search=may_be_there)
    offered = profile.version_in(reply.line.envelope, "refusal")
    if offered == request.version:  # so it is neither stale nor there
        return _charge(settlement, request, trouble)
    has_run_before = bool(lead.trouble and lead.trouble.ran)
    if offered and not has_run_before and not is_guarded(lead, request.document):
        return settlement.keep(request, replace(trouble, version=offered, step=Step.SEND))
    return _charge(settlement, request, trouble, search=True)


def _charge(
    settlement: Settlement, request: Request, trouble: Trouble, *, search: bool = False
) -> None:
    """Count a refusal. RooQi is searched for the write now if asked, and before blocking."""
    trouble.refusals = MAX_REFUSALS if trouble.seen else trouble.refusals + 1
    is_due = (search and not trouble.checked) or trouble.refusals >= MAX_REFUSALS
    is_over = trouble.seen or trouble.last_chances is not None
    if trouble.ran and is_due and not is_over:
        settlement.keep(request, replace(trouble, step=SEARCH_FOR[request.lead.method]))
    else:
        settlement.send_again_or_block(request, trouble)


def _after_doubt(settlement: Settlement, request: Request, *, is_suspect: bool) -> None:
    """Without IDs, the refusal of a batch's first request looks just like a denial."""
    trouble = _attempted(settlement, request)
    if trouble.crowd == 1 and trouble.code == settlement.code:
        # Alone, and with the code that it drew when it was surely refused.
        settlement.verdict = Verdict.REFUSED
        return _charge(settlement, request, trouble, search=request.lead.method == APPEND)
    if is_suspect and trouble.doubts > 1 and settlement.is_attended:
        # Once again, from someone who has just approved another window.
        trouble.crowd, trouble.code = 1, settlement.code
        return _charge(settlement, request, trouble)
    if is_suspect:
        trouble.step, trouble.doubts, trouble.is_doubted = Step.LAST, trouble.doubts + 1, True
    return settlement.keep(request, trouble)


def _blame(
    settlement: Settlement, requests: list[Request], transcript: Transcript, reading: Reading
) -> None:
    """Deal with the requests of a failed batch, any of which may be the culprit."""
    rejected = reading.verdict is Verdict.REJECTED
    at_fault = rejected or reading.verdict is Verdict.FAILED
    for index, request in enumerate(requests):
        if rejected:
            trouble = replace(trouble_of(request), last_batch=settlement.batch)
            trouble.first_batch, trouble.is_doubted = trouble.first_batch or settlement.batch, False
            if request.is_query:
                settlement.send_again_or_block(request, trouble)
                continue
        else:
            trouble = replace(_attempted(settlement, request), unanswered=True, step=Step.SEND)
        trouble.strikes += at_fault
        if rejected or (at_fault and trouble.strikes > 1):
            trouble.crowd = min(trouble.crowd, max(len(requests) // 2, 1))
        if at_fault and (len(requests) == 1 or index == reading.suspect):
            trouble.code = reading.code or _how_it_ended(transcript)
            if reading.suspect is not None:  # without IDs, its refusal spoils any batch
                trouble.crowd = 1
            if trouble.strikes > 1 or rejected or reading.suspect is not None:
                is_stale = reading.suspect is not None and request.lead.method == APPEND
                _charge(settlement, request, trouble, search=is_stale)
                continue
            trouble.refusals += 1
        if index == 0 and reading.suspect is None and reading.verdict is not Verdict.CUT_OFF:
            trouble.step = Step.SEND if rejected else Step.LAST
        if request.lead.method == ANNOTATE and not rejected and trouble.strikes <= 2:
            trouble.step = Step.QUERY
        settlement.keep(request, trouble)


def _how_it_ended(transcript: Transcript) -> str:
    if transcript.ending is Ending.EXITED:
        return f"the bridge exited with {transcript.exit_code}"
    return "the bridge hung"


def _after_query(settlement: Settlement, request: Request, reply: Reply, profile: Profile) -> None:
    envelope = reply.line.envelope if reply.line else None
    if (
        reply.outcome is Outcome.READY
        and envelope
        and (reply.by_id or request.operation_id in envelopes.uuids_in(envelope))
        and profile.proves_applied(envelope)
    ):
        replaying.observe_recognised(request.lead, profile)
        trouble = trouble_of(request)
        profile.refuses_repeats |= bool(request.lead.replay_of and trouble.refusals)
        return settlement.finish(request)
    nobody_came = settlement.verdict in (Verdict.DENIED, Verdict.TIMED_OUT) and profile.echoes_ids
    if nobody_came or settlement.verdict in (Verdict.UNSTARTED, Verdict.CUT_OFF):
        return settlement.keep(request, request.lead.trouble)
    # Not proven, or not even reached: sending it again is safe, and asking again costs more.
    settlement.informed = settlement.verdict is Verdict.READY
    trouble = trouble_of(request)
    if replaying.may_be_doubled(request.lead, profile):
        if reply.outcome is Outcome.UNANSWERED and profile.echoes_ids:
            return settlement.keep(request, None)
        settlement.informed = True
        return settlement.block(request, replace(trouble, ran=True), replaying.MAY_BE_FORGOTTEN)
    trouble.checked, trouble.is_doubted = trouble.refusals, False
    if trouble.refusals:
        return settlement.send_again_or_block(request, trouble)
    return settlement.keep(request, replace(trouble, step=Step.SEND))
