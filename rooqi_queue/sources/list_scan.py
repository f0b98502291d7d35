"""Syncing sources that list their items: tables, feeds, exports and a Python caller's tuples.

An item with an ID has that for its key. Any other has a key made from its content, so that one
which has changed arrives as if it were new, and the rules of identity find what it was.
"""

from collections.abc import Callable, Iterable, Iterator

from rooqi_queue.core.messages import msg
from rooqi_queue.files import about
from rooqi_queue.journal.queries import sync_items
from rooqi_queue.sources.items import Entry, Item, NoteFile, Problem
from rooqi_queue.sources.scan import WINDOW_CHARACTERS, WINDOW_ITEMS, Scan
from rooqi_queue.sources.sync.arrivals import Arrival

Entries = Iterable[Entry | NoteFile]


def scan_list(scan: Scan, name: str, read: Callable[[], Entries], *, is_complete: bool) -> None:
    """`is_complete`: an item that is missing was deleted, and did not just roll off."""
    seen = bytearray(scan.last_known_item + 1)  # by item
    arrivals: Iterable[Arrival] = _arrivals(scan, name, read(), seen, is_first_reading=True)
    if scan.is_known:  # then matching needs to know what is missing
        kept = _if_few(arrivals)
        with scan.journal.reading():
            records = sync_items.records_under(scan.journal, scan.prefix)
            scan.missing = {old.key: old for old in records if not seen[old.id]}
        arrivals = _arrivals(scan, name, read(), seen) if kept is None else kept
    scan.take(arrivals, elsewhere=lambda: [])
    if is_complete and not (scan.report.unreadable or scan.stop.is_set()):
        scan.record_deletions(scan.missing.values())


def _if_few(arrivals: Iterable[Arrival]) -> list[Arrival] | None:
    """Go through them all. None if they are too much to keep in memory."""
    kept, count, size = [], 0, 0
    for new in arrivals:
        count, size = count + 1, size + len(new.item.text)
        if count <= WINDOW_ITEMS and size <= WINDOW_CHARACTERS:
            kept.append(new)
    return kept if len(kept) == count else None


def _arrivals(
    scan: Scan, name: str, entries: Entries, seen: bytearray, *, is_first_reading: bool = False
) -> Iterator[Arrival]:
    """The items that are new or changed. A second reading adds nothing to the report."""
    met = _CompactSet()
    for item in entries:
        assert not isinstance(item, NoteFile)
        if scan.stop.is_set():
            return
        if not isinstance(item, Item):
            if is_first_reading:
                scan.set_aside(item)
            continue
        new = scan.arrival_of(item, f"{name}: {item.place}")
        part = scan.places.part(new.item.sure_id or f"{new.item.title}\0{new.digest.hex()}")
        new.key = scan.prefix + part
        if is_first_reading:
            scan.count_read()
        if met.add(part):
            if is_first_reading:
                _count_repeat(scan, name, item)
            continue
        if scan.is_known:
            with scan.journal.reading():
                new.known = old = sync_items.record_at(scan.journal, new.key)
            if old and old.id < len(seen):
                seen[old.id] = 1
            if old and new.is_unchanged_since(old):
                scan.report.unchanged += is_first_reading
                continue
        yield new


def _count_repeat(scan: Scan, name: str, item: Item) -> None:
    if item.sure_id is None:
        scan.report.copies += 1
        return
    cause = msg(
        "The key {key} is already used further up, so this one was not queued.",
        key=repr(item.sure_id[:80]),
    )
    scan.set_aside(Problem(item.place, about(f"{name}, {item.place}", cause)))


class _CompactSet:
    """Digests, in a third of the memory that a `set` of them would take."""

    def __init__(self) -> None:
        self._buckets: dict[bytes, bytes] = {}

    def add(self, part: bytes) -> bool:
        """Says whether it was there already."""
        bucket = self._buckets.get(part[:2], b"")
        self._buckets[part[:2]] = bucket + part
        return part in bucket
