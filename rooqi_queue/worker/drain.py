"""The drain loop: plan, commit, send, settle, until nothing more can or should be sent."""

from collections.abc import Callable
from threading import Event
from typing import Final, NamedTuple

from rooqi_queue.bridge.base import Connection
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.core.errors import BridgeError, OutOfReach
from rooqi_queue.core.messages import msg
from rooqi_queue.core.model import Chain, Stage
from rooqi_queue.core.planning.planner import Memory, Plan, choose
from rooqi_queue.core.protocol import MAX_REQUESTS, Envelope, Transcript, to_json
from rooqi_queue.core.settling.settlement import Settlement
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries import connections, waiting
from rooqi_queue.journal.writes import sync, transitions, worker_state
from rooqi_queue.journal.writes.ledger import last_operation
from rooqi_queue.results.sending import DrainReport, Reason, Stop
from rooqi_queue.worker import reports
from rooqi_queue.worker.backlog import foresee, load_backlog
from rooqi_queue.worker.lanes import approvals_with, carries, with_safe_lead
from rooqi_queue.worker.narrator import Listener, Narrator
from rooqi_queue.worker.runner import BridgeRunner, Interrupted, Opened, is_lane_cut

_STOPS: Final = {
    Verdict.DENIED: Stop.DENIED,
    Verdict.TIMED_OUT: Stop.TIMED_OUT,
    Verdict.HUNG: Stop.HUNG,
    Verdict.CUT_OFF: Stop.CLOSED,
    Verdict.UNSTARTED: Stop.CLOSED,
}


class _Next(NamedTuple):
    plan: Plan
    opened: Opened


