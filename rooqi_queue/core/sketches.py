"""Telling whether a text lives on in another, from a few samples of it.

Only a note's own words count. What a template supplies, such as front matter, headings,
labels and prompts, says nothing about which note this is.
"""

import re
import struct
from binascii import crc_hqx
from typing import Final, NamedTuple

_RUN: Final = 6  # bytes in a sample: a short word, or two Chinese characters
_LEAST_STEP: Final = 3
_SAMPLES: Final = 64
_SAMPLED_ENDS: Final = 2000  # characters at each end of a long text
_SEARCHED_ENDS: Final = 4000  # more, since a text grows at its ends
_A_FEW_WORDS: Final = 6  # in samples of a short text
_FRONT_MATTER: Final = re.compile(r"\s*+---[ \t]*\n.*?\n---", re.DOTALL)
_SCAFFOLD: Final = re.compile(
    r"""\n(?: \#++\ .*+                            # a heading
           | <http.*+                             # a feed entry's link
           | [^\n:：,，.。]{1,30}+[:：]           # a label
           | .{1,80}+(?<=[?？])(?=\n\s*+\S)       # a prompt
    )""",
    re.VERBOSE,
)


def sketch(text: str) -> bytes:
    """Two bytes of a hash of each sample, sorted: too little to read erased text back from."""
    data = _words(text, _SAMPLED_ENDS)
    starts = range(0, len(data) - _RUN + 1, max(_LEAST_STEP, len(data) // _SAMPLES + 1))
    samples = sorted({crc_hqx(data[at : at + _RUN], 0) for at in starts})
    return struct.pack(f">{len(samples)}H", *samples)


def samples_of(sketched: bytes) -> tuple[int, ...]:
    return struct.unpack(f">{len(sketched) // 2}H", sketched)


def runs_of(text: str) -> set[int]:
    """Every sample that could be taken of the text."""
    data = _words(text, _SEARCHED_ENDS)
    return {crc_hqx(data[at : at + _RUN], 0) for at in range(len(data) - _RUN + 1)}


class Overlap(NamedTuple):
    """How many samples of an old text a new one has kept among its own words, and has lost."""

    kept: int
    lost: int

    def is_small_edit(self, *, is_much_longer: bool) -> bool:
        """A sixth of the text may have changed, or a few words of a short one."""
        if is_much_longer:  # it holds a few of any text's samples, by chance
            return self.kept >= 5 * self.lost + _A_FEW_WORDS
        return self.kept > 1.5 * self.lost and self.lost <= max(self.kept / 5, _A_FEW_WORDS)


def _words(text: str, ends: int) -> bytes:
    if front_matter := _FRONT_MATTER.match(text):
        text = text[front_matter.end() :]
    if len(text) > 2 * ends:
        text = text[:ends] + text[-ends:]
    return b" ".join(_SCAFFOLD.sub("\n", "\n" + text).encode().split())
