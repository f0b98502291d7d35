"""Telling which new files are old ones, renamed or moved."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Final, NamedTuple

from rooqi_queue.core.paragraphs import SAME_NOTE, similarity
from rooqi_queue.sources.places import PART

_BAND: Final = 4  # alike sketches are sure to agree in some run of this many bytes
_CROWDED: Final = 50  # a run that more files share, as from a template, points to none of them


class Likeness(NamedTuple):
    key: bytes
    digest: bytes
    sketch: bytes

    @property
    def name(self) -> bytes:
        return self.key[-PART:]

    @property
    def folder(self) -> bytes:
        return self.key[:-PART]


def match(new: list[Likeness], gone: list[Likeness], near: set[bytes]) -> dict[bytes, bytes]:
    """The old key of each new file that has one. The surest evidence is used first.

    A file with another name and other text can only be one of `near`: those that have just
    left the folder being scanned. Notes from one template are too alike to search further.
    """
    found: dict[bytes, bytes] = {}
    for pairs in (_identical, _alike, _moved_with_neighbours):
        taken = set(found.values())
        new = [one for one in new if one.key not in found]
        gone = [one for one in gone if one.key not in taken]
        for new_key, old_key in pairs(new, gone, near, dict(found)):
            if new_key not in found and old_key not in taken:
                found[new_key] = old_key
                taken.add(old_key)
    return found


Pairs = Iterator[tuple[bytes, bytes]]


def _identical(new: list[Likeness], gone: list[Likeness], *_: object) -> Pairs:
    paired: set[bytes] = set()
    for names in (3, 2, 1, 0):  # of files with one text, first those whose paths end alike
        waiting = defaultdict(list)
        for old in reversed(gone):
            if old.key not in paired:
                waiting[old.digest, old.key[-names * PART :] if names else b""].append(old.key)
        for one in new:
            keys = waiting.get((one.digest, one.key[-names * PART :] if names else b""))
            if keys and one.key not in paired and (names or any(one.sketch)):
                paired.update((one.key, keys[-1]))
                yield one.key, keys.pop()


def _alike(new: list[Likeness], gone: list[Likeness], near: set[bytes], _: object) -> Pairs:
    index = defaultdict(list)
    for old in gone if new else ():
        for clue in _clues(old) if old.key in near else [old.name]:
            index[clue].append(old)
    scored = []
    for one in new if index else ():
        crowds = (index.get(clue, ()) for clue in _clues(one))
        for old in {old for crowd in crowds if len(crowd) <= _CROWDED for old in crowd}:
            if (score := similarity(one.sketch, old.sketch)) >= SAME_NOTE:
                scored.append((one.name == old.name, score, one.key, old.key))
    return ((new_key, old_key) for *_, new_key, old_key in sorted(scored, reverse=True))


def _clues(one: Likeness) -> list[bytes]:
    bands = ((at, one.sketch[at : at + _BAND]) for at in range(0, len(one.sketch), _BAND))
    return [one.name, *(bytes([at]) + band for at, band in bands if any(band))]


def _moved_with_neighbours(
    new: list[Likeness], gone: list[Likeness], _: object, found: dict[bytes, bytes]
) -> Pairs:
    """Where a folder has moved, a file of the same name in it is the same, however edited."""
    moves: Counter[tuple[bytes, bytes]] = Counter()
    for new_key, old_key in found.items():
        while len(new_key) > PART < len(old_key) and new_key[-PART:] == old_key[-PART:]:
            new_key, old_key = new_key[:-PART], old_key[:-PART]
            moves[new_key, old_key] += 1
    came_from = {new_key: old_key for (new_key, old_key), _ in reversed(moves.most_common())}
    keys = {old.key for old in gone}
    for one in new:
        for cut in range(len(one.folder), 0, -PART):
            if (folder := came_from.get(one.key[:cut])) and folder + one.key[cut:] in keys:
                yield one.key, folder + one.key[cut:]
