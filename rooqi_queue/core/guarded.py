"""Settling appends after a replay or a restore, from a read-back of their note."""

from collections import deque
from typing import TYPE_CHECKING, Final

from rooqi_queue.core.profile import Profile
from rooqi_queue.core.readback import Presence, Readback
from rooqi_queue.core.settling import Settlement, trouble_of
from rooqi_queue.core.states import State
from rooqi_queue.core.work import Request, Trouble

if TYPE_CHECKING:
    from rooqi_queue.core.lookups import Written

_PRESENT: Final = (Presence.UNMISTAKABLE, Presence.IN_PLACE)
_MAY_BE_THERE: Final = (
    "The note already shows some of this text, or text that belongs after it, so writing "
    "it might double something."
)


def settle_guarded(
    settlement: Settlement,
    waiting: list[Request],
    readback: Readback,
    history: "list[Written]",
    profile: Profile,
) -> None:
    """After a replay or a restore the IDs may not protect us, so the note's text decides."""
    document = waiting[0].document
    ahead = deque(write for write in history if write.position > waiting[0].lead.position)
    unfound = deque(waiting)
    while unfound and unfound[0].lead.state != State.BLOCKED:
        request, lead = unfound[0], unfound[0].lead
        while ahead and ahead[0].position <= lead.position:
            if (write := ahead.popleft()).position < lead.position:
                readback.account_for(write.text)
        presence = readback.presence(request.text)
        is_replay = lead.replay_of is not None
        if presence in _PRESENT or (is_replay and presence is Presence.WHOLE):
            readback.account_for(request.text)
            settlement.finish(unfound.popleft())
            continue
        later = [one.text for one in list(unfound)[1:]] + [one.text for one in ahead if one.text]
        signs = set() if readback.is_untouched else set(map(readback.presence, later))
        # A replayed write that is missing from before others was deleted on purpose.
        if presence is not Presence.ABSENT or (is_replay and not signs.isdisjoint(_PRESENT)):
            return settlement.block(request, trouble_of(request), _MAY_BE_THERE)
        profile.library_differs |= is_replay
        ran = bool(lead.trouble and lead.trouble.ran)
        settlement.keep(request, Trouble(ran=ran, known_absent=True))
        if signs - {Presence.ABSENT}:
            return None
        break
    if not unfound or unfound[0].lead.state != State.BLOCKED:
        settlement.cleared.append(document.id)
    return None
