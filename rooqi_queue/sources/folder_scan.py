"""Syncing files, each one note. A file is known by its real path, however it is reached."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from rooqi_queue.files import normal_name, printable_name
from rooqi_queue.journal.queries import sync_items
from rooqi_queue.journal.queries.sync_items import Record
from rooqi_queue.journal.writes import sync
from rooqi_queue.sources.items import Item, LeftOut, NoteFile
from rooqi_queue.sources.kinds import FOLDER
from rooqi_queue.sources.places import NOTES, true_path
from rooqi_queue.sources.scan import Scan
from rooqi_queue.sources.sync.arrivals import Arrival
from rooqi_queue.sources.sync.stamps import is_stamp_reliable, parse_stamp, stamp_of


class FolderScan:
    def __init__(self, scan: Scan, path: Path) -> None:
        """`path` is a folder or a single note, as `true_path` gives it."""
        self._scan, self._journal, self._path = scan, scan.journal, path
        self._folders: dict[str, bytes] = {}
        self._changed: dict[bytes, NoteFile] = {}
        self._emptied: set[bytes] = set()
        self._may_be_moving = False

    def run(self) -> None:
        scan, journal = self._scan, self._journal
        with journal.reading():
            stamps = sync_items.stamps_under(journal, scan.prefix)
        unseen = self._walk(stamps)
        if scan.stop.is_set():
            return
        gone = {key for key in unseen if scan.places.has_vanished(key)}
        with journal.reading():
            keys = sorted(gone | (unseen & self._emptied))
            scan.missing = {key: old for key in keys if (old := sync_items.record_at(journal, key))}
        new_files = {key: file for key, file in self._changed.items() if key not in stamps}
        too_old = [key for key, file in new_files.items() if scan.is_too_old(file.stat.st_mtime)]
        if too_old and not (scan.missing or self._elsewhere()):  # so none can be a moved one
            scan.report.too_old += len(too_old)
            for key in too_old:
                del self._changed[key]
        files = list(self._changed.items())
        if scan.source.limit:
            files.sort(key=lambda pair: pair[1].stat.st_mtime, reverse=True)
        scan.take(self._arrivals(files), self._elsewhere)
        if not (self._may_be_moving or scan.stop.is_set()):
            scan.record_deletions(old for key, old in scan.missing.items() if key in gone)

    def _walk(self, stamps: dict[bytes, str | None]) -> set[bytes]:
        """Sort the files by their stamps. Returns the keys of the known ones that were not met."""
        scan, seen = self._scan, set()
        encoding, is_stopped = scan.source.encoding, scan.stop.is_set
        for file in FOLDER.read(self._path, scan.source):
            if is_stopped():
                break
            if not isinstance(file, NoteFile):
                assert not isinstance(file, Item)
                scan.set_aside(file)
                if isinstance(file, LeftOut) and file.reason == "empty":
                    self._emptied.add(self._key(str(self._path / file.place)))
            elif (key := self._key(file.path, is_link=file.is_link)) not in seen:
                seen.add(key)
                if stamps.get(key) == stamp_of(file.stat, encoding):
                    scan.report.unchanged += 1
                else:
                    self._changed[key] = file
        scan.items_read = len(seen) - len(self._changed)
        return stamps.keys() - seen

    def _key(self, path: str, *, is_link: bool = False) -> bytes:
        places = self._scan.places
        if is_link:
            return places.of_path(NOTES, true_path(Path(path)))
        folder, _, name = path.rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = places.of_path(NOTES, true_path(Path(folder or "/")))
        return self._folders[folder] + places.part(normal_name(name))

    def _arrivals(self, files: list[tuple[bytes, NoteFile]]) -> Iterator[Arrival]:
        scan, journal = self._scan, self._journal
        restamped = []
        for key, file in files:
            if scan.stop.is_set():
                scan.report.held_back += 1
            elif new := self._read(key, file):
                if scan.is_known or not key.startswith(scan.prefix):  # a link may lead outside
                    with journal.reading():
                        new.known = sync_items.record_at(journal, key)
                self._may_be_moving |= not new.is_still
                if new.known and _is_only_touched(new, new.known):
                    new.known.stamp = new.stamp
                    restamped.append(new.known)
                else:
                    yield new
        if restamped:
            with journal.writing():
                for record in restamped:
                    sync.save_record(journal, record)
        scan.report.unchanged += len(restamped)

    def _read(self, key: bytes, file: NoteFile) -> Arrival | None:
        scan, is_reliable = self._scan, is_stamp_reliable(file.stat)
        scan.count_read()
        if not isinstance(item := file.read(file), Item):
            scan.set_aside(item)
            return None
        new = scan.arrival_of(item, printable_name(file.path))
        new.key, new.file = key, file
        new.stamp = stamp_of(file.stat, scan.source.encoding) + ("" if is_reliable else "?")
        if scan.stillness:
            try:  # it may have changed while the others were read
                new.is_still = not scan.may_be_changing(Path(file.path).stat().st_mtime)
            except OSError:
                new.is_still = False
        return new

    def _elsewhere(self) -> list[Record]:
        """The files of any folder that are gone, since they may have been moved here."""
        # One that an earlier window has matched is at its new key by now.
        return [old for old in self._gone if self._scan.places.has_vanished(old.key)]

    @cached_property
    def _gone(self) -> list[Record]:
        with self._journal.reading():
            records = sync_items.deleted_or_outside(self._journal, NOTES, self._scan.prefix)
        return [old for old in records if self._scan.places.has_vanished(old.key)]


def _is_only_touched(new: Arrival, old: Record) -> bool:
    is_read_alike = parse_stamp(old.stamp).encoding == parse_stamp(new.stamp).encoding
    return is_read_alike and new.is_unchanged_since(old)
