"""Turning what a window showed into cases, and putting each to the rules."""

from collections import Counter, deque
from collections.abc import Iterable
from math import inf

from msgspec.structs import replace

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.dialect.replies import Outcome, Reply, Verdict
from rooqi_queue.core.ids import is_derived
from rooqi_queue.core.model import (
    Cause,
    Document,
    Operation,
    ReadbackReason,
    Request,
    Step,
    needs_listing,
    needs_readback,
)
from rooqi_queue.core.protocol import APPEND, CREATE, READ_PAGE, Envelope, decode_json
from rooqi_queue.core.settling import rules
from rooqi_queue.core.settling.batch_case import BatchCase
from rooqi_queue.core.settling.case import MAX_REFUSALS
from rooqi_queue.core.settling.lookup_case import LookupCase
from rooqi_queue.core.settling.readback import PRESENT, Presence, Readback, Written, find_separator
from rooqi_queue.core.settling.settlement import Change, Progress, Settlement
from rooqi_queue.core.states import NEEDS_PERSON, State


def settle_batch(
    settlement: Settlement, requests: list[Request], suspect: int | None, profile: Profile
) -> None:
    """`suspect` is the index that position blames for a refusal with no ID."""
    outcomes = [reply.outcome for reply in settlement.replies]
    counts = Counter(outcomes)
    for index, (request, reply) in enumerate(zip(requests, settlement.replies, strict=True)):
        if _is_anothers(reply, request, requests):
            reply.line = None
        case = BatchCase(settlement, request, profile, reply)
        case.alike, case.is_first = counts[reply.outcome], outcomes.index(reply.outcome) == index
        case.is_suspect = index == suspect or (index == 0 and reply.outcome is Outcome.DOUBTED)
        rules.apply(rules.AFTER_QUERY if request.is_query else rules.AFTER_BATCH, case)


def _is_anothers(reply: Reply, request: Request, batch: list[Request]) -> bool:
    """Whether position is off, so that the line names another request's document."""
    if reply.by_id or not reply.line:
        return False
    named = envelopes.uuids_in(reply.line.envelope)
    return request.document.uuid not in named and any(
        other.document.uuid in named for other in batch
    )


def settle_later_pages(settlement: Settlement, blocked: Change, later: Iterable[Operation]) -> None:
    """A blocked page leaves the next one a single try. If that fails too, the PDF has ended."""

    def place(operation: Operation) -> tuple[str, float]:
        query = decode_json(operation.body)["pdfQuery"]
        return query["surfaceID"], query["pageIndex"]

    assert blocked.retry_state
    if blocked.retry_state.cause is Cause.REJECTED:
        return
    surface, page = place(blocked.request.lead)
    has_ended = blocked.retry_state.cause is Cause.PAST_END
    suspicion = replace(blocked.retry_state, refusals=MAX_REFUSALS - 1, cause=Cause.PAST_END)
    for operation in later:
        if operation.method == READ_PAGE and (surface, page) < place(operation) < (surface, inf):
            settlement.changes = [
                c for c in settlement.changes if c.request.lead.id != operation.id
            ]
            state = State.BLOCKED if has_ended else State.PENDING
            settlement.change(Request(blocked.request.document, [operation]), state, suspicion)
            if not has_ended:
                return


def settle_read(
    settlement: Settlement,
    envelope: Envelope,
    document: Document,
    waiting: Iterable[Request],
    history: list[Written],
    profile: Profile,
) -> None:
    version, text = profile.version_in(envelope, "read"), profile.text_in(envelope)
    if text is not None and profile.separator is None:
        profile.separator = find_separator(text, [write.text for write in history])
    if version is not None:
        settlement.versions[document.id] = version
        settlement.achieve(Progress.SOME)
    if exists := version is not None or text is not None:
        settlement.found(document)
    waiting = iter(waiting)
    if (head := next(waiting, None)) is None or head.lead.state in NEEDS_PERSON:
        return
    case = LookupCase(settlement, head, profile)
    case.entry, case.version = envelope if exists else None, version
    if case.method == APPEND and version is None and not case.retry.ran:
        settlement.versionless = envelope
    is_guarded = case.method == APPEND and needs_readback(head.lead, document)
    if text is not None:
        readback = Readback(text, is_ours=document.is_ours)
        if is_guarded:
            profile.replay_misses += case.is_replay
            _settle_readback(case, deque([head, *waiting]), readback, deque(history))
            return
        for write in history:
            if write.position < head.lead.position:
                readback.account_for(write.text)
        case.presence, case.is_untouched = readback.presence(head.text), readback.is_untouched
    if is_guarded:
        case.block(Cause.NO_TEXT)
    elif (
        case.is_created
        or case.retry.step is Step.READ
        or (case.method == APPEND and case.retry.ran)
    ):
        rules.apply(rules.AFTER_READ, case)


