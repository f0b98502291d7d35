"""OS file locks. Unlike a lease, one outlasts a laptop's sleep and ends with its holder."""

import fcntl
import os
from pathlib import Path
from threading import Event
from typing import BinaryIO


def lock_file(path: Path) -> BinaryIO:
    """A private file, open and not yet locked. Closing it releases any lock."""
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600), "rb", 0)


def try_lock(file: BinaryIO, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_lock(file: BinaryIO, stop: Event) -> bool:
    """False if `stop` is set while another holds it."""
    while not try_lock(file):
        if stop.wait(0.05):
            return False
    return True
