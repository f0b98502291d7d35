"""A text as tokens for the search index, and a piece of text as an FTS5 query for them.

Each kind of token has its own length, so that none is taken for another:

- Triples of narrow characters, such as Latin, in order. A longer run is a phrase of them.
- Wide characters, which are mostly Chinese, in order and with their narrow neighbours.
- Narrow pairs and single characters, for a word that is shorter than a triple.
- Joints: a space with two characters on each side. A phrase of common words has triples that
  are in every row, and its joints spare FTS5 comparing their positions in most.

Indexing slows as tokens grow more varied, so they are made from few bits.
"""

import re
from typing import Final

_NARROW, _WIDE = "\0-\u2e7f", "\u2e80-\U0010ffff"
_WIDE_RUN: Final = re.compile(f"[{_WIDE}]+")
_AWAY_FROM_WIDE: Final = re.compile(f"(?<![{_WIDE}])[{_NARROW}]+(?![{_WIDE}])")
# By code point: ASCII is itself, and the other narrow characters share the bytes above it.
_ONE_BYTE: Final = (bytes(range(128)) + bytes(range(128, 256)) * 92).decode("latin-1")
# By byte: z for a space, and one of eight letters for anything else.
_ONE_LETTER: Final = bytes(b"ghijklmn"[n % 8] if n != ord(" ") else ord("z") for n in range(256))
_JOINT: Final = re.compile(rb"z(?<=(?=(.....))...)")  # led by its space, which is quick to seek


def _as_bytes(narrow: str) -> bytes:
    return narrow.translate(_ONE_BYTE).encode("latin-1")


def _runs(data: bytes, size: int) -> str:
    """A token for every run of `size` bytes, with no loop over them in Python."""
    count = max(len(data) - size + 1, 0)
    runs = bytearray(count * size)
    for offset in range(size):
        runs[offset::size] = data[offset : offset + count]
    return runs.hex(" ", size)


def _joints(data: bytes) -> str:
    return b" ".join(_JOINT.findall(data.translate(_ONE_LETTER))).decode()


def _characters(text: str) -> str:
    return text.encode("utf-32-le").hex(" ", 4)


def tokens_of(text: str) -> str:
    narrow = _WIDE_RUN.sub("\0", text)
    data = _as_bytes(narrow)
    characters = _AWAY_FROM_WIDE.sub("", text) + "".join(set(narrow))
    return " ".join([_runs(data, 3), _runs(data, 2), _joints(data), _characters(characters)])


def query_for(piece: str) -> str:
    """It matches the tokens of every text that holds the piece, and of hardly any other."""
    phrases = [_characters(piece if len(piece) == 1 else _AWAY_FROM_WIDE.sub("", piece))]
    for data in map(_as_bytes, _WIDE_RUN.split(piece)):
        phrases += [*_joints(data).split(), _runs(data, 3) or _runs(data, 2)]
    return " AND ".join(f'"{phrase}"' for phrase in phrases if phrase)
