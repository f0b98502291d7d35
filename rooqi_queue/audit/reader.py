"""Reading many notes from RooQi, for `pull` and `verify --remote`."""

from collections.abc import Callable
from threading import Event
from typing import NamedTuple

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.core.errors import BridgeError
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import READY, Envelope
from rooqi_queue.worker.runner import BridgeRunner, Interrupted


class Shown(NamedTuple):
    text: str
    reply: Envelope


class Reader:
    """With the runner taken. Whatever ends the reading raises BridgeError or Interrupted."""

    def __init__(
        self, runner: BridgeRunner, stop: Event, before_window: Callable[[], None] = lambda: None
    ) -> None:
        self._runner, self._stop, self._before_window = runner, stop, before_window
        self._listed: dict[str, Envelope] | None = None

    def listed(self) -> dict[str, Envelope]:
        """RooQi is asked only once."""
        if self._listed is None:
            self._listed = envelopes.listed_documents(self._ask(Plan("list")) or [])
        return self._listed

    def read(self, uuid: str) -> Shown | None:
        """None if RooQi will not show this one note."""
        if self._listed is not None and uuid not in self._listed:
            return None
        if (replies := self._ask(Plan("read", document=uuid))) is None:
            return None
        reply = self._runner.profile.reply_to_read(replies)
        if (text := self._runner.profile.text_in(reply)) is None:
            raise BridgeError("No text was found in RooQi's reply; set bridge.profile.text.")
        return Shown(text, reply)

    def _ask(self, plan: Plan) -> list[Envelope] | None:
        if self._stop.is_set():
            raise Interrupted
        transcript, settlement = self._runner.ask(plan, self._before_window)
        replies, verdict = envelopes.parse_all(transcript.stdout), settlement.verdict
        if verdict is Verdict.READY:
            return replies
        if verdict not in (Verdict.DENIED, Verdict.DOUBTED, Verdict.REFUSED):
            raise BridgeError(f"The bridge's `{plan.command}` ended as {verdict}.")
        if (uuid := plan.document) is None:
            cause = "RooQi refused `list`" if transcript.is_approved else "The approval was denied"
            raise BridgeError(f"{cause} ({settlement.code or 'no code'}).")
        named = envelopes.uuids_in([reply for reply in replies if reply["code"] != READY])
        # A refusal that names no note looks like a denial. An approved `list` tells them apart.
        if verdict is Verdict.REFUSED or uuid in named or uuid not in self.listed():
            return None
        raise BridgeError(f"The approval was denied, or RooQi will not show {uuid}.")


def titles_in(envelope: Envelope) -> list[str]:
    found = (value for path, value in envelopes.walk(envelope) if path[-1] == "title")
    return [title for title in found if isinstance(title, str)]
