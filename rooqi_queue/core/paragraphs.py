"""Comparing a text with what was written before, of which only digests are kept.

RooQi can only append, so a change is one of three things: nothing to write, a new ending,
or some new paragraphs. A paragraph is a run of lines between blank lines.
"""

import hashlib
import re
import struct
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

from rooqi_queue.core.sketches import sketch

_DIGEST_BYTES = 8
_BLANK_LINES = re.compile(r"\n(?:[^\S\n]*+\n)++")
_HEADER = struct.Struct(">Q32s?B")


@dataclass(frozen=True, slots=True)
class Snapshot:
    """What is remembered of one version of a text."""

    size: int
    digest: bytes
    in_step: bool
    """Whether the note ends as this text does, so that a new ending can simply follow."""
    sketch: bytes
    paragraphs: bytes

    @classmethod
    def of(cls, text: str) -> Self:
        """The snapshot of a text that is written whole. Its `paragraphs` start `written`."""
        data = text.encode()
        digest = hashlib.sha256(data).digest()
        return cls(len(data), digest, True, sketch(text), paragraph_digests(text))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        size, digest, in_step, sketch_size = _HEADER.unpack_from(data)
        rest = data[_HEADER.size :]
        return cls(size, digest, in_step, rest[:sketch_size], rest[sketch_size:])

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(self.size, self.digest, self.in_step, len(self.sketch))
        return header + self.sketch + self.paragraphs

    def is_start_of(self, data: bytes) -> bool:
        return hashlib.sha256(data[: self.size]).digest() == self.digest


@dataclass(frozen=True, slots=True)
class Change:
    """The text to append, and the `snapshot` and `written` to pass to the next `compare`."""

    text: str
    snapshot: Snapshot
    written: bytes


class Unchanged(Change):
    """Nothing to write: the same text, or paragraphs only deleted, moved or put back."""


class Grown(Change):
    """The text has a new ending, to be appended as it is."""


class Edited(Change):
    """The text has new or changed paragraphs, given in order."""


def compare(text: str, previous: Snapshot, written: bytes) -> Unchanged | Grown | Edited:
    """Decide what to append. `written` has a digest for each paragraph written so far."""
    data = text.encode()
    ending = None
    if previous.is_start_of(data):
        ending = data[previous.size :].decode()
        if not ending.strip():
            # The old snapshot is kept, so that these blanks go out with the next real text.
            return Unchanged("", previous, written)
    snapshot = Snapshot.of(text)
    digests = each_digest(snapshot.paragraphs)
    fresh = _beyond(digests, written)
    written += b"".join(digests[index] for index in fresh)
    if ending and previous.in_step:
        return Grown(ending, snapshot, written)
    if ending and fresh == _beyond(digests, previous.paragraphs):
        # The note ends in something else, so only whole lines can follow, set apart from it.
        line_breaks = len(ending) - len(ending.lstrip("\n"))
        if line_breaks or data[: previous.size][-1:] in (b"", b"\n"):
            return Grown("\n" * (2 - line_breaks) + ending, snapshot, written)
    snapshot = replace(snapshot, in_step=False)
    if not fresh:
        return Unchanged("", snapshot, written)
    paragraphs = split_paragraphs(text)
    return Edited("\n\n".join(paragraphs[index] for index in fresh) + "\n", snapshot, written)


def split_paragraphs(text: str) -> list[str]:
    paragraphs = (part.rstrip() for part in _BLANK_LINES.split("\n\n" + text))
    return [paragraph for paragraph in paragraphs if paragraph]


def paragraph_digest(paragraph: str) -> bytes:
    return hashlib.blake2b(paragraph.encode(), digest_size=_DIGEST_BYTES).digest()


def paragraph_digests(text: str) -> bytes:
    """Eight bytes for each paragraph, in order."""
    return b"".join(map(paragraph_digest, split_paragraphs(text)))


def each_digest(digests: bytes) -> list[bytes]:
    return [digests[at : at + _DIGEST_BYTES] for at in range(0, len(digests), _DIGEST_BYTES)]


def _beyond(digests: list[bytes], known: bytes) -> list[int]:
    """The indexes of the digests that `known` does not account for, counting repeats."""
    left = Counter(each_digest(known))
    indexes = []
    for index, digest in enumerate(digests):
        left[digest] -= 1
        if left[digest] < 0:
            indexes.append(index)
    return indexes