class Drain:
    """One run of the loop.

    `may_open` is asked before each window, with the count so far. One approval covers at most
    `max_writes` requests. With `stays`, a connection is left open for the next drain.
    """

    def __init__(
        self,
        runner: BridgeRunner,
        stop: Event,
        may_open: Callable[[int], bool],
        listener: Listener | None = None,
        *,
        max_writes: int | None = None,
        stays: bool = False,
    ) -> None:
        self._runner, self._journal, self._lanes = runner, runner.journal, runner.lanes
        self._stop, self._may_open, self._narrator = stop, may_open, Narrator(listener)
        self._max_writes, self._stays = max_writes, stays
        self._memory = Memory(needs_list=bool(runner.journal.setting("restored")))
        self._completed = 0  # requests
        self._last_announced = 0  # the newest operation when the connection was opened
        self._is_approval_spent = False
        self._blocked: set[int] = set()
        self._detail = ""

    def run(self) -> DrainReport:
        runner, journal = self._runner, self._journal
        with journal.reading():
            known = connections.last_closed_batch(journal)
        try:
            say = self._narrator.listener or (lambda _: None)
            with runner.taken(self._stop, say, stays=self._stays):
                if runner.recovered:
                    self._tally(runner.recovered)
                # Denying another worker's window, while we waited for it, answers ours too.
                is_denied = connections.was_denied_after(journal, known)
                step = Stop.DENIED if is_denied else self._begin()
                while isinstance(step, _Next):
                    step = self._send(*step)
                self._conclude(stop := step)
        except Interrupted:
            stop = Stop.INTERRUPTED
        except OutOfReach as error:
            stop, self._detail = Stop.CLOSED, str(error)
        with journal.reading():
            jobs = waiting.job_counts(journal)
        message = reports.MESSAGES[stop].format(self._detail and f" ({self._detail})")
        return DrainReport(
            stop, message, runner.approvals, self._completed, jobs, sorted(self._blocked)
        )

    def _begin(self) -> _Next | Stop:
        """Ask `status` outside any transaction, and only once there is work."""
        with self._journal.writing():
            plan = self._plan_or_stop()
        if isinstance(plan, Stop):
            return plan
        self._memory = Memory(needs_list=bool(self._journal.setting("restored")))
        return self._check_status() or self._open_next()

    def _open_next(self) -> _Next | Stop:
        with self._journal.writing():
            if isinstance(plan := self._plan_or_stop(), Stop):
                return plan
            if self._is_covered(plan):
                plan.requests, connection = plan.requests[: self._room()], None
            else:
                plan.requests = plan.requests[: self._max_writes]
                plan, connection = self._connect(plan)
            return _Next(plan, self._runner.open_batch(plan, connection))

    def _room(self) -> int:
        """How many more requests the open connection's approval covers."""
        most = self._max_writes
        return MAX_REQUESTS if most is None else most - self._lanes.requests_sent

    def _is_covered(self, plan: Plan) -> bool:
        return self._lanes.covers(plan) and self._room() > 0 and not self._is_approval_spent

    def _connect(self, plan: Plan) -> tuple[Plan, Connection]:
        """Take the lane where it saves approvals, and say what the next one is for."""
        runner, lane, narrator = self._runner, self._lanes.lane, self._narrator
        self._last_announced = last_operation(self._journal) if lane else 0
        self._is_approval_spent = False
        if not (lane or narrator.listener):
            return plan, self._lanes.new_connection(is_shared=False)
        foreseen = foresee(self._journal, runner.profile)
        left = approvals_with(lane, foreseen)
        is_worthwhile = carries(lane, plan) and (left < foreseen.approvals or self._stays)
        led = with_safe_lead(plan, runner.profile) if is_worthwhile else None
        plan, connection = led or plan, self._lanes.new_connection(is_shared=led is not None)
        if narrator.listener:
            number = runner.approvals + 1
            window = reports.window_for(self._journal, [plan], number, runner.approvals + left)
            if led:
                window = reports.shared(self._journal, window, foreseen, lane, self._max_writes)
                narrator.expect(self._completed, foreseen.requests)
            elif number == 1 and (hint := self._lanes.hint(left)):
                narrator.add(hint)
            narrator.add(window)
        return plan, connection

    def _send(self, plan: Plan, opened: Opened) -> _Next | Stop:
        if opened.new_connection is None:
            self._narrator.progress(self._completed)
        self._narrator.tell()
        had_lane = self._lanes.lane is not None
        with self._runner.sending(opened) as (transcript, settlement):
            self._tally(settlement)
            # `Lanes` bounds the crashes of an MCP server, which need not mean that RooQi is stuck.
            if settlement.completed or not _is_lane_crash(transcript, settlement):
                self._memory.observe(plan, settlement)
            if settlement.verdict is Verdict.READY:
                return self._open_next()  # one commit closes this batch and opens the next
        if had_lane and self._lanes.lane is None:
            self._narrator.add(self._lanes.why_off)
        return self._reason_to_stop(transcript, settlement) or self._open_next()

    def _plan_or_stop(self) -> Plan | Stop:
        if self._stop.is_set():
            return Stop.INTERRUPTED
        if (plan := self._plan()) is None:
            if not (envelope := self._memory.versionless):
                return Stop.FINISHED
            self._detail = f"`read` answered {_outline(envelope)}"
            return Stop.NO_VERSION
        if self._journal.setting("paused"):
            return Stop.PAUSED
        if self._memory.is_stalled:
            return Stop.STALLED
        is_allowed = self._is_covered(plan) or self._may_open(self._runner.approvals)
        return plan if is_allowed else Stop.LIMIT

    def _plan(self) -> Plan | None:
        journal, profile, now = self._journal, self._runner.profile, self._journal.now()
        tallies = journal.tallies()
        if tallies[Stage.LATER]:
            transitions.wake_due(journal, now)
            tallies = journal.tallies()
        if not self._memory.needs_list and sync.memo(journal, sync.RESTORE):
            from rooqi_queue.sources.sync.restore import note_to_read

            if note := note_to_read(journal):
                return Plan("read", document=note)
            tallies = journal.tallies()
        backlog = load_backlog(journal, tallies, now)
        lanes = self._lanes
        if lanes.is_connected and self._max_writes is None and self._last_announced:
            # The person approved what was announced. Jobs that came later need another window.
            announced = list(filter(self._was_announced, backlog.chains))
            backlog.chains = announced or backlog.chains
            self._is_approval_spent = not announced
        plan = choose(backlog, profile, self._memory)
        if plan and plan.command == "pdf" and lanes.is_connected and not lanes.covers(plan):
            # It would end the connection, so the notes go first.
            backlog.chains = [chain for chain in backlog.chains if not chain.document.is_pdf]
            return choose(backlog, profile, self._memory) or plan
        return plan

    def _was_announced(self, chain: Chain) -> bool:
        """What a restored note lacks is queued once it is read, and was announced with the read."""
        return chain.head.id <= self._last_announced or chain.document.uuid in self._memory.seen

    def _check_status(self) -> Stop | None:
        if why := self._runner.why_unreachable():
            self._detail = why
            return Stop.CLOSED
        return None

    def _tally(self, settlement: Settlement) -> None:
        self._completed += settlement.completed
        for change in settlement.changes:
            if change.state is State.BLOCKED:
                self._blocked.update(operation.job_id for operation in change.request.operations)

    def _reason_to_stop(self, transcript: Transcript, settlement: Settlement) -> Stop | None:
        if self._stop.is_set():
            return Stop.INTERRUPTED
        self._detail = settlement.code
        if transcript.is_approved:
            return None
        if closed := self._check_status():
            return closed
        if settlement.verdict is Verdict.UNSTARTED:
            raise BridgeError(
                msg(
                    "The bridge could not be started: {cause}. Nothing is lost; mend that and run "
                    "`rooqi-queue drain` again.",
                    cause=transcript.stderr.decode(errors="replace"),
                )
            )
        is_nameless = transcript.calls or self._runner.profile.echoes_ids is False
        if settlement.verdict is Verdict.DENIED and is_nameless:
            self._detail += "; " * bool(self._detail)
            self._detail += "or RooQi refused the first request, as its replies do not say which"
        return None if is_lane_cut(transcript, settlement) else _STOPS.get(settlement.verdict)

    def _conclude(self, stop: Stop) -> None:
        journal, has_sent = self._journal, self._runner.approvals or self._completed
        if stop not in (Stop.FINISHED, Stop.LIMIT):
            self._lanes.disconnect()
        with journal.writing():
            if stop is Stop.STALLED:  # or `work` would try five more
                worker_state.set_back(journal, Reason.STALLED)
            elif stop is Stop.FINISHED and has_sent and journal.setting("restored"):
                journal.set("restored", False)


def _is_lane_crash(transcript: Transcript, settlement: Settlement) -> bool:
    is_over = transcript.calls is not None and not transcript.is_connected
    return is_over and settlement.verdict is Verdict.FAILED


def _outline(envelope: Envelope) -> str:
    """The envelope without any string long enough to be a note's text."""
    for path, value in list(envelopes.walk(envelope)):
        if isinstance(value, str) and len(value) > 64:
            envelopes.value_at(envelope, path[:-1])[path[-1]] = "…"
    return to_json(envelope)[:2000]
