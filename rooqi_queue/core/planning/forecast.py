"""What a drain will cost if all goes well: the planner is run on a copy of the waiting work.

A large backlog is sampled. The rest of each stage is taken to be like its typical chain.
"""

from itertools import islice
from math import ceil
from statistics import median
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.core.ids import is_derived
from rooqi_queue.core.model import (
    Chain,
    Document,
    Operation,
    ReadbackReason,
    Request,
    RetryState,
    Stage,
    Step,
    needs_readback,
    stage_of,
)
from rooqi_queue.core.planning.packing import SENDS, Backlog, approvals_for, retry_state_of
from rooqi_queue.core.planning.planner import SEPARATOR_COST, Memory, Plan, choose
from rooqi_queue.core.protocol import CREATE, MAX_APPEND_BYTES
from rooqi_queue.core.settling.settlement import Progress, Settlement

_BUDGET: Final = 2_000  # of operations to load, where each `_BYTES_PER_UNIT` counts as one more
_BYTES_PER_UNIT: Final = 1_000
_LEAST_PER_CHAIN: Final = 8
_MOST_WINDOWS: Final = 8  # for each operation: a rehearsal must end, whatever it fails to model
_ALL_WELL: Final = Settlement(0, Verdict.READY, progress=Progress.MADE)


class Forecast(Struct):
    requests: int  # that can be sent now
    approvals: int  # one for each batch and each look-up
    note_batches: int  # how many of those are `run` batches
    plans: list[Plan]  # the first of them


class _Sampled(Struct):
    """A chain's first operations, and what they have cost so far."""

    document: Document
    stage: Stage | None
    length: int
    waiting: list[Operation]
    loaded: int
    is_whole: bool
    requests: int = 0
    batches: int = 0
    reads: int = 0
    last: Request | None = None

    def finish(self, count: int) -> None:
        del self.waiting[:count]
        self.document.remaining -= count

    def scaled(self, cost: int) -> float:
        """To the whole chain. If it ends in merged appends, the rest are taken to merge alike."""
        if self.is_whole:
            return cost
        if self.last and (merged := len(self.last.operations)) > 1:
            per_request = MAX_APPEND_BYTES * merged // len(self.last.text.encode())
            return cost - 1 + ceil((merged + self.length - self.loaded) / per_request)
        return cost * self.length / self.loaded


def _sample(backlog: Backlog) -> dict[int, _Sampled]:
    sample, budget = {}, _BUDGET
    for chain in sorted(backlog.chains, key=lambda chain: chain.document.remaining):
        document, waiting = chain.document, []
        due = backlog.waiting(chain)
        for operation in due:
            waiting.append(operation)
            budget -= 1 + operation.size // _BYTES_PER_UNIT
            if budget <= 0 and len(waiting) >= _LEAST_PER_CHAIN:
                break
        if waiting:
            stage, is_whole = stage_of(chain.head, document, backlog.now), not [*islice(due, 1)]
            sample[document.id] = _Sampled(
                document, stage, document.remaining, waiting, len(waiting), is_whole
            )
    return sample


def _after_list(chain: _Sampled, profile: Profile) -> None:
    document, head = chain.document, chain.waiting[0]
    step = retry_state_of(head).step
    if head.method == CREATE and step is Step.CONFIRM:
        document.readback_reasons = 0
        chain.finish(1)
    elif head.method == CREATE and _may_exist(head, document):
        chain.finish(1)
    elif step not in (*SENDS, Step.READ):
        head.retry_state = None
    if profile.list_has_versions and not document.readback_reasons:
        document.version = "0"
    if head.method != CREATE or not document.has(ReadbackReason.UNLISTED):
        document.readback_reasons &= ~ReadbackReason.UNSEEN.value


def _may_exist(create: Operation, document: Document) -> bool:
    if document.has(ReadbackReason.UNLISTED) or not document.readback_reasons:
        return False
    return create.sealed or is_derived(create.uuid)


