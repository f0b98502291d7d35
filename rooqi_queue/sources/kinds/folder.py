"""A folder of notes, or a single note. The notes are found without being opened."""

import os
import posixpath
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Final, NamedTuple

from msgspec.structs import replace

from rooqi_queue import files
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.messages import Message, msg
from rooqi_queue.files import about, downloaded_name, normal_name, read_bytes, why_unreadable
from rooqi_queue.note_files import SAVED, SavedNames
from rooqi_queue.sources import clutter
from rooqi_queue.sources.items import MAX_NOTE_BYTES, Entry, Item, LeftOut, NoteFile, Problem
from rooqi_queue.sources.kinds import FOLDER, note
from rooqi_queue.sources.patterns import Patterns

# These are read only if `include` names them, since a folder of notes often has saved pages too.
_ON_REQUEST: Final = (".html", ".htm", ".docx")
# AppleDouble companions and Emacs locks are named after a note but are not one.
_COMPANION_PREFIXES: Final = ("._", ".#")
_APP_MARKERS: Final = (".obsidian", "logseq", ".siyuan", ".ztr-directory")

Found = NoteFile | LeftOut | Problem


def read(path: Path, settings: SourceSettings) -> Iterator[Found]:
    """Give a folder's files by name, then its subfolders by name.

    Links are followed, but no folder is entered twice, nor one that contains the root.
    A root that cannot be listed raises InputError, since "0 files" would mean all were deleted.
    """
    apps = _apps_above(path)
    if path.is_file():
        if _is_saved_by_us(path):
            return iter([LeftOut(normal_name(path.name), SAVED)])
        reader = partial(_read_note, settings, apps, is_named=True)
        return iter([NoteFile(normal_name(path.name), str(path), path.stat(), reader)])
    return _Walk(path, settings).everything(apps)


class _Folder(NamedTuple):
    prefix: str  # its files' keys start with this
    path: str
    apps: clutter.Apps
    clutter: tuple[str, str] | None = None  # the key of the clutter that it is in, and the reason


class _Walk:
    def __init__(self, root: Path, settings: SourceSettings) -> None:
        self._root, self._real_root, self._settings = root, Path(os.path.realpath(root)), settings
        self._patterns = Patterns(settings)

    def everything(self, apps: clutter.Apps) -> Iterator[Found]:
        entered: set[tuple[int, int]] = set()
        folders = [_Folder("", str(self._root), apps)]
        while folders:
            folder = folders.pop()
            try:
                status = Path(folder.path).stat()
                if (status.st_dev, status.st_ino) in entered:
                    continue
                entered.add((status.st_dev, status.st_ino))
                with os.scandir(folder.path) as listing:
                    entries = [(normal_name(entry.name), entry.name, entry) for entry in listing]
                names = {name for name, _, _ in entries}
                apps = folder.apps.entering(
                    _app_path(folder.path), names, _settings_reader(folder.path)
                )
            except (OSError, InputError) as error:
                message = _why_unlisted(folder.path, error)
                if not folder.prefix:
                    raise InputError(message) from None
                if not folder.clutter:
                    yield Problem(folder.prefix, message)
                continue
            entries.sort(key=itemgetter(0, 1))
            subfolders: list[_Folder] = []
            yield from self._contents(folder._replace(apps=apps), entries, subfolders)
            folders.extend(reversed(subfolders))

    def _contents(
        self,
        folder: _Folder,
        entries: list[tuple[str, str, os.DirEntry[str]]],
        subfolders: list[_Folder],
    ) -> Iterator[Found]:
        here, apps, previous = _app_path(folder.path), folder.apps, None
        read_note = partial(_read_note, self._settings, apps)
        saved = SavedNames(Path(folder.path))
        for listed_name, _, entry in entries:
            name = downloaded_name(listed_name)
            key, reason = folder.prefix + name, apps.reason(here, name)
            within = folder.clutter or ((key, reason) if reason else None)
            if _is_folder(entry):
                is_hidden = (name[0] == "." and not reason) or self._patterns.is_excluded(key + "/")
                if not is_hidden and not self._leads_back(entry):
                    subfolders.append(_Folder(key + "/", entry.path, apps, within))
            elif name.startswith(_COMPANION_PREFIXES) or not self._patterns.is_chosen(key):
                continue
            elif not (name.lower().endswith(FOLDER.suffixes) or self._is_requested(key)):
                if not (name.startswith(".") or within):
                    yield LeftOut(key, "unsupported")
            elif name in saved or (entry.is_symlink() and _is_saved_by_us(Path(entry.path))):
                yield LeftOut(key, SAVED)
            elif within and not self._is_named(key, within[0]):
                yield LeftOut(key, within[1])
            elif name != listed_name:
                yield _problem(key, entry, files.IN_ICLOUD_ONLY)
            elif key == previous:
                yield _problem(
                    key, entry, msg("Another file has this name in another Unicode form.")
                )
            else:
                previous, is_named = key, self._settings.include and self._is_named(key, key)
                reader = partial(read_note, is_named=True) if is_named else read_note
                yield _examine(key, entry, reader)

    def _is_named(self, key: str, part: str) -> bool:
        """Whether `include` picks this part of the key out, as "Templates/" does and "*" not."""
        stem, rest = posixpath.splitext(key) if part == key else (part, key[len(part) :])
        original = clutter.without_copy_number(clutter.without_conflict_mark(stem))
        other = original if original != stem else posixpath.join(posixpath.dirname(stem), "\0")
        return self._patterns.tells_apart(key, other + rest)

    def _is_requested(self, key: str) -> bool:
        return key.lower().endswith(_ON_REQUEST) and self._patterns.tells_apart(key, key + ".md")

    def _leads_back(self, entry: os.DirEntry[str]) -> bool:
        """Whether this links to a folder that is walked under its own name, or to one above."""
        if not entry.is_symlink():
            return False
        target = Path(entry.path).resolve()
        return target.is_relative_to(self._real_root) or self._real_root.is_relative_to(target)


