"""`list` and `read`, asked for by a person. Each costs one approval."""

from threading import Event

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.core.errors import BridgeError, InputError
from rooqi_queue.core.messages import msg
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import Envelope
from rooqi_queue.queueing.resolve_id import note_named
from rooqi_queue.results.sending import Listing, Reading
from rooqi_queue.worker.runner import BridgeRunner


def list_documents(runner: BridgeRunner) -> Listing:
    replies = _ask(runner, "list")
    return Listing(envelopes.listed_documents(replies), replies)


def read_note(runner: BridgeRunner, document: str) -> Reading:
    with runner.journal.reading():
        uuid = note_named(runner.journal, document, titles_too=True)
    if uuid is None:
        raise InputError(
            f"{document!r:.80} is neither a document's UUID nor a note's key or title."
        )
    replies = _ask(runner, "read", uuid)
    reply = runner.profile.reply_to_read(replies)
    return Reading(uuid, runner.profile.text_in(reply), reply)


def _ask(runner: BridgeRunner, command: str, document: str | None = None) -> list[Envelope]:
    with runner.taken(Event()):
        transcript, settlement = runner.ask(Plan(command, document=document))
    if settlement.verdict is not Verdict.READY:
        cause = msg(
            "The bridge's `{command}` ended as {verdict}",
            command=command,
            verdict=settlement.verdict,
        )
        if settlement.verdict in (Verdict.DENIED, Verdict.DOUBTED, Verdict.REFUSED):
            unseen = msg("The approval was denied, or the note is not visible to the bridge")
            cause = unseen if document else msg("The approval was denied")
        code = f" ({settlement.code})" if settlement.code else ""
        raise BridgeError(
            msg(
                "{cause}{code}. Nothing was written; run the command again.", cause=cause, code=code
            )
        )
    return envelopes.parse_all(transcript.stdout)
