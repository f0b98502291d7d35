"""One pass over a source: its arrivals are matched with known items, and become jobs.

Arrivals are matched a window at a time and committed a chunk at a time, so memory stays bounded
and other writers never wait long.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property
from threading import Event
from typing import Final, NamedTuple

from msgspec.structs import replace

from rooqi_queue.config import Config
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.durations import parse_duration
from rooqi_queue.files import MEGABYTE, printable_name
from rooqi_queue.journal.queries import sync_items
from rooqi_queue.journal.queries.sync_items import Record
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import sync
from rooqi_queue.note_files import SAVED
from rooqi_queue.results.sources import IngestReport
from rooqi_queue.sources.items import Item, LeftOut, Problem
from rooqi_queue.sources.places import EXPORTS, NOTES, PART, Places
from rooqi_queue.sources.saved import SavedTexts, doubt_about
from rooqi_queue.sources.sync import conflicts
from rooqi_queue.sources.sync.arrivals import Arrival, traits_of
from rooqi_queue.sources.sync.blocks import parse
from rooqi_queue.sources.sync.evidence import Evidence
from rooqi_queue.sources.sync.identity import Match, Matcher
from rooqi_queue.sources.sync.writer import Writer

WINDOW_ITEMS: Final = 10_000
WINDOW_CHARACTERS: Final = 8 * MEGABYTE
_CHUNK_ITEMS: Final = 2500
_CHUNK_CHARACTERS: Final = MEGABYTE
_UPDATE_WEIGHT: Final = 8  # an update is parsed, so it takes as long as this many new notes
PLACES_KEPT: Final = 200  # of each reason for leaving out, to show a person


class Occasion(NamedTuple):
    """How a scan was started. Only a scheduled one waits for files to stop changing."""

    stop: Event
    is_scheduled: bool = False
    progress: Callable[[int], None] | None = None  # told how many items have been read


class Target(NamedTuple):
    """A source, and how to go through it."""

    key: bytes  # in the registry
    prefix: bytes  # of its items' keys
    origin: str  # what its jobs call it
    work: Callable[["Scan"], None]


class Scan:
    """Only one may exist for a journal at a time."""

    def __init__(
        self,
        journal: Journal,
        config: Config,
        source: SourceSettings,
        occasion: Occasion,
        target: Target,
    ) -> None:
        self.journal, self.source, self.prefix = journal, source, target.prefix
        self.stop, self._progress = occasion.stop, occasion.progress
        self.stillness = parse_duration(source.stillness) if occasion.is_scheduled else 0
        self._earliest = source.earliest(journal.now())
        self.places = Places(journal.namespace)
        self.report = IngestReport(printable_name(source.label))
        self.problems: list[Problem] = []
        self.left_out: list[LeftOut] = []
        self.missing: dict[bytes, Record] = {}  # known items that the source no longer shows
        self.is_feed = False
        self.items_read = 0
        self._writer = Writer(journal, config.provenance, source, target.origin, self.report)
        self.last_known_item = self._writer.last_known_item
        self._saved = SavedTexts(journal)

    @cached_property
    def is_known(self) -> bool:
        """Whether the source has been synced before."""
        with self.journal.reading():
            return sync_items.has_records_under(self.journal, self.prefix)

    def arrival_of(self, item: Item, place: str) -> Arrival:
        """An item that is as it was when release 0.1.0 synced it stays as that release read it."""
        new = Arrival(item, place, self.places, self.source)
        if not (item.earlier and self.is_known and (earlier := item.earlier())):
            return new
        old = Arrival(earlier, place, self.places, self.source)
        if (old.digest, old.title, earlier.sure_id) == (new.digest, new.title, item.sure_id):
            return new
        with self.journal.reading():
            records = sync_items.records_with(self.journal, old.digest)
        own = (record for record in records if record.key.startswith(self.prefix))
        return old if any(record.is_behind or record.title == old.title for record in own) else new

    def count_read(self) -> None:
        self.items_read += 1
        if self._progress:
            self._progress(self.items_read)

    def set_aside(self, entry: LeftOut | Problem) -> None:
        if isinstance(entry, Problem):
            self.report.unreadable += 1
            self.problems.append(entry)
            return
        self.report.left_out[entry.reason] = self.report.left_out.get(entry.reason, 0) + 1
        if self.report.left_out[entry.reason] <= PLACES_KEPT:
            self.left_out.append(entry)

    def may_be_changing(self, modified: float) -> bool:
        # A time far ahead comes from a wrong clock, and waiting for it might never end.
        return abs(self.journal.now() - modified) < self.stillness

    def is_too_old(self, modified: float | None) -> bool:
        return self._earliest is not None and modified is not None and modified < self._earliest

    def take(self, arrivals: Iterable[Arrival], elsewhere: Callable[[], list[Record]]) -> None:
        """`elsewhere` gives the items of other sources that may have moved here."""
        conflict_copies = []
        for window in _batched(arrivals, WINDOW_ITEMS, WINDOW_CHARACTERS):
            if self.source.limit:
                window.sort(key=lambda new: new.item.modified or 0, reverse=True)
            conflict_copies += [new for new in window if new.item.is_conflict_copy]
            self._take_window([new for new in window if not new.item.is_conflict_copy], elsewhere)
        for new in conflict_copies:  # their originals are written by now
            with self._writer.committing():
                if self._may_write(new) and not conflicts.take(self.journal, self._writer, new):
                    self.set_aside(LeftOut(new.item.place, "conflict copy"))

    def record_deletions(self, records: Iterable[Record]) -> None:
        if records := [record for record in records if record.deleted_at is None]:
            with self._writer.committing():
                for record in records:
                    conflicts.withdraw_if_unanswered(self.journal, self._writer, record)
                    self._record_deletion(record)

    def _record_deletion(self, record: Record) -> None:
        if record.deleted_at is None:
            record.deleted_at = self.journal.now()
            sync.record_event(self.journal, "item_deleted", record)
            self.report.deleted += 1
        sync.save_record(self.journal, record)

    def _take_window(self, window: list[Arrival], elsewhere: Callable[[], list[Record]]) -> None:
        evidence = Evidence(self.journal, self.places, self.prefix, is_feed=self.is_feed)
        with self.journal.reading():
            twins = self._with_same_texts(window)
            candidates = [*filter(None, (new.known for new in window)), *self.missing.values()]
            if not all(new.known for new in window):
                candidates = [*self._related(window, twins), *elsewhere(), *candidates]
        matches = Matcher(window, candidates, evidence).run()
        self._move(window, matches)
        for chunk in _batched(window, _CHUNK_ITEMS, _CHUNK_CHARACTERS, updates=matches):
            last = chunk[-1]  # a long text ends its chunk
            if last in matches and len(last.item.text) * _UPDATE_WEIGHT >= _CHUNK_CHARACTERS:
                evidence.parse_ahead(last, matches[last].record)
            with self._writer.committing():
                for new in filter(self._may_write, chunk):
                    match = matches.get(new)
                    if match is None or match.question:
                        self._add(new, match, twins.setdefault(new.digest, []))
                    elif match.is_copy:
                        self._writer.add_copy(new, match.record)
                    else:
                        self._writer.update(new, match.record)
        parse.cache_clear()

    def _may_write(self, new: Arrival) -> bool:
        """If not, it is counted as left for a later scan."""
        if not new.is_still:
            self.report.unsettled += 1
        elif self._writer.written == self.source.limit or self.stop.is_set():
            self.report.held_back += 1
        else:
            return True
        return False

    def _with_same_texts(self, window: list[Arrival]) -> dict[bytes, list[Record]]:
        """The known items, of any source, that have the digest of an arrival at a new key."""
        # Within one list, a twin has the same key, or an ID that tells it apart.
        if not (self.last_known_item or (self.report.new and self.prefix[:1] == NOTES)):
            return {}
        digests = (new.digest for new in window if not new.known)
        return {
            digest: found
            for digest in digests
            if (found := sync_items.records_with(self.journal, digest))
        }

    def _related(self, window: list[Arrival], twins: dict[bytes, list[Record]]) -> list[Record]:
        """The items of any other source that this one is largely a copy of, or the reverse."""
        sources: Counter[bytes] = Counter()
        for new in window if twins else ():
            depth = PART * (new.file.key.count("/") + 1 if new.file else 1)
            sources.update(
                {
                    old.key[:-depth]
                    for old in twins.get(new.digest, ())
                    if _are_twins(new, old) and not old.key.startswith(self.prefix)
                }
            )
        related = []
        for prefix, count in sources.items():
            records = [
                old
                for old in sync_items.records_under(self.journal, prefix)
                if old.deleted_at is None and not old.key.startswith(self.prefix)
            ]
            if len(prefix) > 1 and 2 * count >= min(len(records), self.items_read, WINDOW_ITEMS):
                related += records
        return related

    def _move(self, window: list[Arrival], matches: dict[Arrival, Match]) -> None:
        """Give each item the key of its arrival, and set aside those whose keys others took."""
        sure = {
            new: match.record
            for new, match in matches.items()
            if not (match.question or match.is_copy)
        }
        moved = {new: old for new, old in sure.items() if old.key != new.key}
        kept = {old.id for old in sure.values()}
        displaced = [
            new.known
            for new in window
            if new.known and new.known.id not in kept and (new.is_still or new in moved)
        ]
        for old in sure.values():
            self.missing.pop(old.key, None)
        if not (moved or displaced):
            return
        has_moved = {
            new for new, old in moved.items() if new.file or old.key[:-PART] != new.key[:-PART]
        }
        with self.journal.writing():
            for old in displaced:
                old.key += old.id_seed[:PART]
                self._record_deletion(old)
            for old in moved.values():  # two may be swapping their keys
                old.key += old.id_seed[:PART]
                sync.save_record(self.journal, old)
            for new, old in moved.items():
                old.key, old.deleted_at = new.key, None
                sync.save_record(self.journal, old)
                if new in has_moved:
                    sync.record_event(self.journal, "item_renamed", old)
        self.report.renamed += len(has_moved)

    def _add(self, new: Arrival, rival: Match | None, same_text: list[Record]) -> None:
        """What has the title and the text of a known item is not written again unasked."""
        if self.is_too_old(new.item.modified):
            self.report.too_old += 1
            return
        if self.prefix[:1] in (NOTES, EXPORTS):
            if self._saved.has(new.item):
                self.set_aside(LeftOut(new.item.place, SAVED))
                return
            if not (rival or new.item.doubt) and self._saved.resembles(new.item):
                new.item = replace(new.item, doubt=doubt_about(new.item))
        twin = next((old for old in same_text if _are_twins(new, old)), None)
        if twin and twin.key.startswith(self.prefix) and _are_told_apart(new, twin):
            twin = None
        if twin and not new.file and (self.is_feed or twin.key.startswith(self.prefix)):
            self._writer.add_copy(new, twin)
        elif self._writer.is_collecting_stopped:
            self.report.kept_out += 1
        else:
            same_text.append(self._writer.add(new, Match(twin, "copy") if twin else rival))


def _are_twins(new: Arrival, old: Record) -> bool:
    is_same_name = old.key[:1] == NOTES and old.is_behind and old.key[-PART:] == new.key[-PART:]
    return new.title == old.title or bool(is_same_name)


def _are_told_apart(new: Arrival, old: Record) -> bool:
    ids = new.traits.get("id"), traits_of(old).get("id")
    return all(ids) and ids[0] != ids[1]


def _batched(
    arrivals: Iterable[Arrival], items: int, characters: int, updates: Container[Arrival] = ()
) -> Iterator[list[Arrival]]:
    batch, count, size = [], 0, 0
    for new in arrivals:
        batch.append(new)
        weight = _UPDATE_WEIGHT if new in updates else 1
        count, size = count + weight, size + weight * len(new.item.text)
        if count >= items or size >= characters:
            yield batch
            batch, count, size = [], 0, 0
    if batch:
        yield batch
