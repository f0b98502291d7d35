"""Filling a batch.

An append needs the version left by the write before it, so a batch holds one request from
each of up to 16 notes, and the fewest approvals possible are
`T = max(ceil(requests / 16), longest chain)`. Taking chains as long as T first, then notes
already begun, then the oldest, reaches T. Priority comes before all three. Room left over
goes to requests that need no version from us: PDF requests, and pinned or predicted appends.
"""

from collections.abc import Callable, Iterator
from itertools import groupby, islice
from typing import Final

from msgspec import Struct

from rooqi_queue.core.dialect.profile import Profile
from rooqi_queue.core.ids import NIL
from rooqi_queue.core.model import (
    Chain,
    Document,
    Operation,
    ReadbackReason,
    Request,
    RetryState,
    Step,
    encode_batch,
    needs_listing,
    needs_readback,
    version_for,
)
from rooqi_queue.core.planning.merging import requests_of
from rooqi_queue.core.protocol import (
    APPEND,
    CREATE,
    MAX_BATCH_BYTES,
    MAX_REQUESTS,
)

STARVED_AFTER: Final = 3600.0
STARVED_SLOTS: Final = 2
SENDS: Final = (Step.SEND, Step.LAST)
_MISSES_TO_GIVE_UP: Final = 2
_READS_BETWEEN_TRIES: Final = 16
_MOST_PER_BYTE: Final = 6  # in JSON, as \u0001
_MOST_BESIDES_TEXT: Final = 4_000  # names, IDs, and three labels of 200 characters
_UNTROUBLED: Final = RetryState()


class Backlog(Struct):
    """The chains that could matter to the next batch, out of however many wait."""

    chains: list[Chain]
    requests: int  # waiting in the notes lane, in all chains
    waiting: Callable[[Chain], Iterator[Operation]]  # a chain's operations that are due
    now: float


