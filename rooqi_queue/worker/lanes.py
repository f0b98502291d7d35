"""Which connection carries the next batch: a process of its own, or one that a lane shares."""

from itertools import groupby
from typing import Final

from rooqi_queue.bridge.base import Bridge, Connection, Lane, OneBatch
from rooqi_queue.bridge.lanes import find_lane, mcp
from rooqi_queue.config import BridgeSettings
from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.messages import msg
from rooqi_queue.core.model import Request, RetryState
from rooqi_queue.core.planning.forecast import Forecast
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import CREATE, QUERY, Ending, Transcript
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import load_profile
from rooqi_queue.worker.backlog import foresee

_MANY_APPROVALS: Final = 20
_MOST_FAILURES: Final = 2


def hint(journal: Journal, settings: BridgeSettings, approvals: int) -> str | None:
    """Mention the probe where it could save many approvals, unless it has found that it cannot."""
    is_untried = settings.mcp.enabled and journal.setting(mcp.PROOF) is not False
    if approvals > _MANY_APPROVALS and is_untried and not find_lane(journal, settings):
        return str(msg("`rooqi-queue doctor --probe` tests whether one approval can cover it all."))
    return None


def carries(lane: Lane | None, plan: Plan) -> bool:
    methods = {QUERY if request.is_query else request.lead.method for request in plan.requests}
    return lane is not None and (methods or {plan.command}).issubset(lane.methods)


def approvals_left(journal: Journal, settings: BridgeSettings) -> int:
    return approvals_with(find_lane(journal, settings), foresee(journal, load_profile(journal)))


def approvals_with(lane: Lane | None, forecast: Forecast) -> int:
    """A forecast counts one for each batch. Batches that follow each other on the lane share."""
    if lane is None:
        return forecast.approvals
    others = [carries(lane, plan) for plan in forecast.plans if plan.command != "run"]
    apart = (forecast.approvals - forecast.note_batches) * others.count(False) / (len(others) or 1)
    # A look-up by process ends the connection. PDF work by process waits until it has ended.
    in_turn = [plan for plan in forecast.plans if plan.command != "pdf" or carries(lane, plan)]
    shared = sum(is_shared for is_shared, _ in groupby(carries(lane, plan) for plan in in_turn))
    return min(forecast.approvals, round(apart) + shared)


def with_safe_lead(plan: Plan, profile: Profile) -> Plan | None:
    """The batch led by its request least likely to be refused, or None if all of them are.

    On the lane, the refusal of a connection's first call looks like a denial.
    """

    def is_troubled(request: Request) -> bool:
        retry = request.lead.retry_state or RetryState()
        has_failed = retry.refusals or retry.doubts or retry.failed_batches
        return bool(request.is_query or has_failed or (retry.ran and profile.refuses_repeats))

    if not plan.requests:
        return plan
    heads: dict[int, Request] = {}  # only the first request of a document may move ahead
    for request in plan.requests:
        heads.setdefault(request.document.id, request)
    if not (safe := [head for head in heads.values() if not is_troubled(head)]):
        return None
    lead = min(safe, key=lambda request: request.lead.method != CREATE)
    return Plan(plan.command, [lead, *(other for other in plan.requests if other is not lead)])


class Lanes:
    """It holds the one connection that is open, if there is one."""

    def __init__(self, journal: Journal, bridge: Bridge, settings: BridgeSettings) -> None:
        self._journal, self._bridge, self._settings = journal, bridge, settings
        self.lane: Lane | None = None  # None while every batch goes by process
        self.why_off = ""  # once the lane has been given up
        self.connection: Connection | None = None
        self.number = 0  # the connection's, in the journal
        self.opened_at = 0.0
        self.requests_sent = 0  # on this connection
        self.grant: int | None = None  # how many requests the last approval that ran out covered
        self._failures = 0

    def load(self) -> None:
        self.lane, self._failures = find_lane(self._journal, self._settings), 0

    def hint(self, approvals: int) -> str | None:
        return hint(self._journal, self._settings, approvals)

    @property
    def is_connected(self) -> bool:
        return self.connection is not None and self.connection.is_open

    def covers(self, plan: Plan) -> bool:
        """Whether the batch can go without another approval."""
        return self.is_connected and carries(self.lane, plan)

    def new_connection(self, *, is_shared: bool) -> Connection:
        shared = self.lane.connect(self._bridge) if is_shared and self.lane else None
        return shared or OneBatch(self._bridge)

    def switch_to(self, connection: Connection, number: int) -> None:
        self.disconnect()
        self.connection, self.number = connection, number
        self.opened_at, self.requests_sent = self._journal.now(), 0

    def observe(self, transcript: Transcript, *, is_first: bool, is_fruitful: bool) -> None:
        """Inside a transaction. A lane that does not work gives way to batches."""
        if transcript.calls is None or self.lane is None:
            return
        self.requests_sent += transcript.calls
        if transcript.ending is Ending.EXPIRED:
            self.grant = max(self.requests_sent - 1, 1)
        if transcript.ending in (Ending.OUTDATED, Ending.ASKS_EACH_CALL):
            self._failures = _MOST_FAILURES
        elif is_fruitful:
            self._failures = 0
        elif is_first and not transcript.is_connected and transcript.exit_code is None:
            self._failures += 1 if transcript.calls else _MOST_FAILURES
        if self._failures >= _MOST_FAILURES:
            self.why_off, self.lane = self.lane.give_up(transcript.ending), None

    def disconnect(self) -> None:
        if connection := self.connection:
            self.connection = None
            connection.close()
