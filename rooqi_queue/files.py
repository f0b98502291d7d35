"""Files: reading a user's within a limit, and making a new name durable."""

import os
import stat
from pathlib import Path

from rooqi_queue.core.decoding import decode_text, normalise_newlines
from rooqi_queue.core.errors import InputError

MEGABYTE = 1024 * 1024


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


def flush_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
