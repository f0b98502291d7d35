"""What a library holds. Every UUID is in upper case, as Swift prints it."""

import hashlib
from typing import Any, NamedTuple

Json = dict[str, Any]


class Note(NamedTuple):
    id: str
    title: str
    text: str
    version: Any
    by_hand: bool
    picked: bool | None  # None until the user picks or unpicks it


class NoteHead(NamedTuple):
    """A note without its text, which is slow to fetch once it is long."""

    id: str
    title: str
    version: Any
    by_hand: bool
    picked: bool | None
    has_text: bool


class Pdf(NamedTuple):
    id: str
    title: str
    pages: int

    @property
    def surface_id(self) -> str:
        return derived_id("surface", self.id)


class Write(NamedTuple):
    operation_id: str
    document_id: str
    method: str
    text: str  # the title or the text that it wrote; empty for an annotation
    fields: Json  # the mutation or annotation, as sent


class Operation(NamedTuple):
    fingerprint: str
    applied: bool
    document_id: str
    version: Any


class Process(NamedTuple):
    number: int
    args: list[str]
    stdin: bytes
    window: str | None  # its last: open, approved, denied or timed_out; None if it opened none
    exit_code: int | None  # None if it crashed, hangs or is still running


class Received(NamedTuple):
    process: int
    request: Json
    outcome: str | None  # None if it did not run


class ToolCall(NamedTuple):
    process: int
    tool: str
    look_alike: bool


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()


def derived_id(*parts: object) -> str:
    """A UUID that depends only on `parts`, so that a seeded run repeats exactly."""
    hexes = digest(*parts).upper()
    return f"{hexes[:8]}-{hexes[8:12]}-4{hexes[13:16]}-8{hexes[17:20]}-{hexes[20:32]}"
