"""Which of the waiting chains the planner is shown: for the next batch, or for a forecast."""

from functools import partial
from typing import Final

from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.model import Chain, Stage
from rooqi_queue.core.planning.forecast import Forecast, forecast
from rooqi_queue.core.planning.packing import STARVED_SLOTS, Backlog, approvals_for
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import MAX_REQUESTS
from rooqi_queue.journal.queries import chains
from rooqi_queue.journal.queries.waiting import next_due
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.transitions import wake_due

_CANDIDATES: Final = {Stage.SEND: MAX_REQUESTS, Stage.LOOK: 16, Stage.RETRY: 64, Stage.PDF: 32}
_FEW_REQUESTS: Final = 2 * MAX_REQUESTS  # up to here, a chain that is not long may set the pace
_CHAINS_SAMPLED: Final = 128


def _backlog(journal: Journal, found: list[Chain], requests: int, now: float) -> Backlog:
    distinct = {chain.document.id: chain for chain in found}
    return Backlog(list(distinct.values()), requests, partial(chains.due, journal, now), now)


def load_backlog(journal: Journal, tallies: dict[str, int], now: float) -> Backlog:
    """The first chains of each stage and, if it has more, the longest and the least urgent."""
    requests, found = sum(tallies[stage] for stage in chains.NOTE_STAGES), []
    for stage, most in _CANDIDATES.items():
        if not tallies[stage]:
            continue
        most = max(most, _FEW_REQUESTS) if requests <= _FEW_REQUESTS else most
        first = chains.first_in_stage(journal, stage, most)
        found += first
        if len(first) == most and stage is not Stage.PDF:
            floor, top = approvals_for(requests, 0), first[0].document.priority
            found += chains.longest_in_stage(journal, stage, floor, MAX_REQUESTS)
            found += chains.lowest_in_stage(journal, stage, top, STARVED_SLOTS)
    return _backlog(journal, found, requests, now)


def wake(journal: Journal) -> None:
    """Count in the jobs whose not-before time has come."""
    with journal.reading():
        due = next_due(journal)
    if due is not None and due <= journal.now():
        with journal.writing():
            wake_due(journal, journal.now())


def foresee(journal: Journal, profile: Profile, most: int = _CHAINS_SAMPLED) -> Forecast:
    """From the first `most` chains of each stage, and the longest. It changes nothing."""
    tallies, found = journal.tallies(), []
    for stage in _CANDIDATES:
        if tallies[stage]:
            found += chains.first_in_stage(journal, stage, most)
            found += chains.longest_in_stage(journal, stage, 0, MAX_REQUESTS)
    requests = sum(tallies[stage] for stage in chains.NOTE_STAGES)
    backlog = _backlog(journal, found, requests, journal.now())
    return forecast(backlog, tallies, profile, is_restored=bool(journal.setting("restored")))


def rehearse(journal: Journal, profile: Profile, most: int) -> list[Plan]:
    """The first batches that a drain would send if all went well."""
    return foresee(journal, profile, max(most * MAX_REQUESTS, _CHAINS_SAMPLED)).plans[:most]
