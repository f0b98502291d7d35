"""What a blocked or uncertain job tells a person: what happened, and remedies that can work."""

from typing import Final

from msgspec.structs import replace

from rooqi_queue.core.messages import Message, msg
from rooqi_queue.core.model import Cause, Operation, RetryState
from rooqi_queue.core.protocol import ANNOTATE
from rooqi_queue.core.states import State

_ACTIONS: Final = ("retry", "resolve", "recreate", "stop_syncing", "cancel")
_RETRY = msg("Once the cause is mended, `rooqi-queue retry {job}` tries again.")
_CANCEL = msg("`rooqi-queue cancel {job}` gives up.")
_RESOLVE = msg(
    "After looking in RooQi: `rooqi-queue resolve {job} --present --seen {write}`, "
    "or the same with `--absent`."
)
_NEW_ID = msg("`rooqi-queue resolve {job} --absent --seen {write}` writes it under a new ID.")
_PICK = msg("If the note is there, run `rooqi-queue retry {job}` and pick it in RooQi's window.")
_RECREATE = msg("If you deleted it, `rooqi-queue recreate {job}` makes it again, whole.")
_STOP = msg("`rooqi-queue stop-syncing {job}` drops what waits for it, and syncs it no more.")
_WRITE = msg("If it is missing and you want it back, run `rooqi-queue retry {job}`.")

BLOCKS: Final[dict[Cause, tuple[Message, ...]]] = {
    Cause.REFUSED: (msg("RooQi refused it ({code})."), _RETRY, _CANCEL),
    Cause.REJECTED: (
        msg("The bridge rejected it as bad input, and opened no window. It said: {code}"),
        msg("`rooqi-queue cancel {job}` drops it, so that you can queue it corrected."),
        msg("If bridge.command was at fault, mend that and run `rooqi-queue retry {job}`."),
    ),
    Cause.PINNED: (
        msg("RooQi refused it ({code}). Its expectedVersion was pinned, and may be out of date."),
        msg("`rooqi-queue cancel {job}` drops it, so that you can queue it with a new version."),
    ),
    Cause.SHOWS_TEXT: (
        msg(
            "RooQi refuses it ({code}). The note shows the same text, which may be this write or "
            "may have been there already."
        ),
        _RESOLVE,
    ),
    Cause.ID_SPENT: (
        msg(
            "The note was edited, and RooQi refuses this write's ID with the note's new version "
            "({code}). A read-back does not show its text."
        ),
        _NEW_ID,
        _CANCEL,
    ),
    Cause.GONE: (
        msg(
            "Its note is no longer in RooQi, or is not visible to the bridge because it was not "
            "picked in the approval window ({code})."
        ),
        _RECREATE,
        _STOP,
        _PICK,
    ),
    Cause.NOT_VISIBLE: (
        msg(
            "Its note is not visible to the bridge ({code}). The document ID may be wrong, or the "
            "note was not picked in the approval window, or it is no longer in RooQi."
        ),
        _PICK,
        _CANCEL,
    ),
    Cause.UNREADABLE: (msg("The bridge fails to read its note ({code})."), _PICK, _CANCEL),
    Cause.NO_TEXT: (
        msg("The note must be read back first, and no text was found in RooQi's reply."),
        msg("Set bridge.profile.text, and run `rooqi-queue retry {job}`."),
        _RESOLVE,
    ),
    Cause.PARTLY_THERE: (
        msg(
            "The note already shows this text or some of it, so writing it might double something."
        ),
        _RESOLVE,
    ),
    Cause.DELETED_INSIDE: (
        msg(
            "The note lacks this text but has what was written after it, so it may have been "
            "deleted on purpose. It could only go at the note's end."
        ),
        _NEW_ID,
        _CANCEL,
    ),
    Cause.DELETED_AT_END: (
        msg(
            "The note lacks everything from this text on, so that may have been deleted on purpose."
        ),
        _NEW_ID,
        _CANCEL,
    ),
    Cause.HOLLOW: (
        msg(
            "RooQi accepted the create, but does not list the note. Either it was not picked in "
            "the approval window, or it is gone and RooQi remembers its old IDs."
        ),
        _RECREATE,
        _PICK,
    ),
    Cause.UNCONFIRMED: (
        msg(
            "RooQi does not confirm this annotation, and may only have forgotten its ID, so "
            "sending it again might double it."
        ),
        _WRITE,
        _CANCEL,
    ),
    Cause.QUERY_REFUSED: (
        msg("RooQi refused the query ({code}), as it may for an absent annotation."),
        _CANCEL,
    ),
    Cause.PAST_END: (
        msg("RooQi refused earlier pages too ({code}), so the PDF seems to end before this one."),
        _CANCEL,
    ),
    Cause.STRAY: (
        msg(
            "The journal was restored, and RooQi holds notes of ours that no file, row or entry "
            "has claimed again. This may be one of them under another name."
        ),
        _WRITE,
        _CANCEL,
    ),
}


def explain(operation: Operation) -> tuple[str, str, list[str]]:
    """The reason and the remedies in the reader's language, and the actions that they name."""
    retry_state = operation.retry_state or RetryState()
    reasons: list[Message]
    if operation.state == State.BLOCKED:
        reason, *remedies = BLOCKS[retry_state.cause or Cause.REFUSED]
        reasons = [reason]
        if retry_state.ran and retry_state.unanswered and _RESOLVE not in remedies:
            reasons.append(msg("An attempt got no reply, so it may be in RooQi already."))
            if operation.method == ANNOTATE:
                reasons.append(msg("If its query says so, set bridge.profile.pdf_applied."))
        if retry_state.ran and retry_state.cause in (Cause.REFUSED, Cause.PINNED):
            remedies.append(_RESOLVE)  # a refused write may have landed
    else:
        unproved = msg("It was sent, and no answer proves that it was written.")
        reasons = [msg("Its last answer: {code}.") if retry_state.code else unproved]
        remedies = [msg("`rooqi-queue drain` settles it, without writing it twice.")]
    values: dict[str, str | int | Message] = {
        "job": operation.job_id,
        "write": (operation.merged_as or operation.uuid)[:8],
        "code": retry_state.code or msg("no code"),
    }

    def told(sentences: list[Message]) -> str:
        return " ".join(str(replace(sentence, values=values)) for sentence in sentences)

    advice = "".join(sentence.template for sentence in remedies).replace("-", "_")
    actions = [action for action in _ACTIONS if f"rooqi_queue {action} " in advice]
    return told(reasons), told(remedies), actions
