"""A text as tokens for the search index, and a piece of text as an FTS5 query for them.

Each kind of token has its own length, so that none is taken for another:

- Triples of narrow characters, such as Latin, in order. A longer run is a phrase of them.
- Wide characters, which are mostly Chinese, in order and with the narrow ones near them.
- Narrow pairs and single characters, for a word that is shorter than a triple.
- Joints: a space with two characters on each side. A phrase of common words has triples that
  are in every row, and its joints spare FTS5 comparing their positions in most.

Indexing slows as tokens grow more varied, so they are made from few bits.
"""

import re
from collections.abc import Iterator
from typing import Final

_PIECE: Final = 16  # characters of one query, at most; the rows of a long job overlap by more
_SHORT_PIECE: Final = 3
_REACH: Final = _PIECE - 1  # as far as a piece goes from a wide character in it
_WIDE_RUN: Final = re.compile("([\u2e80-\U0010ffff]+)")
# By code point: ASCII is itself, and the other narrow characters share the bytes above it.
_ONE_BYTE: Final = (bytes(range(128)) + bytes(range(128, 256)) * 92).decode("latin-1")
# By byte: z for a space, and one of eight letters for anything else.
_ONE_LETTER: Final = bytes(b"ghijklmn"[n % 8] if n != ord(" ") else ord("z") for n in range(256))
_JOINT: Final = re.compile(rb"z(?<=(?=(.....))...)")  # led by its space, which is quick to seek


def _as_bytes(narrow: str) -> bytes:
    return narrow.translate(_ONE_BYTE).encode("latin-1")


def _grams(data: bytes, size: int) -> str:
    """A token for every run of `size` bytes, with no loop over them in Python."""
    count = max(len(data) - size + 1, 0)
    grams = bytearray(count * size)
    for offset in range(size):
        grams[offset::size] = data[offset : offset + count]
    return grams.hex(" ", size)


def _joints(data: bytes) -> str:
    return b" ".join(_JOINT.findall(data.translate(_ONE_LETTER))).decode()


def _characters(text: str) -> str:
    return text.encode("utf-32-le").hex(" ", 4)


def tokens_of(text: str) -> str:
    runs = _WIDE_RUN.split(text)  # narrow and wide by turns
    narrow = "\0".join(runs[::2])
    data = _as_bytes(narrow)
    runs[::2] = (run[:_REACH] + run[_REACH:][-_REACH:] for run in runs[::2])
    characters = "".join([*runs, *set(narrow)])
    return " ".join([_grams(data, 3), _grams(data, 2), _joints(data), _characters(characters)])


def pieces_of(texts: list[str]) -> list[str]:
    """Short enough for `query_for`, and those first that are quickest to look up."""
    runs = [run for text in texts for run in _WIDE_RUN.split(text)]
    # Sorted, since neighbours tend to occur in the same texts, and so rule out few more.
    return [
        *sorted(set(_cut(runs, _SHORT_PIECE)), reverse=True),
        *_cut(runs, _PIECE),
        *_cut(texts, _PIECE),
    ]


def _cut(texts: list[str], size: int) -> Iterator[str]:
    """Each piece overlaps the next by half."""
    for text in filter(None, texts):
        for start in range(0, max(len(text) - size // 2, 1), size // 2):
            yield text[start : start + size]


def query_for(piece: str) -> str:
    """It matches the tokens of every text that holds the piece, and of hardly any other."""
    phrases = [_characters(piece)] if len(piece) == 1 or _WIDE_RUN.search(piece) else []
    for data in map(_as_bytes, _WIDE_RUN.split(piece)[::2]):
        phrases += [*_joints(data).split(), _grams(data, 3) or _grams(data, 2)]
    return " AND ".join(f'"{phrase}"' for phrase in phrases if phrase)
