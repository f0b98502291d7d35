"""The files of an export, whether it is a zip, a folder or one file. Nothing is unpacked."""

import io
import shutil
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Final

from rooqi_queue.core.decoding import decode, normalise_newlines
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.messages import Message, msg
from rooqi_queue.files import MEGABYTE, about, normal_name, over_the_limit, why_unreadable
from rooqi_queue.sources.items import Doubt, Problem
from rooqi_queue.sources.kinds import ARCHIVE

MAX_DEPTH: Final = 3
MAX_FILES: Final = 200_000
MAX_GROWTH: Final = 100  # An archive may unpack to this many times its size,
ALWAYS_ALLOWED: Final = 256 * MEGABYTE  # or to this much, whichever is more.

# zipfile unpacks the other methods without a limit on memory.
_METHODS: Final = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DAMAGE: Final = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True, slots=True)
class Member:
    """One file of an export."""

    path: PurePosixPath
    size: int
    modified: float
    opener: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _explained(), self.opener() as stream:
            yield stream

    def read(self, limit: int) -> bytes:
        if self.size > limit:
            raise InputError(over_the_limit(limit))
        with self.open() as stream:
            return stream.read(self.size)

    def decoded(self, limit: int, encoding: str | None) -> tuple[str, Doubt | None]:
        """Its text with LF line ends, and any doubt that it was read rightly."""
        text, doubt, _ = decode(self.read(limit), encoding)
        question = Doubt("encoding", about(str(self.path), doubt)) if doubt else None
        return normalise_newlines(text), question

    def problem(self, cause: InputError | Message) -> Problem:
        words = cause if isinstance(cause, Message) else cause.args[0]
        return Problem(str(self.path), about(str(self.path), words))


Listing = dict[PurePosixPath, Member]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(why_unreadable(error)) from None
    except _DAMAGE:
        raise InputError(msg("It is damaged or cut short. Export it again.")) from None


def file_member(path: Path, root: Path | None = None) -> Member:
    """A file on disk, known by its path from `root`, or else by its name."""
    name = _plain_path(str(path.relative_to(root or path.parent)))
    status = path.stat()
    if not path.is_file():
        raise InputError(about(path, msg("It is not a regular file.")))
    return Member(name, status.st_size, status.st_mtime, lambda: path.open("rb"))


def listings(path: Path) -> Iterator[Listing | Problem]:
    """The export's files, and then those of each zip inside it. A listing lasts until the next."""
    if path.is_dir():
        found = (file_member(file, path.parent) for file in path.rglob("*") if file.is_file())
        listing = _listing(found)
    else:
        listing = {(member := file_member(path)).path: member}
    size = sum(member.size for member in listing.values())
    yield from _Unpacker(size).descend(listing, 0)


def open_zip(data: bytes) -> Listing:
    """The parts of a document that is a zip, under the same limits."""
    with _explained():
        return _Unpacker(len(data)).list(zipfile.ZipFile(io.BytesIO(data)))


class _Unpacker:
    """Keeps one export within the limits, across all the zips inside it."""

    def __init__(self, size: int) -> None:
        self.bytes_left = max(size * MAX_GROWTH, ALWAYS_ALLOWED)
        self.files_left = MAX_FILES

    def descend(self, listing: Listing, depth: int) -> Iterator[Listing | Problem]:
        zips = _zips_of_notes(listing)
        yield {path: member for path, member in listing.items() if path not in zips}
        for member in zips.values():
            try:
                if depth == MAX_DEPTH:
                    raise InputError(msg("Zips may be {limit} deep at most.", limit=MAX_DEPTH))
                with _seekable(member) as stream:
                    yield from self.descend(self.list(zipfile.ZipFile(stream)), depth + 1)
            except InputError as error:
                yield member.problem(error)

    def list(self, archive: zipfile.ZipFile) -> Listing:
        entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
        size = sum(entry.file_size for entry in entries)
        if size > self.bytes_left or len(entries) > self.files_left:
            raise InputError(
                msg(
                    "It is over the limit for archives: {files} files, and {growth} times its "
                    "own size when unpacked. Unpack it, and ingest the folder.",
                    files=f"{MAX_FILES:,}",
                    growth=MAX_GROWTH,
                )
            )
        if any(entry.flag_bits & _ENCRYPTED for entry in entries):
            raise InputError(msg("It is encrypted. Unpack it, and ingest the folder."))
        if any(entry.compress_type not in _METHODS for entry in entries):
            raise InputError(msg("Its compression is unusual. Unpack it, and ingest the folder."))
        self.bytes_left -= size
        self.files_left -= len(entries)
        return _listing(
            Member(
                _plain_path(name),
                entry.file_size,
                time.mktime((*entry.date_time, 0, 0, -1)),
                partial(archive.open, entry),
            )
            for entry, name in zip(entries, _names(entries), strict=True)
        )


def _zips_of_notes(listing: Listing) -> Listing:
    """Its zips, less those in a folder that holds a note's attachments."""
    notes = (str(path) for path in listing if path.suffix in (".md", ".html"))
    stems = {note.rpartition(".")[0] for note in notes}
    folders = stems | {stem.rpartition(" ")[0] for stem in stems}  # Notion adds an ID to a note.
    return {
        path: member
        for path, member in listing.items()
        if member.suffix in ARCHIVE.suffixes
        if path.parent.name != "assets" and str(path.parent) not in folders
    }


@contextmanager
def _seekable(member: Member) -> Iterator[IO[bytes]]:
    with member.open() as stream:
        if not isinstance(stream, zipfile.ZipExtFile):
            yield stream
            return
        # Each seek backwards in a compressed stream would unpack it again from its start.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield copy


def _names(entries: list[zipfile.ZipInfo]) -> list[str]:
    """Finder and Windows do not mark their names' encoding, which zipfile then takes for cp437."""
    unmarked = [entry.filename for entry in entries if not entry.flag_bits & _UTF8_NAME]
    try:
        decoded = decode("/\n".join(unmarked).encode("cp437"), None).text.split("/\n")
        names = dict(zip(unmarked, decoded, strict=True))
    except ValueError:
        names = {}
    return [names.get(entry.filename, entry.filename) for entry in entries]


def _plain_path(name: str) -> PurePosixPath:
    return PurePosixPath(normal_name(name).replace("\\", "/").lstrip("/"))


def _listing(members: Iterator[Member]) -> Listing:
    return {
        member.path: member
        for member in sorted(members, key=lambda member: member.path.parts)
        if member.path.name not in ("", ".DS_Store") and "__MACOSX" not in member.path.parts
    }