def _is_saved_by_us(path: Path) -> bool:
    real = Path(os.path.realpath(path))
    return real.name in SavedNames(real.parent)


def _examine(key: str, entry: os.DirEntry[str], reader: Callable[[NoteFile], Entry]) -> Found:
    try:
        status = entry.stat()
    except OSError as error:
        return _problem(key, entry, why_unreadable(error))
    if not stat.S_ISREG(status.st_mode):
        return _problem(key, entry, msg("It is not a regular file."))
    if not status.st_size:
        return LeftOut(key, "empty")
    return NoteFile(key, entry.path, status, reader, entry.is_symlink())


def _read_note(
    settings: SourceSettings, apps: clutter.Apps, file: NoteFile, *, is_named: bool = False
) -> Entry:
    try:
        if file.key.lower().endswith(_ON_REQUEST):
            return _read_document(settings, file)
        data = read_bytes(file.path, MAX_NOTE_BYTES)
    except InputError as error:
        return Problem(file.key, error.args[0])
    path, modified = normal_name(file.path), file.stat.st_mtime
    found = note.from_bytes(
        data, file.key, settings, modified, apps=apps, path=path, is_named=is_named
    )
    if isinstance(found, Item) and not is_named and _is_numbered_copy(file.path, data):
        return replace(found, is_conflict_copy=True, sure_id=None)
    return found


def _read_document(settings: SourceSettings, file: NoteFile) -> Entry:
    from rooqi_queue.sources.kinds import page

    [found] = page.read(Path(file.path), settings)
    if isinstance(found, Item):
        return replace(found, key=file.key, place=file.key)
    return replace(found, place=file.key)


def _is_numbered_copy(path: str, data: bytes) -> bool:
    stem, suffix = posixpath.splitext(path)
    if (original := clutter.without_copy_number(stem)) != stem:
        with suppress(InputError):
            return clutter.is_version_of(data, read_bytes(original + suffix, MAX_NOTE_BYTES))
    return False


def _apps_above(path: Path) -> clutter.Apps:
    """A source may be one folder of a vault, whose settings are further up."""
    apps = clutter.Apps()
    for folder in map(str, reversed(path.absolute().parents)):
        names = [name for name in _APP_MARKERS if os.path.lexists(f"{folder}/{name}")]
        apps = apps.entering(_app_path(folder), names, _settings_reader(folder))
    return apps


def _app_path(folder: str) -> str:
    return normal_name(posixpath.abspath(folder)).rstrip("/") + "/"


def _settings_reader(folder: str) -> clutter.ReadSettings:
    def read_settings(name: str) -> bytes:
        """Settings that cannot be read keep their folder waiting, or templates would be written."""
        path = f"{folder}/{name}"
        if os.path.lexists("{}/.{}.icloud".format(*posixpath.split(path))):
            raise InputError(about(path, files.IN_ICLOUD_ONLY))
        return read_bytes(path, MAX_NOTE_BYTES) if posixpath.isfile(path) else b""

    return read_settings


def _why_unlisted(folder: str, error: OSError | InputError) -> Message:
    return about(folder, why_unreadable(error)) if isinstance(error, OSError) else error.args[0]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False


def _problem(key: str, entry: os.DirEntry[str], cause: Message) -> Problem:
    return Problem(key, about(entry.path, cause))