def _after_read(chain: _Sampled) -> None:
    """A note that was found, and never seen before, holds the text that it was made with."""
    document, head = chain.document, chain.waiting[0]
    chain.reads += 1
    head.retry_state = None
    if needs_readback(head, document):
        is_found = document.version is None
        while chain.waiting and (
            chain.waiting[0].replay_of or (is_found and chain.waiting[0].job_id == head.job_id)
        ):
            chain.finish(1)
    document.version, document.readback_reasons = "0", 0


def _rehearse(
    sample: dict[int, _Sampled], backlog: Backlog, profile: Profile, memory: Memory
) -> list[Plan]:
    plans: list[Plan] = []
    # Until a write has been answered, its reply is expected to give a version.
    has_looked_up = not profile.version_paths.keys().isdisjoint(("read", "list"))
    gives_versions = "write" in profile.version_paths or not has_looked_up
    gives_versions |= profile.echoes_ids is None
    live = list(sample.values())
    backlog = replace(backlog, waiting=lambda chain: iter(sample[chain.document.id].waiting))
    most = _MOST_WINDOWS * sum(chain.loaded for chain in live)
    while (live := [chain for chain in live if chain.waiting]) and len(plans) < most:
        backlog.chains = [Chain(chain.document, chain.waiting[0]) for chain in live]
        if (plan := choose(backlog, profile, memory)) is None:
            break
        plans.append(plan)
        memory.observe(plan, _ALL_WELL)
        for chain in live if not plan.requests else ():
            if plan.document is None:
                _after_list(chain, profile)
            elif plan.document == chain.document.uuid:
                _after_read(chain)
        if plan.command == "list":
            profile.list_has_versions = bool(profile.list_has_versions)
        elif plan.document and max(memory.open_appends.values(), default=0) >= SEPARATOR_COST:
            profile.separator = ""  # as that read would show, or a line break
        for document_id in {request.document.id for request in plan.requests}:
            sample[document_id].batches += 1
        for request in plan.requests:
            lead, chain = request.lead, sample[request.document.id]
            if request.is_query and not lead.replay_of:
                lead.retry_state = None
                continue
            chain.requests, chain.last = chain.requests + 1, request
            chain.document.version = "0" if gives_versions else None
            if lead.method == CREATE and chain.document.has(ReadbackReason.UNLISTED):
                lead.retry_state = RetryState(Step.CONFIRM)
                continue
            chain.finish(len(request.operations))
            backlog.requests -= 0 if chain.document.is_pdf else len(request.operations)
    return plans


def forecast(
    backlog: Backlog, tallies: dict[str, int], profile: Profile, *, is_restored: bool
) -> Forecast:
    """`tallies` counts the waiting operations in each stage, sampled or not."""
    sample = _sample(backlog)
    profile = replace(profile, remembered_from=0)
    plans = _rehearse(sample, backlog, profile, Memory(needs_list=is_restored))
    requests, reads = {False: 0.0, True: 0.0}, 0.0  # by whether they are for PDFs
    for stage in Stage:
        if chains := [chain for chain in sample.values() if chain.stage is stage]:
            rest = tallies[stage] - sum(chain.length for chain in chains)
            requests[stage is Stage.PDF] += sum(chain.scaled(chain.requests) for chain in chains)
            requests[stage is Stage.PDF] += rest * median(c.requests / c.loaded for c in chains)
            reads += rest * median(chain.reads / chain.loaded for chain in chains)
    notes = [chain for chain in sample.values() if not chain.document.is_pdf]
    longest = round(max((chain.scaled(chain.batches) for chain in notes), default=0))
    note_requests, pdf_requests = round(requests[False]), round(requests[True])
    commands = [plan.command for plan in plans]
    note_batches = max(commands.count("run"), approvals_for(note_requests, longest))
    pdf_batches = max(commands.count("pdf"), approvals_for(pdf_requests, 0))
    lookups = commands.count("list") + commands.count("read") + round(reads)
    approvals = note_batches + pdf_batches + lookups
    return Forecast(note_requests + pdf_requests, approvals, note_batches, plans)
