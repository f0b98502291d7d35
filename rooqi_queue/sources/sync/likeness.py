"""How much of one text lives on in another.

Only a note's own words count. What a template supplies, such as headings, labels, prompts and
lines that other notes have too, says nothing about which note this is.
"""

import re
from collections.abc import Container
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Final, NamedTuple, Self

_COMPARED_ENDS: Final = 10_000  # characters at each end of a long text
_LONG: Final = 20  # pairs of words; two notes do not share so many by chance
_LONGEST_FORM: Final = 2000  # pairs of words; a longer text is no blank form

_HEADING: Final = re.compile(r"^#++ .*+", re.MULTILINE)
_TICK: Final = re.compile(r"\[[xX]\]")
_WORD: Final = re.compile(r"[\u2e80-\u9fff\uac00-\ud7af]|[^\W_\u2e80-\u9fff\uac00-\ud7af]+")
_SCAFFOLD: Final = re.compile(
    r"""^(?: \#++\ .*+                            # a heading
           | <http.*+                             # a feed entry's link
           | [^\n:：,，.。]{1,30}+[:：](?!//)     # a label
           | .{1,80}+(?<=[?？])(?=\n\s*+\S)       # a prompt
    )""",
    re.VERBOSE | re.MULTILINE,
)
_DATE_OR_NUMBER: Final = re.compile(
    r"""(?: \d++(?:st|nd|rd|th)?
          | (?<![a-z])(?: jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?
                        | aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?
                        | (?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun
                        | (?:j[aä]n|febr)uar[i]?|märz|maart|ma[iy]o?|mei|ju[nl](?:io?|ho)
                        | oktober|dezember|augustus|janvier|février|mars|avril|juin|juillet|août
                        | enero|febrero|mar[zç]o|a[bp]rile?|agosto
                        | (?:sep?t+|nov|d[éi]c)i?embre|oct[ou]bre
                      )(?![a-z])
          | (?<=\w\ )(?:i{1,3}|i[vx]|vi{0,3})$
          | (?<=[第周期])[〇一二三四五六七八九十百日天]++ | [〇一二三四五六七八九十]++(?=[年月日号])
        )[\W_]*+""",
    re.VERBOSE | re.IGNORECASE,
)
_POSITION: Final = re.compile(r"^\d{1,3}(?:\.\d+)*[\s._)、-]+(?=[^\W\d])")


class Likeness(NamedTuple):
    """Counts of pairs of neighbouring words."""

    shared: int
    old: int
    new: int

    @property
    def score(self) -> float:
        return 2 * self.shared / (self.old + self.new or 1)

    @property
    def is_plain(self) -> bool:
        """A long text that is nearly all still there, and is much of what is there."""
        return self.shared >= max(_LONG, 0.75 * self.old, 0.3 * self.new)

    @property
    def is_long(self) -> bool:
        return self.shared >= _LONG

    @property
    def is_alike(self) -> bool:
        is_kept = self.shared >= max(3, 0.5 * self.old)
        return is_kept or self.shared >= max(_LONG / 2, 0.6 * self.new)

    @property
    def is_unrelated(self) -> bool:
        return self.shared < 0.15 * min(self.old, self.new) or not self.shared


def word_pairs(text: str) -> set[str]:
    words = _WORD.findall(text.casefold())
    return set(map(" ".join, pairwise(words))) or set(words)


def own_words(text: str, boilerplate: Container[str]) -> set[str]:
    if len(text) > 2 * _COMPARED_ENDS:
        text = text[:_COMPARED_ENDS] + text[-_COMPARED_ENDS:]
    lines = (line for line in text.split("\n") if line.strip() not in boilerplate)
    return word_pairs(_SCAFFOLD.sub("", _TICK.sub("[ ]", "\n".join(lines))))


def compare(old: set[str], new: set[str]) -> Likeness:
    return Likeness(len(old & new), len(old), len(new))


def is_series(old: str, new: str) -> bool:
    """Whether they differ, but only in dates and numbers."""
    old, new = " ".join(old.split()), " ".join(new.split())
    return old != new and _without_numbers(old) == _without_numbers(new)


class Renaming(NamedTuple):
    """What two names, of files or of their folders, say of two alike texts."""

    drops_a_word: bool
    adds_a_word: bool
    names_old_text: bool  # a dropped word is in the old text alone
    names_new_text: bool  # an added word is in the new text alone

    @classmethod
    def of(cls, old_name: str, old: str, new_name: str, new: str) -> Self:
        was, now, old_words, new_words = map(_words, (old_name, new_name, old, new))
        dropped, added = was - now, now - was
        in_texts = dropped & (old_words - new_words), added & (new_words - old_words)
        return cls(*map(bool, (dropped, added, *in_texts)))


def is_filled_in_again(old: str, new: str, renaming: Renaming, *, is_named: bool) -> bool:
    """Whether they may be one form, however long, filled in for two subjects.

    `is_named` says that the names are the files' own, and that a person chose them.
    """
    old, new = (_HEADING.sub("", text) for text in (old, new))
    old_lines, new_lines = (set(map(str.strip, text.split("\n"))) - {""} for text in (old, new))
    if old_lines == new_lines:
        return False
    if renaming.names_new_text and (
        renaming.names_old_text or (is_named and renaming.drops_a_word)
    ):
        return True
    if old_lines < new_lines:
        return False
    if is_named and renaming.adds_a_word and (renaming.drops_a_word or renaming.names_new_text):
        return True
    kept = word_pairs(new)
    if new_lines <= old_lines and len(kept) > _LONGEST_FORM:
        return False
    changed = (own_words(line, ()) for line in old_lines - new_lines)
    return any(2 * len(pairs & kept) < len(pairs) for pairs in changed)


def is_respelled(old: str, new: str) -> bool:
    """Whether a title was only corrected, shortened or added to."""
    old, new = old.casefold(), new.casefold()
    return old in new or new in old or SequenceMatcher(None, old, new).ratio() >= 0.8


def is_series_of_names(old: str, new: str) -> bool:
    """A number in front, as in "02 Setup", only puts the same name in another place."""
    return is_series(_POSITION.sub("", old), _POSITION.sub("", new))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _without_numbers(text: str) -> str:
    return re.sub("#+", "#", _DATE_OR_NUMBER.sub("#", text.casefold()))
