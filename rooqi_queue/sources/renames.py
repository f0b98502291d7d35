"""Telling which new files are old ones, renamed or moved. The surest evidence is used first."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain
from typing import Final

from rooqi_queue.core.paragraphs import Snapshot, each_digest, paragraph_digest, split_paragraphs
from rooqi_queue.core.sketches import Overlap, runs_of, samples_of
from rooqi_queue.sources.places import PART

_CROWDED: Final = 50  # a clue that more files share points to none of them
_CANDIDATES: Final = 10  # how many of the gone files each new one is compared with

Pairs = Iterator[tuple[bytes, bytes]]
Reader = Callable[[bytes], str | None]


class Successor:
    """A text that may be an earlier one, edited or grown."""

    def __init__(self, text: str, boilerplate: Container[bytes] = ()) -> None:
        paragraphs = split_paragraphs(text)
        own = [one for one in paragraphs if paragraph_digest(one) not in boilerplate]
        self._data, self._boilerplate, self._runs = text.encode(), boilerplate, runs_of(text)
        self.own_runs = self._runs if own == paragraphs else runs_of("\n\n".join(own))

    def score(self, old: Snapshot) -> float:
        """Above 0 if that text lives on in this one, and higher the more of it does."""
        samples = set(samples_of(old.sketch))
        overlap = Overlap(len(samples & self.own_runs), len(samples - self._runs))
        if old.is_start_of(self._data):
            first, *others = each_digest(old.paragraphs) or [b""]
            is_bare_template = others or not first or first in self._boilerplate
            return len(samples) + 1 if overlap.kept or not is_bare_template else 0
        is_much_longer = len(self._data) > 4 * old.size + 1000
        is_same = overlap.is_small_edit(is_much_longer=is_much_longer)
        return overlap.kept - overlap.lost if is_same else 0


def identical(
    new: list[bytes], gone: dict[bytes, Snapshot], read: Reader, *, blanks_too: bool = False
) -> Pairs:
    texts = ((key, read(key)) for key in new)
    digests = {
        key: hashlib.sha256(text.encode()).digest() for key, text in texts if text is not None
    }
    paired: set[bytes] = set()
    for names in (3, 2, 1, 0):  # of files with one text, first those whose paths end alike
        waiting = defaultdict(list)
        for key, old in reversed(gone.items()):
            if key not in paired and (names or blanks_too or old.paragraphs):
                waiting[old.digest, key[-names * PART :] if names else b""].append(key)
        for key, digest in digests.items():
            keys = waiting.get((digest, key[-names * PART :] if names else b""))
            if keys and key not in paired:
                paired.update((key, keys[-1]))
                yield key, keys.pop()


def alike(
    new: list[bytes],
    gone: dict[bytes, Snapshot],
    read: Reader,
    near: set[bytes],
    notes: Iterable[Snapshot],
) -> Pairs:
    """Files with the same name, or among those `near`: that have just left the scanned folder.

    A paragraph that is in several of all the `notes` is taken for part of a template.
    """
    index: dict[bytes | int, list[bytes]] = defaultdict(list)
    for key, old in gone.items():
        index[key[-PART:]].append(key)
        for sample in samples_of(old.sketch) if key in near else ():
            index[sample].append(key)
    index = {clue: keys for clue, keys in index.items() if len(keys) <= _CROWDED}
    new = [key for key in new if near or key[-PART:] in index]
    boilerplate = _boilerplate(gone.values(), notes) if new else set()
    scored = []
    for key in new:
        if not (text := read(key)):
            continue
        successor, name = Successor(text, boilerplate), key[-PART:]
        votes = Counter(chain.from_iterable(index.get(run, ()) for run in successor.own_runs))
        candidates = {old_key for old_key, _ in votes.most_common(_CANDIDATES)}
        candidates.update(index.get(name, ()), near if len(near) <= _CROWDED else ())
        for old_key in candidates:
            if score := successor.score(gone[old_key]):
                scored.append((old_key.endswith(name), score, key, old_key))
    return ((key, old_key) for *_, key, old_key in sorted(scored, reverse=True))


def _boilerplate(gone: Iterable[Snapshot], notes: Iterable[Snapshot]) -> set[bytes]:
    wanted = {digest for old in gone for digest in each_digest(old.paragraphs)}
    first_in: dict[bytes, bytes] = {}
    return {
        digest
        for note in notes
        for digest in wanted.intersection(each_digest(note.paragraphs))
        if first_in.setdefault(digest, note.digest) != note.digest  # a mere copy does not count
    }


def moved_with_neighbours(
    new: list[bytes], gone: Container[bytes], found: dict[bytes, bytes]
) -> Pairs:
    """Where a folder has moved, a file of the same name in it is the same, however edited."""
    moves: Counter[tuple[bytes, bytes]] = Counter()
    for new_key, old_key in found.items():
        while len(new_key) > PART < len(old_key) and new_key[-PART:] == old_key[-PART:]:
            new_key, old_key = new_key[:-PART], old_key[:-PART]
            moves[new_key, old_key] += 1
    came_from = {new_key: old_key for (new_key, old_key), _ in reversed(moves.most_common())}
    for key in new:
        for cut in range(len(key) - PART, 0, -PART):
            if (folder := came_from.get(key[:cut])) and folder + key[cut:] in gone:
                yield key, folder + key[cut:]
