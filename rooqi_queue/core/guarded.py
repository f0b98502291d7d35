"""Settling writes after a replay or a restore, when their IDs alone may not protect us."""

from collections import deque
from typing import TYPE_CHECKING, Final

from rooqi_queue.core.protocol import CREATE
from rooqi_queue.core.readback import Presence, Readback
from rooqi_queue.core.settling import Settlement, trouble_of
from rooqi_queue.core.states import State
from rooqi_queue.core.work import (
    Document,
    Operation,
    Request,
    Step,
    Trouble,
    Wary,
    is_guarded,
    needs_listing,
)

if TYPE_CHECKING:
    from rooqi_queue.core.lookups import Written

NOT_FOUND_YET: Final = Wary.UNSEEN | Wary.UNLISTED
_PRESENT: Final = (Presence.UNMISTAKABLE, Presence.IN_PLACE)
_MAY_BE_THERE: Final = (
    "The note already shows this text or some of it, so writing it might double something."
)
_LEAVES_A_GAP: Final = (
    "The note lacks this text but has what was written after it, so it may have been deleted "
    "on purpose. It could only go at the note's end."
)
_HOLLOW: Final = (
    "RooQi accepted the create, but does not list the note. Either the note is not picked in "
    "the approval window, or it is gone and RooQi remembers its old IDs; then only "
    "`resolve --absent` rebuilds it."
)
_UNLISTED: Final = (
    "RooQi does not list its note. Pick the note in the approval window or, if it is gone, "
    "cancel this job and replay the whole note with `replay --document`."
)


def mark(
    settlement: Settlement, document: Document, *, on: Wary | None = None, off: Wary | None = None
) -> None:
    wary = document.wary & ~int(off or 0) | int(on or 0)
    if wary != document.wary:
        settlement.wary[document.id] = document.wary = wary
        settlement.informed = True


def settle_listing(settlement: Settlement, head: Request, *, is_listed: bool) -> bool:
    """What `list` means for a note that a replay or a restore has yet to find.

    Says whether that has settled `head` for now.
    """
    lead, document = head.lead, head.document
    is_accepted = bool(lead.trouble and lead.trouble.step is Step.CONFIRM)
    if is_listed and is_accepted:  # so the note is new, and holds nothing that we do not know
        mark(settlement, document, off=Wary(document.wary))
        settlement.finish(head)
    elif is_listed:
        mark(settlement, document, off=NOT_FOUND_YET)
        return False
    elif is_accepted:
        mark(settlement, document, off=Wary.UNLISTED)
        if lead.replay_of is None:
            settlement.finish(head)
        else:
            settlement.block(head, trouble_of(head), _HOLLOW)
    elif not needs_listing(lead, document):
        return False
    elif lead.method == CREATE:
        mark(settlement, document, on=Wary.UNLISTED)
    else:
        settlement.block(head, trouble_of(head), _UNLISTED)
    return True


def _presence(request: Request, readback: Readback) -> Presence:
    lead = request.lead
    presence = readback.presence(request.text)
    if lead.replay_of is not None:
        return Presence.IN_PLACE if presence is Presence.WHOLE else presence
    if lead.sealed:
        return presence
    if lead.uuid[14] != "5":  # a random ID: queued since the restore, with no key, and so new
        return Presence.ABSENT
    # The same line under another key is another write.
    return Presence.WHOLE if presence in _PRESENT and readback.had(request.text) else presence


def _reason(operation: Operation) -> Wary:
    return Wary.RESTORED if operation.replay_of is None else Wary.REPLAY


def settle_guarded(
    settlement: Settlement, waiting: list[Request], readback: Readback, history: "list[Written]"
) -> None:
    """The note's text decides. What it shows is done, up to the first append that it lacks."""
    document = waiting[0].document
    ahead = deque(write for write in history if write.position >= waiting[0].lead.position)
    unfound = deque(waiting)
    while unfound and is_guarded(lead := unfound[0].lead, document):
        if lead.state == State.BLOCKED:
            return None
        request = unfound.popleft()
        while ahead and ahead[0].position <= lead.position:
            if (write := ahead.popleft()).position < lead.position:
                readback.account_for(write.text)
        presence = _presence(request, readback)
        if presence in _PRESENT:
            readback.account_for(request.text)
            settlement.finish(request)
            continue
        if presence is not Presence.ABSENT:
            return settlement.block(request, trouble_of(request), _MAY_BE_THERE)
        later = (readback.presence(one.text) for one in ahead if one.text)
        if lead.replay_of and readback.surplus.strip() and any(one in _PRESENT for one in later):
            return settlement.block(request, trouble_of(request), _LEAVES_A_GAP)
        ran = bool(lead.trouble and lead.trouble.ran)
        settlement.keep(request, Trouble(ran=ran, known_absent=True))
        break
    has_surplus = bool(readback.surplus.strip())
    cleared = Wary.REPLAY | Wary.RESTORED
    for request in unfound:
        if request.lead.state == State.BLOCKED or (
            has_surplus and _presence(request, readback) is not Presence.ABSENT
        ):
            cleared &= ~_reason(request.lead)
    is_unexplained = has_surplus and document.wary & Wary.RESTORED
    return mark(settlement, document, on=Wary.SURPLUS if is_unexplained else None, off=cleared)
