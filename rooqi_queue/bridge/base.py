"""The interface that the worker knows a bridge by. A connection costs one approval."""

from abc import ABC, abstractmethod
from collections.abc import Set
from threading import Event
from typing import ClassVar

from msgspec import Struct

from rooqi_queue.core.protocol import Ending, Transcript


class Call(Struct, frozen=True):
    """One batch, as `rooqi` would be given it. Its `id` is never used for another."""

    id: str
    args: list[str]
    stdin: bytes = b""


class Connection(ABC):
    """Nothing starts before the first `send`, so that the journal can come first."""

    transport: ClassVar[str]

    @property
    @abstractmethod
    def is_open(self) -> bool:
        """Whether it can carry a batch."""

    @abstractmethod
    def send(self, call: Call, stop: Event) -> Transcript:
        """Carry one batch to its end, or give up at the deadline or when `stop` is set."""

    def close(self) -> None:  # noqa: B027 - a process ends with its batch
        """When this returns, its process is gone."""


class Bridge(ABC):
    """A way to reach `rooqi`. It reports what happened, and draws no conclusions from it."""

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


class Lane(ABC):
    """A transport whose one approval carries many batches. bridge/lanes/ has a module for each.

    Its connections call for each request in turn, so they set `Transcript.calls`.
    """

    @property
    @abstractmethod
    def methods(self) -> Set[str]:
        """What it carries: the methods of requests, `list` and `read`. The rest goes by process."""

    @abstractmethod
    def connect(self, bridge: Bridge) -> Connection | None:
        """None if it cannot go by way of this bridge."""

    @abstractmethod
    def give_up(self, ending: Ending) -> str:
        """It has failed with this ending, and the drain goes on by process. What to tell of it."""


class OneBatch(Connection):
    """A process of `run`, `pdf`, `list` or `read`."""

    transport = "process"

    def __init__(self, bridge: Bridge) -> None:
        self._bridge, self._is_used = bridge, False

    @property
    def is_open(self) -> bool:
        return not self._is_used

    def send(self, call: Call, stop: Event) -> Transcript:
        self._is_used = True
        return self._bridge.run(call, stop)
