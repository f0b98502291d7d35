"""Walking the hash chain, and working out from the events alone what the tables must hold.

It keeps a few bytes for each row, in arrays indexed by the row's number.
"""

from array import array
from typing import Final

from msgspec import Raw, Struct
from msgspec.json import Decoder

from rooqi_queue.core.states import TRANSITIONS, State
from rooqi_queue.journal.queries import evidence
from rooqi_queue.journal.store import EVIDENCE, GENESIS, Journal, event_hash

STATES: Final = list(State)
_CODES: Final = {state.value: code for code, state in enumerate(STATES)}
_LEGAL: Final = {(_CODES[old], _CODES[new]) for old, new in TRANSITIONS}


class Difference(Exception):
    """The journal is not what its history says. The message names the place."""


class _Claims(Struct):
    rows: dict[str, tuple[int, int, str]] = {}
    moves: dict[State, list[int]] = {}
    merges: dict[str, list[tuple[int, str]]] = {}
    sealed_through: int = 0
    erased_texts: list[int] = []


class _Setting(Struct):
    name: str
    value: Raw


_decode_claims, _decode_setting = Decoder(_Claims).decode, Decoder(_Setting).decode


class EventReplay:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.events, self.head = 0, GENESIS
        self.settings: dict[str, str] = {}
        self.attested = {
            group: bytearray(evidence.extent(journal, group) + 1) for group in EVIDENCE
        }
        size = len(self.attested["operations"])
        self.states = bytearray([_CODES[State.PENDING]]) * size
        self.done_at = array("d", [0]) * size
        self.was_sent, self.was_merged = bytearray(size), bytearray(size)
        self.sealed_through = 0
        self.erased = bytearray(len(self.attested["texts"]))
        # By a range's group and first row: the latest event that attests it, if that is untrue.
        self._contradicted: dict[tuple[str, int], int] = {}

    def walk(self, sought: bytes | None) -> bool:
        """Follow every event, and say whether one has the hash that is sought."""
        is_found = False
        for number, at, kind, job, data, stored in self.journal.run(evidence.EVENTS):
            if number != self.events + 1:
                raise Difference(f"Event {self.events + 1} is missing or out of place.")
            if isinstance(job, str) or stored != event_hash(self.head, number, at, kind, job, data):
                raise Difference(f"Event {number} does not match its hash.")
            self.events, self.head = number, stored
            is_found |= stored == sought
            try:
                self._follow(at, kind, data)
            except IndexError:
                self.check_ranges()
                raise Difference(f"Event {number} tells of a row that is missing.") from None
        if (ever := self.journal.scalar(evidence.EVENTS_EVER)) != self.events:
            raise Difference(f"The history ends at event {self.events}, but it had {ever} events.")
        return is_found

    def _follow(self, at: float, kind: str, data: str) -> None:
        if kind == "set":
            setting = _decode_setting(data)
            if setting.name == "namespace" and setting.name in self.settings:
                raise Difference(
                    f"The ID namespace was lost, and made anew in event {self.events}."
                )
            self.settings[setting.name] = bytes(setting.value).decode()
            return
        claims = _decode_claims(data)
        for group, (first, last, digest) in claims.rows.items():
            self._attest(group, first, last, digest)
        for state, moved in claims.moves.items():
            for operation in moved:
                self._move(operation, state, at)
        for uuid, members in claims.merges.items():
            for operation, prefix in members:
                self._merge(operation, uuid, prefix)
        self.sealed_through = max(self.sealed_through, claims.sealed_through)
        for text in claims.erased_texts:
            self.erased[text] = 1

    def _attest(self, group: str, first: int, last: int, digest: str) -> None:
        attested = self.attested[group]
        attested[first : last + 1] = b"\1" * len(attested[first : last + 1])
        if self.journal.rows_digest(group, first, last) == digest:
            self._contradicted.pop((group, first), None)
        else:
            self._contradicted[group, first] = self.events

    def _move(self, operation: int, state: State, at: float) -> None:
        old, new = self.states[operation], _CODES[state]
        if (old, new) not in _LEGAL:
            raise Difference(
                f"Event {self.events} moves operation row {operation} from {STATES[old]} to "
                f"{state}, which no operation can do."
            )
        self.states[operation] = new
        if state is State.DONE:
            self.done_at[operation] = at
        elif state is State.UNCERTAIN:
            self.was_sent[operation] = 1

    def _merge(self, operation: int, uuid: str, prefix: str) -> None:
        self.was_merged[operation] = 1
        row = self.journal.row(evidence.MERGE_OF, id=operation)
        if row and (row.merged_as, row.prefix) != (uuid, prefix):
            raise Difference(f"Operation {row.uuid} is not merged as event {self.events} says.")

    def check_ranges(self) -> None:
        if self._contradicted:
            event, (group, first) = min((at, rows) for rows, at in self._contradicted.items())
            source, names = EVIDENCE[group]
            raise Difference(
                f"The table {source.name}, from {names.split()[0]} {first} on, is not what event "
                f"{event} attests ({group}): a row was changed, added or deleted."
            )

    def check_coverage(self) -> None:
        for group, attested in self.attested.items():
            for number in evidence.numbers_stored(self.journal, group):
                if not (type(number) is int and 0 < number < len(attested) and attested[number]):
                    source, names = EVIDENCE[group]
                    raise Difference(
                        f"No event attests to the row of {source.name} with {names.split()[0]} "
                        f"{number!r:.40} ({group})."
                    )
