"""What a drain tells its caller: its cost beforehand, each window, and why it ended."""

from itertools import groupby
from typing import Final

from msgspec.structs import replace

from rooqi_queue.bridge.base import Lane
from rooqi_queue.bridge.lanes import find_lane
from rooqi_queue.config import BridgeSettings
from rooqi_queue.core.model import Stage
from rooqi_queue.core.planning.forecast import Forecast
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import CREATE
from rooqi_queue.journal.queries import chains, connections, job_records, waiting
from rooqi_queue.journal.queries.job_records import moment
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import find_open_batch, load_profile
from rooqi_queue.results.jobs import Status
from rooqi_queue.results.sending import DrainPlan, Stop, Target, Window
from rooqi_queue.worker.backlog import foresee, rehearse, wake
from rooqi_queue.worker.lanes import approvals_with, carries, hint

_AGAIN: Final = "Nothing is lost; run `rooqi-queue drain`"
MESSAGES: Final = {
    Stop.FINISHED: "",
    Stop.DENIED: f"The approval was denied{{}}. {_AGAIN} when you are ready.",
    Stop.TIMED_OUT: f"The approval timed out: nobody answered RooQi's window{{}}. {_AGAIN} again.",
    Stop.CLOSED: f"RooQi is not running, or cannot be reached{{}}. {_AGAIN} once it is open.",
    Stop.HUNG: f"The bridge hung and was killed at bridge.deadline{{}}. {_AGAIN} to settle it.",
    Stop.STALLED: (
        "RooQi completes nothing{}, so the fault may be its own. "
        f"{_AGAIN} once that is mended, or see `rooqi-queue jobs --state uncertain`."
    ),
    Stop.NO_VERSION: (
        "Appends are waiting, because no note version was found in RooQi's replies. Set "
        f"bridge.profile.version to a JMESPath expression for it{{}}. {_AGAIN} after that."
    ),
    Stop.LIMIT: "Stopped at the limit on approvals. Run `rooqi-queue drain` for the rest.",
    Stop.PAUSED: "The queue is paused, so nothing more is sent. Run `rooqi-queue resume`.",
    Stop.INTERRUPTED: f"Interrupted. {_AGAIN} to go on.",
}


def window_for(journal: Journal, plans: list[Plan], number: int, expected: int) -> Window:
    requests = [request for plan in plans for request in plan.requests]
    titles = job_records.titles(journal, [request.document.id for request in requests])
    targets: dict[str, Target] = {}
    for request in requests:
        uuid = request.document.uuid
        known = targets.get(uuid) or Target(uuid, None, 0, request.lead.method == CREATE)
        targets[uuid] = Target(uuid, titles[request.document.id], known.requests + 1, known.is_new)
    if read := plans[0].document:
        targets.setdefault(read, Target(read, job_records.note_title(journal, read), 1, False))
    command, expected = plans[0].command, max(number, expected)
    return Window(number, expected, command, list(targets.values()), len(targets), len(requests))


def shared(
    journal: Journal, window: Window, foreseen: Forecast, lane: Lane | None, most: int | None
) -> Window:
    """The window of a connection that goes on after its first batch, for `most` requests."""
    tallies, stages = journal.tallies(), [*chains.NOTE_STAGES, Stage.PDF]
    requests = foreseen.requests
    if not all(carries(lane, plan) for plan in foreseen.plans if plan.command == "pdf"):
        requests -= tallies[stages.pop()]
    documents, expected = waiting.documents_in(journal, stages), window.expected
    if most is not None and requests > most:
        expected += (requests - 1) // most
        documents, requests = min(documents, most), most
    return replace(
        window, expected=expected, documents=documents, requests=requests, is_shared=True
    )


def plan_drain(journal: Journal, settings: BridgeSettings, most: int) -> DrainPlan:
    wake(journal)
    with journal.reading():
        lane = find_lane(journal, settings)
        foreseen = foresee(journal, load_profile(journal))
        approvals = approvals_with(lane, foreseen)
        plans = foreseen.plans[:most]
        if len(plans) < min(most, foreseen.approvals) and most > 1:  # that sample was too small
            plans = rehearse(journal, load_profile(journal), most)
        windows: list[Window] = []
        is_saving = approvals < foreseen.approvals
        if is_saving:  # as in the drain, PDF work that needs a process waits for the notes
            plans.sort(key=lambda plan: plan.command == "pdf" and not carries(lane, plan))
        for is_shared, group in groupby(plans, lambda plan: is_saving and carries(lane, plan)):
            for batches in [list(group)] if is_shared else [[plan] for plan in group]:
                window = window_for(journal, batches, len(windows) + 1, approvals)
                if is_shared:
                    window = shared(journal, window, foreseen, lane, None)
                windows.append(window)
        return DrainPlan(foreseen.requests, approvals, windows, hint(journal, settings, approvals))


def status(journal: Journal, settings: BridgeSettings) -> Status:
    wake(journal)
    with journal.reading():
        foreseen = foresee(journal, load_profile(journal))
        approvals = approvals_with(find_lane(journal, settings), foreseen)
        batch, due = find_open_batch(journal), waiting.next_due(journal)
        since = waiting.oldest_waiting(journal)
        return Status(
            waiting.job_counts(journal),
            foreseen.requests,
            approvals,
            approvals_spent=connections.approvals_spent(journal),
            open_batch=batch.id if batch else None,
            paused=bool(journal.setting("paused")),
            oldest_waiting=None if since is None else moment(since),
            next_due=moment(due) if due else None,
            bridge=journal.setting("bridge"),
            hint=hint(journal, settings, approvals),
        )
