"""Syncing files, each one note. A file is known by its real path, however it is reached."""

import hashlib
import os
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Final

from rooqi_queue.core.errors import InputError
from rooqi_queue.core.paragraphs import SAME_NOTE, similarity, sketch
from rooqi_queue.journal import sync
from rooqi_queue.sources.folders import FolderFile, normal_name, walk_folder
from rooqi_queue.sources.items import Item, Problem, printable_name
from rooqi_queue.sources.notes import read_note
from rooqi_queue.sources.places import NOTES, PART, true_path
from rooqi_queue.sources.renames import Likeness, match
from rooqi_queue.sources.scan import SKETCH, TEXT_DIGEST, Change, Reading, Scan

_RECENTLY: Final = 86_400  # a file deleted longer ago comes back only unedited, or by its name


def stamp_of(status: os.stat_result, encoding: str | None) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {encoding}"


def is_stamp_reliable(status: os.stat_result) -> bool:
    """A file can change again unnoticed within one tick of its disk's clock."""
    tick = 0.02 if status.st_ctime_ns % 10**9 else 2
    return abs(time.time() - status.st_ctime) > tick


class FolderScan:
    def __init__(self, scan: Scan, path: Path) -> None:
        """`path` is a folder or a single note, as `true_path` gives it."""
        self._scan, self._journal, self._path = scan, scan.journal, path
        self._prefix = scan.places.of_path(NOTES, path)
        self._folders: dict[str, bytes] = {}
        self._files: dict[bytes, FolderFile] = {}  # those that may be new or changed
        self._known: dict[bytes, sync.Known] = {}
        self._seen: set[bytes] = set()
        self._has_new_unsettled = False

    def run(self) -> None:
        scan, source = self._scan, self._scan.source
        with self._journal.reading():
            self._known = dict(sync.known_under(self._journal, self._prefix))
        if self._path.is_dir():
            self._sort(walk_folder(self._path, source.include, source.exclude))
        else:
            self._sort([FolderFile(self._path.name, str(self._path), self._path.stat())])
        new = [key for key in self._files if key not in self._known]
        while new:  # a path that one file left may be where another arrived
            new = [key for key in self._follow_renames(new) if key in self._files]
        if scan.stop.is_set():  # some renames may not have been found yet
            scan.report.held_back += len(self._files)
            return
        scan.take(
            [
                Change(key, key not in self._known, file.stat.st_mtime, partial(self._read, file))
                for key, file in self._files.items()
            ]
        )
        if self._has_new_unsettled:  # it may prove to be one of the missing, renamed
            return
        scan.record_deletions(
            known.id
            for key, known in self._known.items()
            if key not in self._seen and known.deleted_at is None and scan.places.is_gone(key)
        )

    def _sort(self, files: Iterable[FolderFile | Problem]) -> None:
        scan, encoding = self._scan, self._scan.source.encoding
        for file in files:
            if scan.stop.is_set():
                return
            if isinstance(file, Problem):
                scan.cannot_read(file.message)
                continue
            if (key := self._key(file)) in self._seen:
                continue
            self._seen.add(key)
            if not key.startswith(self._prefix):  # reached through a link
                with self._journal.reading():
                    self._known.update(sync.known_under(self._journal, key))
            if scan.is_current(self._known.get(key), stamp_of(file.stat, encoding)):
                scan.report.unchanged += 1
            elif scan.is_unsettled(file.stat.st_mtime):
                scan.report.unsettled += 1
                self._has_new_unsettled |= key not in self._known
            else:
                self._files[key] = file

    def _key(self, file: FolderFile) -> bytes:
        places = self._scan.places
        if file.is_link:
            return places.of_path(NOTES, true_path(Path(file.path)))
        folder, _, name = file.path.rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = places.of_path(NOTES, true_path(Path(folder or "/")))
        return self._folders[folder] + places.part(normal_name(name))

    def _read(self, file: FolderFile) -> Reading | None:
        scan, encoding = self._scan, self._scan.source.encoding
        stamp = stamp_of(file.stat, encoding)
        is_reliable = is_stamp_reliable(file.stat)
        try:
            title, text = read_note(file.path, encoding)
            status = Path(file.path).stat()
        except InputError as error:
            scan.cannot_read(str(error))
            return None
        except OSError:
            status = None
        if status is None or scan.is_unsettled(status.st_mtime):  # it changed under our hands
            scan.report.unsettled += 1
            return None
        item, place = Item(file.key, title, text), printable_name(file.path)
        return Reading(item, place, stamp if is_reliable else None, None, status.st_mtime)

    def _follow_renames(self, new: list[bytes]) -> list[bytes]:
        """Give new files the items that they were before. Returns the keys that those had."""
        scan, journal = self._scan, self._journal
        with journal.reading():
            others = [row for row in sync.known_under(journal, NOTES) if row[0] not in self._seen]
        gone = {key: known for key, known in others if scan.places.is_gone(key)}
        gone.update(self._displaced(new))
        if not gone:
            return []
        folder = self._prefix if self._path.is_dir() else self._prefix[:-PART]
        now = journal.now()
        near = {
            key
            for key, known in gone.items()
            if key.startswith(folder) and now - (known.deleted_at or now) < _RECENTLY
        }
        old = [self._likeness_before(key, known) for key, known in gone.items()]
        sketches = {one.digest: one.sketch for one in old}  # making one costs more than reading
        found = match([one for key in new if (one := self._likeness_now(key, sketches))], old, near)
        if not found or scan.stop.is_set():
            return []
        with journal.writing():
            for key, old_key in found.items():
                sync.record_rename(journal, gone[old_key].id, key)
                self._known[key] = gone[old_key]
                self._known.pop(old_key, None)
        scan.report.renamed += len(found)
        return list(found.values())

    def _displaced(self, new: list[bytes]) -> dict[bytes, sync.Known]:
        """Files that were renamed and whose old path already holds another, as a log rotates."""
        inodes = {str(self._files[key].stat.st_ino) for key in new}
        displaced = {}
        for key, known in self._known.items():
            if key in self._seen and (known.stamp or "").partition(" ")[0] in inodes:
                before, now = self._likeness_before(key, known), self._likeness_now(key, {})
                if now and similarity(before.sketch, now.sketch) < SAME_NOTE:
                    displaced[key] = known
        return displaced

    def _likeness_before(self, key: bytes, known: sync.Known) -> Likeness:
        with self._journal.reading():
            likeness = sync.likeness_of(self._journal, known.id)
        return Likeness(key, likeness[TEXT_DIGEST], likeness[SKETCH])

    def _likeness_now(self, key: bytes, sketches: dict[bytes, bytes]) -> Likeness | None:
        if key not in self._files or self._scan.stop.is_set():
            return None
        try:
            _, text = read_note(self._files[key].path, self._scan.source.encoding)
        except InputError:
            return None  # it is reported when its turn comes
        digest = hashlib.sha256(text.encode()).digest()
        return Likeness(key, digest, sketches.get(digest) or sketch(text))
