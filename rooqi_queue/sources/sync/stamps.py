"""A file's stamp, by which a scan sees that it is unchanged or has moved, without opening it.

The journal keeps it as text. A "?" at its end has the file read again at the next scan.
"""

import os
import time
from typing import NamedTuple


class Stamp(NamedTuple):
    inode: str = ""
    size: str = ""
    modified: str = ""
    changed: str = ""  # a move changes this too
    encoding: str = ""  # the one that the file was read with


def stamp_of(status: os.stat_result, encoding: str | None) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {encoding}"


def parse_stamp(text: str | None) -> Stamp:
    return Stamp(*(text or "").rstrip("?").split(" ", len(Stamp._fields) - 1))


def is_stamp_reliable(status: os.stat_result) -> bool:
    """A file can change again unnoticed within one tick of its disk's clock."""
    tick = 0.02 if status.st_ctime_ns % 10**9 else 2
    return abs(time.time() - status.st_ctime) > tick