def approvals_for(requests: int, longest_chain: int) -> int:
    return max(-(-requests // MAX_REQUESTS), longest_chain)


def retry_state_of(operation: Operation) -> RetryState:
    return operation.retry_state or _UNTROUBLED


def step_of(operation: Operation, document: Document, profile: Profile) -> Step:
    """What an operation needs next, once it has a version."""
    if needs_listing(operation, document):
        return Step.LIST
    if operation.retry_state or operation.replay_of is None:
        return retry_state_of(operation).step
    if document.is_pdf:
        if not profile.remembers(operation.position):
            return Step.CONFIRM  # after the notes, which may show that the bridge remembers
        return Step.QUERY if profile.refuses_repeats else Step.SEND
    # A refusal and a read cost two approvals, so a bridge that keeps refusing is just read.
    misses = profile.replay_misses
    reads_first = (
        profile.refuses_repeats
        or (misses and not profile.echoes_ids)
        or (misses >= _MISSES_TO_GIVE_UP and misses % _READS_BETWEEN_TRIES)
    )
    is_guarded = operation.method == APPEND and needs_readback(operation, document)
    return Step.READ if is_guarded and reads_first else Step.SEND


def most_refused_first(chain: Chain) -> tuple[int, tuple[int, int]]:
    """One suspect is brought to its end before the next, so that many do not look like a stall."""
    return -retry_state_of(chain.head).refusals, turn_of(chain)


def turn_of(chain: Chain) -> tuple[int, int]:
    """Suspects take turns, so that one of them cannot starve the rest."""
    return retry_state_of(chain.head).last_batch, chain.head.id


class _Batch:
    """A batch being filled, within the limits on count and on encoded bytes."""

    def __init__(self, backlog: Backlog, profile: Profile, size_limit: int = MAX_REQUESTS) -> None:
        self.requests: list[Request] = []
        self.size_limit = size_limit
        self._backlog, self._profile = backlog, profile
        self._bytes = 1

    @property
    def is_full(self) -> bool:
        return len(self.requests) >= self.size_limit

    def fill(self, chains: list[Chain]) -> None:
        """One request from each chain, then as many of their followers as there is room for."""
        begun = []
        for chain in chains:
            if self.is_full:
                return
            first, later = self._requests(chain)
            if chain.head.method == APPEND:
                first.version = version_for(chain.head, chain.document)
            if self.add(first):
                begun.append((first, later))
        for first, later in begun:
            followers = self._followers(first, later)
            while not self.is_full and (request := next(followers, None)) and self.add(request):
                pass

    def add(self, request: Request) -> bool:
        size = self._bytes + _size_of(request) + 1
        if size > MAX_BATCH_BYTES:  # by bounds, so measure it
            requests = [*self.requests, request]
            if (size := len(encode_batch(requests, [NIL] * len(requests)))) > MAX_BATCH_BYTES:
                return False
        self._bytes = size
        self.requests.append(request)
        return True

    def _requests(self, chain: Chain) -> tuple[Request, Iterator[Request]]:
        """Its first, and the later ones, which are read from the journal only if asked for."""
        requests = requests_of(
            chain.document, self._backlog.waiting(chain), self._profile.separator
        )
        if chain.head.method != APPEND or chain.document.remaining == 1:  # nothing merges with it
            return Request(chain.document, [chain.head]), islice(requests, 1, None)
        return next(requests), requests

    def _followers(self, first: Request, later: Iterator[Request]) -> Iterator[Request]:
        """The chain's later requests, for as long as they can share the batch of its first."""
        document, profile = first.document, self._profile
        version, size_limit = first.version, retry_state_of(first.lead).max_batch_size
        is_clean = not document.has(ReadbackReason.RESTORED) and _is_plain(first.lead)
        for request in later:
            lead = request.lead
            if step_of(lead, document, profile) not in SENDS:
                return
            if retry_state_of(lead).max_batch_size < size_limit:
                return
            if lead.is_pinned or (lead.pinned and needs_readback(lead, document)):
                version = lead.pinned
            elif not document.is_pdf:
                version = profile.predict(version) if is_clean and not lead.retry_state else None
                if version is None or lead.method != APPEND:
                    return
            is_clean = is_clean and _is_plain(lead)
            request.version = version
            yield request


def _is_plain(operation: Operation) -> bool:
    """Whether it is surely a first write, so that the version which it leaves can be predicted."""
    return not (operation.retry_state or operation.caller_supplied or operation.replay_of)


def _size_of(request: Request) -> int:
    """Its encoded size or, for a short one, a bound at which 16 of them still fit a batch."""
    most = _MOST_PER_BYTE * (request.lead.size + len(request.version or "")) + _MOST_BESIDES_TEXT
    is_short = most + 2 <= MAX_BATCH_BYTES // MAX_REQUESTS and len(request.operations) == 1
    return most if is_short else len(request.encode(NIL))


def pack(
    clean: list[Chain],
    suspects: list[Chain],
    backlog: Backlog,
    profile: Profile,
    floor: int,
    *,
    newest_first: bool = False,
) -> list[Request]:
    """`suspects` go last, in the order given, where a refusal stops nothing else."""

    def rank(chain: Chain) -> tuple[int, bool, bool, int]:
        document = chain.document
        is_critical = not document.is_pdf and document.remaining >= floor
        age = -chain.head.id if newest_first else chain.head.id
        return -document.priority, not is_critical, chain.head.method == CREATE, age

    clean = sorted(clean, key=rank)
    batch = _Batch(backlog, profile, MAX_REQUESTS - bool(suspects))
    starved = []
    if clean and clean[-1].document.priority < clean[0].document.priority:
        starved = [
            chain
            for chain in clean
            if chain.document.priority == clean[-1].document.priority
            and backlog.now - chain.head.created_at > STARVED_AFTER
        ][:STARVED_SLOTS]
        clean = [chain for chain in clean if chain not in starved]
    batch.size_limit -= len(starved)
    for priority, tier in groupby(clean, key=lambda chain: chain.document.priority):
        chains = list(tier)
        if starved and priority == starved[0].document.priority:
            batch.size_limit += len(starved)
            chains, starved = sorted(chains + starved, key=rank), []
        batch.fill(chains)
    batch.size_limit += len(starved)
    batch.fill(starved)
    batch.size_limit = MAX_REQUESTS
    batch.fill(suspects)
    return batch.requests


def halved(chains: list[Chain], backlog: Backlog, profile: Profile) -> list[Request]:
    """Part of a batch that failed. The part least under suspicion goes first."""

    def part_of(chain: Chain) -> tuple[int, bool]:
        return retry_state_of(chain.head).max_batch_size, chain.document.is_pdf

    part = part_of(min(chains, key=lambda chain: (-part_of(chain)[0], turn_of(chain))))
    batch = _Batch(backlog, profile, part[0])
    batch.fill(
        sorted((chain for chain in chains if part_of(chain) == part), key=most_refused_first)
    )
    return batch.requests
