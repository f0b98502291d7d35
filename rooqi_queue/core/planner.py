"""Choosing what the next approval is spent on.

An append needs the version left by the write before it, so a batch holds one request from
each of up to 16 notes, and the fewest approvals possible are
`T = max(ceil(requests / 16), longest chain)`. Taking chains as long as T first, then notes
already begun, then the oldest, reaches T. Priority comes before all three. Seats left over
go to requests that need no version from us: PDF requests, and pinned or predicted appends.
"""

from collections.abc import Callable, Iterator
from itertools import groupby, islice, pairwise
from typing import Final

from msgspec import Struct

from rooqi_queue.core.ids import NIL
from rooqi_queue.core.merging import is_mergeable, requests_of, shares_request
from rooqi_queue.core.profile import Profile
from rooqi_queue.core.protocol import (
    ANNOTATE,
    APPEND,
    CREATE,
    MAX_APPEND_BYTES,
    MAX_BATCH_BYTES,
    MAX_REQUESTS,
)
from rooqi_queue.core.readback import is_line_boundary
from rooqi_queue.core.settling import SEARCH_FOR
from rooqi_queue.core.work import Chain, Operation, Request, Step, is_guarded, version_for

STARVED_AFTER: Final = 3600.0
STARVED_SEATS: Final = 2
_WORTH_A_READ: Final = 4  # merges that pay for reading a note to learn RooQi's joiner


class Backlog(Struct):
    """The chains that could matter to the next batch, out of however many wait."""

    chains: list[Chain]
    requests: int  # waiting in the notes lane, in all chains
    waiting: Callable[[Chain], Iterator[Operation]]  # a chain's operations that are due
    now: float


class Memory(Struct):
    """What the planner keeps in mind during one drain."""

    fruitless: bool = False  # the last window achieved nothing
    listed: bool = False  # `list` has run since the last batch of writes
    versionless: bool = False  # even `read` shows no version
    open_appends: dict[int, int] = {}  # by document: sent singly for want of the joiner


class Plan(Struct):
    command: str  # run, pdf, list or read
    requests: list[Request] = []
    document: str | None = None  # the note to read


