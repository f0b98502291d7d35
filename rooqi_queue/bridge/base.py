"""The one interface that the worker knows a bridge by."""

from abc import ABC, abstractmethod
from threading import Event

from msgspec import Struct

from rooqi_queue.core.protocol import Ending, Transcript


class Call(Struct, frozen=True):
    """One bridge process. Its `id` is never used for another."""

    id: str
    args: list[str]
    stdin: bytes = b""


class Bridge(ABC):
    """A transport. It reports what happened, and draws no conclusions from it."""

    @abstractmethod
    def status(self) -> Transcript:
        """Run `status`, which opens no window. Raises BridgeError if there is no bridge."""

    @abstractmethod
    def run(self, call: Call, stop: Event) -> Transcript:
        """Run one process to its end, or kill it at the deadline or when `stop` is set."""

    def recover(self, call_id: str, stop: Event) -> Transcript:
        """What is left of a call whose worker died. When this returns, its process is gone."""
        return Transcript(ending=Ending.LOST)

    def release(self) -> None:  # noqa: B027 - most transports keep nothing
        """Every call so far is journaled, so whatever was kept of them can go."""