def _presence(request: Request, readback: Readback) -> Presence:
    lead = request.lead
    presence = readback.presence(request.text)
    if lead.replay_of is not None:
        return Presence.IN_PLACE if presence is Presence.WHOLE else presence
    if lead.sealed:
        return presence
    if not is_derived(lead.uuid):  # queued since the restore, with no key, and so new
        return Presence.ABSENT
    # The same line under another key is another write.
    return Presence.WHOLE if presence in PRESENT and readback.had(request.text) else presence


def _settle_readback(
    head: LookupCase, unfound: deque[Request], readback: Readback, history: deque[Written]
) -> None:
    """What the note shows is done, up to the first append that it lacks."""
    settlement, document = head.settlement, head.document
    while unfound and needs_readback(lead := unfound[0].lead, document):
        if lead.state in NEEDS_PERSON:
            return
        while history and history[0].position <= lead.position:
            if (write := history.popleft()).position < lead.position:
                readback.account_for(write.text)
        case = LookupCase(settlement, unfound.popleft(), head.profile)
        case.version, case.presence = head.version, _presence(case.request, readback)
        case.has_later_writes = (
            case.presence is Presence.ABSENT
            and bool(readback.surplus.strip())
            and any(readback.presence(write.text) in PRESENT for write in history if write.text)
        )
        rules.apply(rules.AFTER_READBACK, case)
        if case.retry.cause in (Cause.PARTLY_THERE, Cause.DELETED_INSIDE):
            return
        if case.presence is Presence.ABSENT:
            break
        readback.account_for(case.request.text)
    # The rest need no read-back of their own, if this one shows nothing of them.
    has_surplus = bool(readback.surplus.strip())
    cleared = ReadbackReason.REPLAY | ReadbackReason.RESTORED | ReadbackReason.RECREATED
    for request in unfound:
        if request.lead.state in NEEDS_PERSON or (
            has_surplus and _presence(request, readback) is not Presence.ABSENT
        ):
            cleared &= ~(
                ReadbackReason.REPLAY if request.lead.replay_of else ReadbackReason.RESTORED
            )
    is_unexplained = has_surplus and document.has(ReadbackReason.RESTORED)
    settlement.mark(document, on=ReadbackReason.SURPLUS if is_unexplained else 0, off=cleared)


def settle_failed_read(
    settlement: Settlement, head: Request, refusal: Envelope | None, profile: Profile
) -> None:
    case = LookupCase(settlement, head, profile)
    case.entry = refusal
    rules.apply(rules.AFTER_FAILED_READ, case)


def settle_unanswered_list(
    settlement: Settlement, troubled: list[Operation], profile: Profile
) -> None:
    """It was denied, unless its code is one with which RooQi has surely refused a request."""
    if (
        profile.names_refusals
        and settlement.code != profile.denial_code
        and any(
            head.retry_state
            and head.retry_state.refusals
            and head.retry_state.code == settlement.code
            for head in troubled
        )
    ):
        settlement.verdict = Verdict.REFUSED
    else:
        profile.denial_code = settlement.code


def settle_list(
    settlement: Settlement, entries: dict[str, Envelope], heads: list[Request], profile: Profile
) -> None:
    """`heads` are the next requests of the documents that are listed, or that wait for a list."""
    gave_versions = []
    cases = [LookupCase(settlement, head, profile) for head in heads]
    for case in sorted(cases, key=lambda case: -case.retry.refusals):
        document = case.document
        case.entry = entries.get(document.uuid)
        if needs_listing(case.lead, document):  # a new replay, perhaps against another library
            profile.replay_misses, profile.remembered_from = 0, None
        if document.is_pdf or (case.entry is not None and case.retry.step is not Step.CONFIRM):
            settlement.found(document)
        if not document.is_pdf and (case.method == CREATE or document.version is None):
            case.version = profile.version_in(case.entry, "list") if case.entry else None
            if case.version is not None or (
                case.is_created and case.retry.step is not Step.CONFIRM
            ):
                settlement.versions[document.id] = case.version
            if case.method == APPEND:
                gave_versions.append(case.version is not None)
        rules.apply(rules.AFTER_LIST, case)
    if gave_versions:
        settlement.achieve(Progress.SOME)
        profile.list_has_versions = any(gave_versions)
