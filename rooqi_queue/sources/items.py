"""What every source produces: items to sync, and problems with those it could not read."""

import hashlib
import json
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from rooqi_queue.core.decoding import decode_text, normalise_newlines
from rooqi_queue.core.errors import InputError

MEGABYTE = 1024 * 1024
MAX_NOTE_BYTES = 16 * MEGABYTE


@dataclass(frozen=True, slots=True)
class Item:
    """One note's worth of a source. Its key names it for life, within that source."""

    key: str
    title: str
    text: str
    modified: float | None = None
    """When it was written or last changed, in Unix time, if the source says."""
    fingerprint: str | None = None
    """Stands for the raw entry. While it stays the same, a different text is only a
    different rendering, and nothing needs to be sent."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that is there but cannot be read now. It must not be taken as deleted."""

    place: str
    """The item's key, or a folder's with a final slash."""
    message: str


def short_digest(*parts: str) -> str:
    """Sixteen hex digits that stand for these strings in a key or a fingerprint."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=8).hexdigest()


def printable_name(name: str | Path) -> str:
    """A file name that can be stored and shown: undecodable bytes are spelled like `\\xe9`."""
    return os.fsencode(name).decode(errors="backslashreplace")


def read_bytes(path: str | Path, limit: int) -> bytes:
    """Read a regular file. A pipe, a device or a file past the limit is refused unread."""
    name = printable_name(path)
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{name}: It is not a regular file.")
        if status.st_size > limit:
            raise InputError(f"{name}: It is over the limit of {limit // MEGABYTE} MB. Split it.")
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{name}: It cannot be read: {error.strerror}.") from None


def read_text(path: str | Path, limit: int, encoding: str | None = None) -> str:
    """A file's text, with LF line ends and no BOM."""
    data = read_bytes(path, limit)
    try:
        return normalise_newlines(decode_text(data, encoding))
    except InputError as error:
        raise InputError(f"{printable_name(path)}: {error}") from None


def unused_key(key: str, taken: set[str]) -> str:
    """`key`, or a variant of it that is not in `taken`. It is added to `taken`."""
    while key in taken:
        key = f"{key.partition(':')[0]}:{short_digest(key)}"
    taken.add(key)
    return key
