"""Opening the SQLite file, and transactions on it."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Final

from rooqi_queue.core.errors import JournalError
from rooqi_queue.journal.schema import APPLICATION_ID, REVISION
from rooqi_queue.journal.statements import Statement
from rooqi_queue.locks import lock_file

_PRAGMAS: Final = (
    "synchronous=FULL",
    "fullfsync=ON",
    "foreign_keys=ON",
    "secure_delete=ON",
    "temp_store=MEMORY",
)
_RESTORE: Final = "Restore it from a backup; a new journal would write every note again."


def explain(path: Path, error: Exception) -> JournalError:
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_NOTADB":
        return JournalError(f"{path} is not a rooqi-queue journal. It was left untouched.")
    if name.startswith("SQLITE_CORRUPT"):
        return JournalError(f"The journal {path} is damaged or cut short ({error}). {_RESTORE}")
    if name.startswith("SQLITE_READONLY"):
        return JournalError(
            f"The journal {path} is read-only. Give it and its folder write access."
        )
    cause = error.strerror if isinstance(error, OSError) and error.strerror else error
    if name.startswith("SQLITE_IOERR"):
        cause = f"{cause}; the disk may be full"
    return JournalError(
        f"The journal {path} cannot be used ({cause}). Nothing that it had accepted is lost; "
        "mend that and run the command again."
    )


class _Rehearsed(Exception):
    """Takes a transaction back."""


class _Session:
    """One thread's connection. Its own lock descriptor makes threads exclude each other too."""

    def __init__(self, path: Path, lock_path: Path) -> None:
        self.lock = lock_file(lock_path)
        self.connection = connect(path)
        self.writing = False
        for pragma in _PRAGMAS:
            self.connection.execute(f"PRAGMA {pragma}")

    def close(self) -> None:
        if not self.lock.closed:
            fcntl.flock(self.lock, fcntl.LOCK_EX)  # the last connection to close checkpoints
            self.connection.close()
            self.lock.close()


def connect(path: Path) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode=rw"
    return sqlite3.connect(uri, uri=True, timeout=60, isolation_level=None, check_same_thread=False)


class Database:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self._lock_path = self.beside("lock")
        self._sessions: dict[int, _Session] = {}
        with self.explained():
            self._unlock_companions()
            if self._revision() != REVISION:
                self._migrate()

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")

    def _unlock_companions(self) -> None:
        """Opened while read-only, a journal leaves files that would keep it so once mended."""
        for suffix in ("-wal", "-shm"):
            companion = self.path.with_name(self.path.name + suffix)
            if os.access(self.path, os.W_OK) and not os.access(companion, os.W_OK):
                with suppress(OSError):
                    companion.chmod(0o600)

    def _revision(self) -> str | None:
        """The file's format, or None if there is no journal yet. It changes nothing."""
        if self.path.is_dir():
            raise JournalError(
                f"{self.path} is a folder. A journal is one file, such as journal.db."
            )
        if not self.path.exists():
            return None
        if self.path.stat().st_size == 0:
            if self._lock_path.exists() and self._lock_path.stat().st_size:
                raise JournalError(f"The journal {self.path} has been emptied. {_RESTORE}")
            return None
        with closing(connect(self.path)) as connection:
            if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise JournalError(
                    f"{self.path} is not a rooqi-queue journal. It was left untouched."
                )
            row = connection.execute("SELECT version_num FROM alembic_version").fetchone()
        return str(row[0]) if row else "unknown"

    def _migrate(self) -> None:
        from rooqi_queue.journal import migrate  # importing Alembic takes 0.3 s

        migrate.refuse_unknown(self.path, self._revision())
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o600), "wb", 0) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            revision = self._revision()  # another process may have been quicker
            if revision is None:
                migrate.create(self.path)
                lock.write(b"a journal was created here\n")  # tells an emptied file from a new one
            elif revision != REVISION:
                migrate.upgrade(self.path, revision)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise explain(self.path, error) from error

    @property
    def _session(self) -> _Session:
        thread = threading.get_ident()
        if (session := self._sessions.get(thread)) is None:
            session = self._sessions[thread] = _Session(self.path, self._lock_path)
        return session

    @property
    def connection(self) -> sqlite3.Connection:
        return self._session.connection

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other writers out, with no transaction open: for checkpoints and VACUUM."""
        # SQLite before 3.51.3 can corrupt a WAL when two connections write at one instant.
        with self.explained():
            lock = self._session.lock
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One durable transaction. Inside another, it is part of that one."""
        session = self._sessions.get(threading.get_ident())
        if session and session.writing:
            yield
            return
        with self.exclusive():
            session = self._session
            try:
                session.writing = True
                session.connection.execute("BEGIN IMMEDIATE")
                yield
                session.connection.commit()
            finally:
                session.writing = False
                session.connection.rollback()

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """A transaction that is taken back at its end."""
        with suppress(_Rehearsed), self.writing():
            yield
            raise _Rehearsed

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One consistent view, which holds up no writer."""
        with self.explained():
            connection = self.connection
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN")
            try:
                yield
            finally:
                connection.rollback()

    def run(self, statement: Statement, /, **parameters: Any) -> sqlite3.Cursor:
        sql, bind = statement.compiled
        return self._session.connection.execute(sql, bind(parameters))

    def run_many(self, statement: Statement, rows: Iterable[dict[str, Any]]) -> sqlite3.Cursor:
        sql, bind = statement.compiled
        return self.connection.executemany(sql, map(bind, rows))

    def scalar(self, statement: Statement, /, **parameters: Any) -> Any:
        row = self.run(statement, **parameters).fetchone()
        return row[0] if row else None

    def close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()
