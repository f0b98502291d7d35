"""Sole use of the bridge: one journaled batch at a time, also across a worker's crash."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import Final, NamedTuple

from rooqi_queue.bridge.base import Bridge, Call, Connection
from rooqi_queue.bridge.lanes import find_lane
from rooqi_queue.config import BridgeSettings
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.dialect.replies import Verdict, verdict_of
from rooqi_queue.core.errors import BridgeError
from rooqi_queue.core.messages import msg
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import USAGE_EXIT, Ending, Transcript
from rooqi_queue.core.settling.settlement import Settlement
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import batches, versions
from rooqi_queue.journal.writes.batches import Batch
from rooqi_queue.locks import lock_file, try_lock, wait_for_lock
from rooqi_queue.queueing import restore
from rooqi_queue.worker.lanes import Lanes, carries
from rooqi_queue.worker.reconcile import settle

# Every simulated bridge gives this name in its status, whatever command starts it.
SIMULATOR_NAME: Final = b"rooqi-sim"


class Interrupted(Exception):
    """`stop` was set while another worker had the bridge."""


class Opened(NamedTuple):
    """A batch that is journaled, and not yet sent."""

    batch: Batch
    stdin: bytes
    new_connection: Connection | None  # None if it goes on the one that is open


class BridgeRunner:
    def __init__(self, journal: Journal, bridge: Bridge, settings: BridgeSettings) -> None:
        self.journal, self.bridge, self._settings = journal, bridge, settings
        self.lanes = Lanes(journal, bridge, settings)
        self.profile = Profile()
        self.recovered: Settlement | None = None  # of the batch that a dead worker left
        self.approvals = 0  # windows that may have opened since it was taken
        self._stop = Event()
        self._is_attended = False
        self._lookups_expected = 0

    @contextmanager
    def taken(
        self, stop: Event, say: Callable[[str], None] = lambda _: None, *, stays: bool = False
    ) -> Iterator[None]:
        """Wait for any other worker, then close the batch that a dead one left open.

        With `stays`, an open connection outlasts the block, and the caller must end it.
        """
        self._stop, self.recovered, self._is_attended = stop, None, False
        self.approvals = self._lookups_expected = 0
        with self.journal.explained():
            lock = lock_file(self.journal.beside("worker"))
        with lock:
            if not try_lock(lock):
                say("Another worker is sending. Waiting for it to finish.")
                if not wait_for_lock(lock, stop):
                    raise Interrupted
            try:
                self._take_over(say)
                restore.cancel_again(self.journal)
                yield
            except BaseException:
                stays = False
                raise
            finally:
                if not stays:
                    self.lanes.disconnect()

    def _take_over(self, say: Callable[[str], None]) -> None:
        journal, overrides = self.journal, self._settings.profile
        with journal.writing():
            self.profile = profile = batches.load_profile(journal)
            if profile.overrides != overrides:
                profile.overrides, profile.list_has_versions = overrides, None
                versions.find_versions_again(journal, profile)
                journal.set("profile", profile)
            self.lanes.load()
            batch = batches.find_open_batch(journal)
        if batch is None:
            self.bridge.release()
            return
        say(f"Batch {batch.id} was left open. If its window is still up in RooQi, answer it.")
        with self._closing(batch, self.bridge.recover(batch.uuid, self._stop)) as settlement:
            self.recovered = settlement

    def why_unreachable(self) -> str | None:
        """Ask `status`, which opens no window. None means that RooQi is ready."""
        transcript = self.bridge.status()
        replies = envelopes.parse_all(transcript.stdout)
        if transcript.exit_code != 0:
            stderr = transcript.stderr.decode(errors="replace").strip()[-200:]
            return envelopes.code_of(replies[-1] if replies else None) or stderr or "no answer"
        self.profile.observe_status(replies)
        self._bind("simulated" if SIMULATOR_NAME in transcript.stdout else "real")
        return None

    def check_bridge(self) -> None:
        if why := self.why_unreachable():
            raise BridgeError(
                msg("RooQi is not running, or cannot be reached ({why}). Open it first.", why=why)
            )

    def _bind(self, kind: str) -> None:
        bound = self.journal.setting("bridge")
        if bound is None:
            self.journal.set("bridge", kind)
        elif bound != kind:
            raise BridgeError(
                msg(
                    "The journal {path} has been used with a {bound} RooQi, and this bridge is a "
                    "{kind} one. Nothing was sent. Give each its own journal.path, so that a "
                    "simulated write never passes for a real one.",
                    path=str(self.journal.path),
                    bound=bound,
                    kind=kind,
                )
            )

    def open_batch(self, plan: Plan, new_connection: Connection | None) -> Opened:
        """Inside a transaction. Without a new connection, it goes on the one that is open."""
        connection = self.lanes.number if new_connection is None else new_connection.transport
        return Opened(*batches.open_batch(self.journal, plan, connection), new_connection)

    @contextmanager
    def sending(self, opened: Opened) -> Iterator[tuple[Transcript, Settlement]]:
        """Send a batch that is already committed. The body shares the commit that closes it."""
        lanes, (batch, stdin, new_connection) = self.lanes, opened
        if new_connection:
            lanes.switch_to(new_connection, batch.connection_id)
        assert lanes.connection
        self.approvals += bool(new_connection)
        transcript = lanes.connection.send(Call(batch.uuid, batch.args, stdin), self._stop)
        self.approvals -= (
            transcript.ending is Ending.UNSTARTED or transcript.exit_code == USAGE_EXIT
        )
        with self._closing(batch, transcript) as settlement:
            is_fruitful = settlement.completed > 0 or settlement.verdict is Verdict.READY
            lanes.observe(transcript, is_first=bool(new_connection), is_fruitful=is_fruitful)
            yield transcript, settlement

    def cost_of_lookups(self, count: int) -> int:
        """The approvals that so many `read`s, with any `list` among them, take after `expect`."""
        lane = find_lane(self.journal, self._settings)
        if not carries(lane, Plan("read")):
            return count
        connections = math.ceil(count / self.lanes.grant) if self.lanes.grant else 1
        return min(count, connections + (not carries(lane, Plan("list"))))

    def expect(self, lookups: int) -> None:
        """Say that `ask` will be called so often, so that the look-ups may share an approval."""
        self._lookups_expected = lookups

    def ask(
        self, plan: Plan, before_window: Callable[[], None] = lambda: None
    ) -> tuple[Transcript, Settlement]:
        """Run a `list` or a `read` for a person. `before_window` may raise, to keep it shut."""
        lanes, connection = self.lanes, None
        if not lanes.covers(plan):
            before_window()
            self.check_bridge()
            is_shared = self._lookups_expected > 1 and carries(lanes.lane, plan)
            connection = lanes.new_connection(is_shared=is_shared)
        with self.journal.writing():
            opened = self.open_batch(plan, connection)
        with self.sending(opened) as (transcript, settlement):
            pass
        if is_lane_cut(transcript, settlement) and not self._stop.is_set():
            return self.ask(plan, before_window)  # on a new connection, or else by process
        return transcript, settlement

    @contextmanager
    def _closing(self, batch: Batch, transcript: Transcript) -> Iterator[Settlement]:
        # The batch's operations cannot have changed meanwhile: steering refuses them.
        with self.journal.writing():
            settlement = self._settle(batch, transcript)
            self._is_attended = settlement.verdict in (Verdict.READY, Verdict.REFUSED)
            yield settlement
        self.bridge.release()

    def _settle(self, batch: Batch, transcript: Transcript) -> Settlement:
        journal, timeout = self.journal, self._settings.approval_timeout
        if batch.command != "mcp":
            return settle(
                journal, batch, transcript, self.profile, timeout, is_attended=self._is_attended
            )
        code = "".join(map(envelopes.code_of, envelopes.parse_all(transcript.stdout)))
        settlement = Settlement(batch.id, verdict_of(transcript, code, timeout), code)
        batches.close_batch(journal, transcript, settlement)  # a list of tools settles no job
        return settlement


def is_lane_cut(transcript: Transcript, settlement: Settlement) -> bool:
    """Whether a shared connection ended through nobody's fault, so that another may follow."""
    return transcript.calls is not None and settlement.verdict is Verdict.CUT_OFF
