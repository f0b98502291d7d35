"""Telling by their text which rows or entries that look new are old ones, changed."""

from collections import defaultdict
from typing import Final, NamedTuple

from rooqi_queue.core.paragraphs import Snapshot, each_digest, paragraph_digest, split_paragraphs
from rooqi_queue.sources import renames

_TELLING_BYTES: Final = 24  # a shorter text, such as "done", may well belong to another row


class Listed(NamedTuple):
    kin: str  # what an edit leaves as it was, though others may have it too: a row's title
    has_key: bool
    text: str


class Unlisted(NamedTuple):
    kin: str
    has_key: bool
    snapshot: Snapshot


def match(new: dict[bytes, Listed], gone: dict[bytes, Unlisted]) -> dict[bytes, bytes]:
    """The old key of each new item that has one: of its kin and much like it, or with its text."""
    families: dict[str, tuple[list[bytes], dict[bytes, Snapshot]]] = defaultdict(lambda: ([], {}))
    for key, item in new.items():
        families[item.kin][0].append(key)
    for key, old in gone.items():
        families[old.kin][1][key] = old.snapshot
    found: dict[bytes, bytes] = {}
    left = {key: old.snapshot for key, old in gone.items()}

    def text(key: bytes) -> str | None:
        return None if key in found else new[key].text

    def accept(pairs: renames.Pairs) -> None:
        for key, old_key in pairs:
            are_told_apart = new[key].has_key and gone[old_key].has_key
            if not are_told_apart and key not in found and old_key in left:
                del left[old_key]
                found[key] = old_key

    for keys, olds in families.values():
        if keys and olds:
            accept(renames.identical(keys, olds, text, blanks_too=True))
            accept(renames.alike(keys, olds, text, set(olds), olds.values()))
            accept(_opening_alike(keys, olds, text))
    telling = {key: old for key, old in left.items() if old.size >= _TELLING_BYTES}
    accept(renames.identical(list(new), telling, text))
    return found


def _opening_alike(
    new: list[bytes], gone: dict[bytes, Snapshot], read: renames.Reader
) -> renames.Pairs:
    """As a highlight stays the same when the comment under it is rewritten."""
    openings = {one: key for key, old in gone.items() for one in each_digest(old.paragraphs)[:1]}
    for key in new:
        for first in split_paragraphs(read(key) or "")[:1]:
            is_telling = len(first.encode()) >= _TELLING_BYTES and not first.startswith(("#", "<"))
            if is_telling and (old_key := openings.get(paragraph_digest(first))):
                yield key, old_key
