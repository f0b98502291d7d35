"""Backups. Each is a whole journal that already knows it may be out of date."""

import fcntl
import logging
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Final

from rooqi_queue.audit.safekeeping import automatic_backups, backup_folder, open_journal
from rooqi_queue.audit.verify import verify
from rooqi_queue.core.errors import InputError, JournalError, StateError
from rooqi_queue.core.states import JOB_STATES
from rooqi_queue.journal import copying, outside
from rooqi_queue.journal.migrate import move_into_place
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import last_batch
from rooqi_queue.journal.writes.restore import mark_restored
from rooqi_queue.locks import lock_file
from rooqi_queue.results.audit import Backup, Restored

log = logging.getLogger(__name__)

_BACKUP_EVERY: Final = 86_400
_AFTER_FAILURE: Final = 3_600


def _free_name(folder: Path, stem: str) -> Path:
    stem = f"{stem}-{datetime.now().astimezone():%Y%m%d-%H%M%S}"
    names = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.db" for number in count(1))
    return next(name for name in names if not name.exists())


def refuse_own_file(journal: Journal, target: Path) -> None:
    if copying.is_own_file(journal.path, target):
        raise InputError(
            f"{target} is one of the journal's own files. Nothing was written; name another."
        )


def back_up(journal: Journal, path: str, *, overwrite: bool) -> Backup:
    target = Path(path).expanduser().resolve()
    refuse_own_file(journal, target)
    if target.is_dir():
        target = _free_name(target, journal.path.stem)
    elif (is_folder := path.endswith(("/", "/."))) or not target.parent.is_dir():
        # It is not made: on a disk that is unplugged, the backup would only seem to be safe.
        raise InputError(
            f"The folder {target if is_folder else target.parent} does not exist. No backup was "
            "made. Make the folder, or connect its disk."
        )
    if target.exists() and not overwrite:
        raise InputError(
            f"The file {target} exists. Name another, or give --overwrite. For dated copies, "
            "make a folder and name that."
        )
    return _copy(journal, target)


def _copy(journal: Journal, target: Path) -> Backup:
    """Only the copy is sealed: after a restore, it is a read-back that prevents a second write."""
    with journal.explained(), copying.draft_beside(target) as draft:
        with journal.reading():
            head = journal.head().hash
            copying.copy_open(journal.connection, draft)
        with closing(Journal(draft, journal.clock)) as copy:
            mark_restored(copy, "backed_up")
        move_into_place(draft, target)
    return Backup(str(target), target.stat().st_size, head.hex())


@contextmanager
def _own_folder(journal: Journal) -> Iterator[Path]:
    """Locked, so that a backup begun before a `forget` cannot arrive after it."""
    folder = backup_folder(journal.path)
    with journal.explained():
        folder.mkdir(mode=0o700, exist_ok=True)
        with lock_file(folder / "lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for draft in folder.glob(".*/"):  # left by a crash
                shutil.rmtree(draft, ignore_errors=True)
            yield folder


def _rotate(journal: Journal, folder: Path, keep: int) -> None:
    older, now = automatic_backups(journal.path), journal.now()
    os.utime(_copy(journal, _free_name(folder, journal.path.stem)).path, (now, now))
    for file in older[: max(len(older) + 1 - keep, 0)]:
        delete_journal(file)


def delete_journal(journal: Path) -> None:
    for suffix in ("", "-wal", "-shm", ".lock", ".head", ".cancelled"):
        Path(f"{journal}{suffix}").unlink(missing_ok=True)


class Rotation:
    """The backups of `work`: one a day if anything has happened, of which it keeps a few."""

    def __init__(self, journal: Journal, keep: int) -> None:
        self._journal, self._keep = journal, keep
        self._failed_at = 0.0

    def back_up_if_due(self) -> None:
        journal, now = self._journal, self._journal.now()
        if not self._keep or abs(now - self._failed_at) < _AFTER_FAILURE:
            return
        try:
            if self._is_due(now):
                with _own_folder(journal) as folder:
                    _rotate(journal, folder, self._keep)
        except (JournalError, OSError) as error:
            self._failed_at = now
            log.warning("No backup was made; the next try is in an hour. %s", error)

    def _is_due(self, now: float) -> bool:
        journal = self._journal
        made_at = max((file.stat().st_mtime for file in automatic_backups(journal.path)), default=0)
        if abs(now - made_at) < _BACKUP_EVERY:
            return False
        with journal.reading():
            return last_batch(journal) > 0 and (made_at > now or journal.changed_at() > made_at)


def replace_automatic(journal: Journal) -> None:
    """After a `forget`, one new backup takes the place of all that hold the text."""
    if backup_folder(journal.path).is_dir():
        with _own_folder(journal) as folder:
            older = automatic_backups(journal.path)
            try:
                _rotate(journal, folder, keep=1)
            finally:  # even on a full disk
                for file in older:
                    delete_journal(file)


def _aside_stem(path: Path) -> str:
    return f"{path.stem}-before-restore"


def journals_set_aside(path: Path) -> list[Path]:
    return copying.dated_files(path.parent, _aside_stem(path))


def _set_aside(path: Path) -> Path:
    """The file keeps its own name too until the copy takes it, so a crash leaves a journal."""
    if copying.is_in_use(path):  # that process would go on writing to the old file
        raise StateError(
            f"The journal {path} is in use. Nothing was changed. Stop `work`, `serve` and "
            "the launchd agent, then run the command again."
        )
    os.link(path, aside := _free_name(path.parent, _aside_stem(path)))
    if (wal := Path(f"{path}-wal")).exists():
        os.link(wal, f"{aside}-wal")
    return aside


def _prepare(backup: Path, draft: Path) -> dict[str, int]:
    try:
        copying.copy_file(backup, draft)
        copy = Journal(draft)
    except (sqlite3.Error, JournalError) as error:
        cause = str(error).replace(str(draft), "it")
        raise InputError(f"{backup} is no usable backup ({cause}). Nothing was changed.") from None
    with closing(copy):
        if difference := verify(copy).difference:
            raise JournalError(
                f"The backup {backup} fails its check. {difference} Nothing was changed."
            )
        mark_restored(copy, "restored")  # again, since the file may be a plain copy of a journal
        return {state.value: copy.tallies()[state] for state in JOB_STATES}


def restore(backup: Path, path: Path) -> Restored:
    if not backup.is_file() or not backup.stat().st_size:
        raise InputError(f"{backup} is not a backup: it is missing, empty or a folder.")
    if path.is_dir() or (path.exists() and path.samefile(backup)):
        raise InputError(f"{path} is the backup itself, or a folder. Nothing was changed.")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with copying.draft_beside(path) as draft:
        jobs = _prepare(backup, draft)
        with lock_file(Path(f"{path}.lock")) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            aside = _set_aside(path) if path.exists() else None
            move_into_place(draft, path)
            outside.erase_head(path)
    open_journal(path).close()  # which records its head
    return Restored(str(path), jobs, str(aside) if aside else None)