def approvals_for(requests: int, longest_chain: int) -> int:
    return max(-(-requests // MAX_REQUESTS), longest_chain)


def step_of(chain: Chain, profile: Profile) -> Step:
    head, document = chain.head, chain.document
    if trouble := head.trouble:
        repeats_in_vain = profile.refuses_repeats and trouble.unanswered and not trouble.checked
        if repeats_in_vain and trouble.step in (Step.SEND, Step.LAST) and not document.is_pdf:
            return SEARCH_FOR[head.method]
        if trouble.step not in (Step.SEND, Step.LAST):
            return trouble.step
    if head.method == APPEND:
        version = version_for(head, document)
        is_rebuilding = profile.library_differs and is_guarded(head, document)
        if version is None or (is_rebuilding and version != document.version):
            return Step.READ
    return trouble.step if trouble else Step.SEND


def _crowd(operation: Operation) -> int:
    return operation.trouble.crowd if operation.trouble else MAX_REQUESTS


def _turn(chain: Chain) -> tuple[int, int]:
    """Suspects take turns, so that one of them cannot starve the rest."""
    return chain.head.trouble.last_batch if chain.head.trouble else 0, chain.head.id


class _Batch:
    """Seats being filled, within the limits on count and on encoded bytes."""

    def __init__(self, backlog: Backlog, profile: Profile, seats: int = MAX_REQUESTS) -> None:
        self.requests: list[Request] = []
        self.seats = seats
        self._backlog, self._profile = backlog, profile
        self._bytes = 1

    @property
    def is_full(self) -> bool:
        return len(self.requests) >= self.seats

    def seat(self, chains: list[Chain]) -> None:
        """One request from each chain, then as many of their followers as there is room for."""
        begun = []
        for chain in chains:
            if self.is_full:
                return
            sequence = self._sequence(chain)
            if self.add(next(sequence)):
                begun.append(sequence)
        for sequence in begun:
            while not self.is_full and (request := next(sequence, None)) and self.add(request):
                pass

    def add(self, request: Request) -> bool:
        size = self._bytes + len(request.encode(NIL)) + 1
        if size > MAX_BATCH_BYTES:
            return False
        self._bytes = size
        self.requests.append(request)
        return True

    def _sequence(self, chain: Chain) -> Iterator[Request]:
        """The chain's requests, for as long as they can share a batch."""
        document, profile = chain.document, self._profile
        version = version_for(chain.head, document) if chain.head.method == APPEND else None
        is_clean = not document.wary
        requests = requests_of(document, self._backlog.waiting(chain), profile.joiner)
        for index, request in enumerate(requests):
            lead = request.lead
            if index:
                step = lead.trouble.step if lead.trouble else Step.SEND
                if step not in (Step.SEND, Step.LAST) or _crowd(lead) < _crowd(chain.head):
                    return
                if lead.pinned and lead.replay_of is None:
                    version = lead.pinned
                elif not document.is_pdf:
                    version = profile.predict(version) if is_clean and not lead.trouble else None
                    if version is None or lead.method != APPEND:
                        return
            is_clean = is_clean and not (lead.trouble or lead.given or lead.replay_of)
            request.version = version
            yield request


def _pack(
    clean: list[Chain], suspects: list[Chain], backlog: Backlog, profile: Profile, floor: int
) -> list[Request]:
    def rank(chain: Chain) -> tuple[int, bool, bool, int]:
        document = chain.document
        is_critical = not document.is_pdf and document.remaining >= floor
        return -document.priority, not is_critical, chain.head.method == CREATE, chain.head.id

    clean = sorted(clean, key=rank)
    batch = _Batch(backlog, profile, MAX_REQUESTS - bool(suspects))
    starved = []
    if clean and clean[-1].document.priority < clean[0].document.priority:
        starved = [
            chain
            for chain in clean
            if chain.document.priority == clean[-1].document.priority
            and backlog.now - chain.head.created_at > STARVED_AFTER
        ][:STARVED_SEATS]
        clean = [chain for chain in clean if chain not in starved]
    batch.seats -= len(starved)
    for priority, tier in groupby(clean, key=lambda chain: chain.document.priority):
        chains = list(tier)
        if starved and priority == starved[0].document.priority:
            batch.seats += len(starved)
            chains, starved = sorted(chains + starved, key=rank), []
        batch.seat(chains)
    batch.seats += len(starved)
    batch.seat(starved)
    batch.seats = MAX_REQUESTS
    batch.seat(sorted(suspects, key=_turn))
    return batch.requests


def _halved(chains: list[Chain], backlog: Backlog, profile: Profile) -> list[Request]:
    """Part of a batch that failed. The part least under suspicion goes first."""
    first = min(chains, key=lambda chain: (-_crowd(chain.head), _turn(chain)))
    crowd, is_pdf = _crowd(first.head), first.document.is_pdf
    batch = _Batch(backlog, profile, crowd)
    alike = [one for one in chains if (_crowd(one.head), one.document.is_pdf) == (crowd, is_pdf)]
    batch.seat(sorted(alike, key=_turn))
    return batch.requests


def _queries(chains: list[Chain], backlog: Backlog) -> list[Request]:
    asked = [
        Request(chain.document, [operation], is_query=True)
        for chain in chains
        for operation in islice(backlog.waiting(chain), MAX_REQUESTS)
        if operation is chain.head or (operation.trouble and operation.trouble.step is Step.QUERY)
    ]
    return asked[:MAX_REQUESTS]


def _as_plan(requests: list[Request]) -> Plan:
    return Plan("pdf" if requests[0].document.is_pdf else "run", requests)


def _failed_reads(chain: Chain) -> int:
    return chain.head.trouble.failed_reads if chain.head.trouble else 0


def _needs_only_version(chain: Chain) -> bool:
    trouble = chain.head.trouble
    return not (trouble and trouble.ran) and not is_guarded(chain.head, chain.document)


def _look_up(chains: list[Chain], profile: Profile, memory: Memory) -> Plan:
    first = min(chains, key=lambda one: (_failed_reads(one), -one.document.priority, one.head.id))
    gives_many = (
        sum(map(_needs_only_version, chains)) > 1 and profile.list_has_versions is not False
    )
    # A refused `read` looks like a denial. An approved `list` just before it tells them apart.
    if not memory.listed and (gives_many or _failed_reads(first)):
        return Plan("list")
    return Plan("read", document=first.document.uuid)


def _seek_joiner(
    chains: list[Chain], backlog: Backlog, profile: Profile, memory: Memory
) -> Plan | None:
    """Read a note once two appends have gone to it singly, if that lets the rest be merged."""
    if profile.joiner is not None or max(memory.open_appends.values(), default=0) > 2:
        return None
    for chain in chains:
        document = chain.document
        if document.remaining <= _WORTH_A_READ or not is_mergeable(chain.head):
            continue
        if chain.head.size > MAX_APPEND_BYTES // 2:
            continue
        if all(
            shares_request(one, two, one.size) and not is_line_boundary(one.body, two.body)
            for one, two in pairwise(islice(backlog.waiting(chain), _WORTH_A_READ + 1))
        ):
            memory.open_appends[document.id] = memory.open_appends.get(document.id, 0) + 1
            if memory.open_appends[document.id] > 2:
                return Plan("read", document=document.uuid)
    return None


def choose(backlog: Backlog, profile: Profile, memory: Memory) -> Plan | None:
    steps: dict[Step, list[Chain]] = {step: [] for step in Step}
    crowded: list[Chain] = []  # from a failed batch, and so limited to smaller ones
    doubted: list[Chain] = []  # those of them that may just have been denied
    for chain in backlog.chains:
        step = step_of(chain, profile)
        if step in (Step.SEND, Step.LAST) and _crowd(chain.head) < MAX_REQUESTS:
            is_doubted = chain.head.trouble and chain.head.trouble.is_doubted
            (doubted if is_doubted else crowded).append(chain)
        elif not (step is Step.READ and memory.versionless and _needs_only_version(chain)):
            steps[step].append(chain)
    notes = [chain.document for chain in backlog.chains if not chain.document.is_pdf]
    floor = approvals_for(backlog.requests, max((one.remaining for one in notes), default=0))

    def pack(is_pdf: bool) -> list[Request]:
        clean = [one for one in steps[Step.SEND] if one.document.is_pdf == is_pdf]
        suspects = [one for one in steps[Step.LAST] if one.document.is_pdf == is_pdf]
        return _pack(clean, suspects, backlog, profile, floor)

    first = min(steps[Step.SEND], key=lambda c: (-c.document.priority, c.head.id), default=None)
    batch = pack(first.document.is_pdf) if first else []
    # After a fruitless window, work that is likely to succeed shows whether RooQi is at fault.
    if first and memory.fruitless:
        return _as_plan(batch)
    if steps[Step.QUERY]:
        return _as_plan(_queries(steps[Step.QUERY], backlog))
    if steps[Step.LIST]:
        return Plan("list")

    def is_pressing(chain: Chain) -> bool:
        document = chain.document
        if first is None:
            return True
        if _failed_reads(chain):
            return False
        if document.priority > first.document.priority:
            return True
        # A stranger's ID may be mistyped, and its refusal would end the drain: it can wait.
        is_known = document.is_ours or not _needs_only_version(chain)
        return is_known and (len(batch) < MAX_REQUESTS or document.remaining >= floor)

    if any(map(is_pressing, steps[Step.READ])):
        return _look_up(steps[Step.READ], profile, memory)
    if crowded and (
        not first or max(c.document.priority for c in crowded) >= first.document.priority
    ):
        return _as_plan(_halved(crowded, backlog, profile))
    if first:
        return _seek_joiner(steps[Step.SEND], backlog, profile, memory) or _as_plan(batch)
    if (suspect := min(steps[Step.LAST] + doubted, key=_turn, default=None)) is None:
        return None
    if search := _search_before_leading(suspect, backlog, profile, memory):
        return search
    if suspect in doubted:
        return _as_plan(_halved([suspect], backlog, profile))
    return _as_plan(pack(suspect.document.is_pdf))


def _search_before_leading(
    chain: Chain, backlog: Backlog, profile: Profile, memory: Memory
) -> Plan | None:
    """Without IDs, a request that leads and is refused would look like a denial for ever.

    A look-up may find it, or its stale version. If not, it shows that somebody is there.
    """
    trouble, method = chain.head.trouble, chain.head.method
    if not trouble or not trouble.is_doubted or profile.echoes_ids or memory.listed:
        return None
    if method == APPEND:
        return Plan("read", document=chain.document.uuid)
    if not trouble.unanswered and trouble.doubts < (2 if profile.echoes_ids is False else 4):
        return None
    if method == ANNOTATE and trouble.unanswered and trouble.doubts == 1:
        return _as_plan(_queries([chain], backlog))
    return Plan("list")
