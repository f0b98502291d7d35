"""A folder of notes saved as Markdown files, by `pull` or `export`.

A manifest in the folder lists each file that we wrote, with a digest. So we replace only a file
that is still as we left it, and `ingest` knows to leave these files out.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO, Final

import msgspec
from msgspec import Struct

from rooqi_queue.core.errors import InputError, StateError
from rooqi_queue.files import about, folded_name, normal_name, why_unreadable
from rooqi_queue.locks import try_lock
from rooqi_queue.results.audit import SavedNotes

MANIFEST: Final = ".rooqi-queue-notes.jsonl"
SAVED: Final = "saved from RooQi"  # why a scan leaves a file out: it would double its note
_STEM_BYTES: Final = 200  # with a number and the suffix, within any file system's 255


class _Entry(Struct, frozen=True):
    note: str
    name: str
    stem: str  # the name that its title asked for
    digest: str
    stamp: str | None  # whatever lets the caller tell that the note has not changed


class SavedFile(Struct, frozen=True):
    note: str
    name: str
    text: str
    modified: float


def _entries(folder: Path) -> Iterator[_Entry]:
    if not os.path.lexists(folder / MANIFEST):
        return
    with (folder / MANIFEST).open("rb") as manifest:
        for line in manifest:
            with suppress(ValueError):  # a line that a crash cut short
                entry = msgspec.json.decode(line, type=_Entry)
                if "/" not in entry.name:
                    yield entry


class SavedNames:
    """The names of the files that we saved in a folder."""

    def __init__(self, folder: Path) -> None:
        try:
            self._names = {folded_name(entry.name) for entry in _entries(folder)}
        except OSError as error:
            raise InputError(about(folder / MANIFEST, why_unreadable(error))) from None

    def __contains__(self, name: str) -> bool:
        return bool(self._names) and folded_name(name) in self._names


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _stem(title: str) -> str:
    from pathvalidate import sanitize_filename

    words = " ".join(normal_name(title).split())
    return (
        sanitize_filename(words, "-", max_len=_STEM_BYTES, fs_encoding="utf-8").strip("-. ")
        or "Untitled"
    )


class NoteFolder:
    def __init__(self, folder: Path, manifest: BinaryIO) -> None:
        self._folder, self._manifest = folder, manifest
        self.report = SavedNotes(str(folder))
        self._taken = {folded_name(path.name) for path in folder.iterdir()}
        self._files: dict[str, _Entry] = {}  # by name; it keeps those that were edited, too
        for entry in _entries(folder):
            # A crash may have come between listing a file and writing it.
            is_first = entry.name not in self._files and folded_name(entry.name) in self._taken
            if is_first or self._is_intact(entry):
                self._files[entry.name] = entry
        self._notes = {entry.note: entry for entry in self._files.values()}

    def is_current(self, note: str, stamp: str | None) -> bool:
        entry = self._notes.get(note)
        return bool(stamp and entry and entry.stamp == stamp and self._is_intact(entry))

    def save(self, note: str, title: str, text: str, stamp: str | None = None) -> None:
        content, old = text.encode(errors="replace"), self._notes.get(note)
        stem, digest = _stem(title), _digest(content)
        if old and (old.stem, old.digest) == (stem, digest):
            self._list(_Entry(note, old.name, stem, digest, stamp))
            self.report.unchanged += 1
            return
        ours = old if old and self._is_intact(old) else None
        if old and not ours:
            self.report.edited.append(old.name)
        name = ours.name if ours and ours.stem == stem else self._free_name(stem)
        self._list(_Entry(note, name, stem, digest, stamp))
        self._write(name, content)
        if ours and ours.name != name:  # the note was renamed
            (self._folder / self._files.pop(ours.name).name).unlink()
        self.report.saved += 1

    def intact_files(self) -> Iterator[SavedFile]:
        for entry in filter(self._is_intact, self._files.values()):
            path = self._folder / entry.name
            yield SavedFile(
                entry.note, entry.name, path.read_bytes().decode(), path.stat().st_mtime
            )

    def compact(self) -> None:
        lines = (msgspec.json.encode(entry) + b"\n" for entry in self._files.values())
        self._write(MANIFEST, b"".join(lines))

    def _is_intact(self, entry: _Entry) -> bool:
        path = self._folder / entry.name
        return (
            path.is_file() and not path.is_symlink() and _digest(path.read_bytes()) == entry.digest
        )

    def _free_name(self, stem: str) -> str:
        names = (f"{stem} ({number}).md" if number > 1 else f"{stem}.md" for number in count(1))
        name = next(
            name
            for name in names
            if folded_name(name) not in self._taken and not os.path.lexists(self._folder / name)
        )
        self._taken.add(folded_name(name))
        return name

    def _list(self, entry: _Entry) -> None:
        """Before the file is there, so that no scan finds it unlisted."""
        if self._files.get(entry.name) != entry:
            self._manifest.write(b"\n" + msgspec.json.encode(entry))
            self._manifest.flush()
            self._files[entry.name] = self._notes[entry.note] = entry

    def _write(self, name: str, content: bytes) -> None:
        with NamedTemporaryFile(dir=self._folder, prefix=".rooqi-queue-", delete=False) as draft:
            try:
                draft.write(content)
                draft.close()
                Path(draft.name).replace(self._folder / name)
            finally:
                Path(draft.name).unlink(missing_ok=True)


@contextmanager
def note_folder(path: Path) -> Iterator[NoteFolder]:
    folder = path.expanduser().absolute()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
        manifest = os.fdopen(os.open(folder / MANIFEST, flags, 0o600), "ab")
    except OSError as error:
        raise InputError(
            f"{folder} cannot be used as a folder: {error.strerror}. Nothing was saved."
        ) from None
    with manifest:
        if not try_lock(manifest):
            raise StateError(f"Another command is saving notes in {folder}. Wait for it to end.")
        notes = NoteFolder(folder, manifest)
        yield notes
        notes.compact()
