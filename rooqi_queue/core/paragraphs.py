"""Comparing a text with what was written before, of which only digests are kept.

RooQi can only append, so a change is one of three things: nothing to write, a new ending,
or some new paragraphs. A paragraph is a run of lines between blank lines.
"""

import hashlib
import re
import struct
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

SAME_NOTE = 0.8
"""The `similarity` from which a new file is taken for a vanished one, renamed."""

_DIGEST_BYTES = 8
_SKETCH_BYTES = 256
_SKETCHED_CHARACTERS = 32 * 1024
_SHINGLE_CHARACTERS = 4
_BLANK_LINES = re.compile(r"\n(?:[^\S\n]*+\n)++")
_HEADER = struct.Struct(f">Q32s?{_SKETCH_BYTES}s")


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
        size, digest, in_step, sketched = _HEADER.unpack_from(data)
        return cls(size, digest, in_step, sketched, data[_HEADER.size :])

    def to_bytes(self) -> bytes:
        return _HEADER.pack(self.size, self.digest, self.in_step, self.sketch) + self.paragraphs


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
    if hashlib.sha256(data[: previous.size]).digest() == previous.digest:
        ending = data[previous.size :].decode()
        if not ending.strip():
            # The old snapshot is kept, so that these blanks go out with the next real text.
            return Unchanged("", previous, written)
    snapshot = Snapshot.of(text)
    digests = _unpack(snapshot.paragraphs)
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


def paragraph_digests(text: str) -> bytes:
    """Eight bytes for each paragraph, in order."""
    return b"".join(
        hashlib.blake2b(paragraph.encode(), digest_size=_DIGEST_BYTES).digest()
        for paragraph in split_paragraphs(text)
    )


def sketch(text: str) -> bytes:
    """A one-permutation MinHash of the text's four-character runs, 256 bytes long.

    One byte is kept of each minimum, which is too little to read erased text back from.
    Of a long text, only the start and the end are looked at.
    """
    if len(text) > _SKETCHED_CHARACTERS:
        text = text[: _SKETCHED_CHARACTERS // 2] + text[-_SKETCHED_CHARACTERS // 2 :]
    text = " ".join(text.split())
    starts = range(max(len(text) - _SHINGLE_CHARACTERS + 1, 1) if text else 0)
    shingles = {text[start : start + _SHINGLE_CHARACTERS] for start in starts}
    # CRC-32 is quick but linear; multiplying spreads it evenly over the slots.
    hashes = [zlib.crc32(shingle.encode()) * 0x9E3779B1 & 0xFFFFFFFF for shingle in shingles]
    slots = bytearray(_SKETCH_BYTES)
    for value in sorted(hashes, reverse=True):
        slots[value >> 24] = value % 255 + 1
    return bytes(slots)


def similarity(first: bytes, second: bytes) -> float:
    """From two sketches, about what share of their texts is common: 0 to 1, and 0 if blank."""
    left, right = int.from_bytes(first), int.from_bytes(second)
    equal = (left ^ right).to_bytes(_SKETCH_BYTES).count(0)
    unused = (left | right).to_bytes(_SKETCH_BYTES).count(0)
    return (equal - unused) / max(_SKETCH_BYTES - unused, 1)


def _unpack(digests: bytes) -> list[bytes]:
    return [digests[at : at + _DIGEST_BYTES] for at in range(0, len(digests), _DIGEST_BYTES)]


def _beyond(digests: list[bytes], known: bytes) -> list[int]:
    """The indexes of the digests that `known` does not account for, counting repeats."""
    left = Counter(_unpack(known))
    indexes = []
    for index, digest in enumerate(digests):
        left[digest] -= 1
        if left[digest] < 0:
            indexes.append(index)
    return indexes
