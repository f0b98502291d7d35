"""Draining under the approval policy, one step at a time."""

import logging
from threading import Event
from typing import Final

from rooqi_queue.config.worker import WorkerSettings
from rooqi_queue.core.errors import BridgeError
from rooqi_queue.core.messages import Message, msg
from rooqi_queue.journal.queries import waiting
from rooqi_queue.journal.writes import batches, worker_state
from rooqi_queue.journal.writes.worker_state import Facts
from rooqi_queue.results.sending import DrainReport, Reason, Stop, Window
from rooqi_queue.worker.backlog import wake
from rooqi_queue.worker.drain import Drain
from rooqi_queue.worker.notifications import Notify
from rooqi_queue.worker.policy import Hold, Policy
from rooqi_queue.worker.runner import BridgeRunner

log = logging.getLogger(__name__)

EXPLANATIONS: Final = {
    Reason.PAUSED: msg("The queue is paused. Run `rooqi-queue resume`."),
    Reason.DENIED: msg(
        "The last approval was denied. `rooqi-queue resume` or `drain` ends the quiet."
    ),
    Reason.UNANSWERED: msg("The last window got no answer. `rooqi-queue drain` sends now."),
    Reason.STALLED: msg("RooQi completes nothing. `rooqi-queue drain` tries again and shows why."),
    Reason.NO_VERSION: msg("RooQi's replies show no note version. `rooqi-queue drain` shows them."),
    Reason.CLOSED: msg(
        "RooQi is not running, or cannot be reached. Sending goes on once it is open."
    ),
    Reason.ERROR: msg("The bridge cannot be used. Run `rooqi-queue doctor`."),
    Reason.BUDGET: msg("Today's worker.daily_budget is spent. `rooqi-queue drain` sends now."),
    Reason.HOURS: msg("It is outside worker.hours. `rooqi-queue drain` sends now."),
    Reason.LINGER: msg("The batch is given time to fill. `rooqi-queue drain` sends now."),
}
_SETBACKS: Final = {
    Stop.STALLED: Reason.STALLED,
    Stop.NO_VERSION: Reason.NO_VERSION,
    Stop.CLOSED: Reason.CLOSED,
}


def explain(hold: Hold, facts: Facts) -> str:
    detail = facts.setback.detail if facts.setback and hold.reason is Reason.ERROR else ""
    return str(detail or EXPLANATIONS[hold.reason])


class Worker:
    """Setting `wake` says that a person wants a drain now, whatever the policy."""

    def __init__(
        self,
        runner: BridgeRunner,
        settings: WorkerSettings,
        notify: Notify,
        stop: Event,
        wake: Event,
    ) -> None:
        self._journal, self._runner, self._policy = runner.journal, runner, Policy(settings)
        self._notify, self._stop, self._wake = notify, stop, wake
        self._is_forced = False
        self._last_reason: Reason | None = None

    def step(self) -> float | None:
        """Drain if that is allowed. Returns when to step again, unless the journal changes."""
        journal = self._journal
        self._is_forced = False
        wake(journal)
        facts = self._facts()
        with journal.reading():
            is_left_open = batches.find_open_batch(journal) is not None
        kept_until = self._keep_connection(facts)
        wait = self._policy.hold(facts, journal.now(), is_connected=kept_until is not None)
        is_allowed = facts.waiting_since and not wait
        if self._is_asked() or is_allowed or is_left_open:
            self._drain()
            before, facts = facts, self._facts()
            if facts.last_batch != before.last_batch:
                return journal.now()
        hold = self._policy.hold(facts, journal.now()) if facts.waiting_since else None
        if hold and hold.reason not in (self._last_reason, Reason.LINGER):
            log.info("Holding back. %s", explain(hold, facts))
        self._last_reason = hold.reason if hold else None
        with journal.reading():
            times = [waiting.next_due(journal), kept_until]
        times += [reason.until for reason in (hold, wait) if reason]
        return min(filter(None, times), default=None)

    def _keep_connection(self, facts: Facts) -> float | None:
        """End the last drain's connection if its time is over, or else say when it will be."""
        lanes, seconds = self._runner.lanes, self._policy.keep_connection
        age = self._journal.now() - lanes.opened_at
        if lanes.is_connected and not facts.paused and 0 <= age < seconds:
            return lanes.opened_at + seconds
        self.close()
        return None

    def close(self) -> None:
        self._runner.lanes.disconnect()

    def _facts(self) -> Facts:
        return worker_state.load_facts(self._journal, self._policy.windows_needed)

    def _is_asked(self) -> bool:
        if self._wake.is_set():
            self._wake.clear()
            self._is_forced = True
        return self._is_forced

    def _may_open(self, opened: int) -> bool:
        # The first window is judged afresh: another worker's may have been denied meanwhile.
        rule = self._policy.limit if opened else self._policy.hold
        return self._is_asked() or rule(self._facts(), self._journal.now()) is None

    def _announce(self, event: Window | str) -> None:
        if isinstance(event, str):
            log.info("%s", event)
            return
        log.info("Approve in RooQi: %s.", event.summary)
        if event.number == 1 and not self._is_forced:
            self._notify("approval", f"Approve in RooQi: {event.summary}.")

    def _drain(self) -> None:
        drain = Drain(
            self._runner,
            self._stop,
            self._may_open,
            self._announce,
            max_writes=None if self._is_forced else self._policy.max_writes,
            stays=self._policy.keep_connection > 0,
        )
        try:
            report = drain.run()
        except BridgeError as error:
            self._set_back(Reason.ERROR, error.args[0])
            return
        if report.stop in (Stop.DENIED, Stop.TIMED_OUT, Stop.HUNG):
            self._wake.clear()  # it was set while that window was up, which is thus its answer
        self._tell(report)
        if reason := _SETBACKS.get(report.stop):
            self._set_back(reason)

    def _tell(self, report: DrainReport) -> None:
        # Not `report.message`, which may quote a reply and with it a short note.
        if report.approvals or report.completed:
            summary = "Drain %s. Requests completed: %d. Approvals: %d."
            log.info(summary, report.stop, report.completed, report.approvals)
        if blocked := report.newly_blocked:
            more = f", and so are {len(blocked) - 1} more" if len(blocked) > 1 else ""
            message = f"Job {blocked[0]} is blocked{more}. Run `rooqi-queue status`."
            log.warning("%s", message)
            self._notify("blocked", message)

    def _set_back(self, reason: Reason, detail: Message | str = "") -> None:
        is_news = worker_state.set_back(self._journal, reason, detail).count == 1
        if reason is Reason.STALLED or (is_news and reason is not Reason.CLOSED):
            self._notify("trouble", f"Nothing is being sent. {EXPLANATIONS[reason]}")
