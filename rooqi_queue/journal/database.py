"""Opening the SQLite file, and transactions on it."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain, starmap
from pathlib import Path
from typing import Any, BinaryIO, Final

from sqlalchemy import ClauseElement

from rooqi_queue.core import journal_errors
from rooqi_queue.journal.schema import APPLICATION_ID, REVISION
from rooqi_queue.journal.statements import Insert, Statement, prepared
from rooqi_queue.locks import lock_file

Row = tuple[Any, ...]

_PRAGMAS: Final = (
    "fullfsync=ON",
    "synchronous=FULL",
    "secure_delete=ON",
    "temp_store=MEMORY",
    "cache_size=-16000",  # in KB, at most: room for the index pages that one large commit changes
    "wal_autocheckpoint=2000",  # pages; a checkpoint costs three more waits for the disk
    "journal_size_limit=8388608",  # a WAL that a long read made grow is cut back to this
)
_MOST_BORROWED: Final = 6
_NESTED: Final = nullcontext()


def connect(path: Path) -> sqlite3.Connection:
    """Any connection may come to checkpoint a leftover WAL, so each is set to be durable."""
    uri = f"{path.as_uri()}?mode=rw"
    connection = sqlite3.connect(
        uri, uri=True, timeout=60, isolation_level=None, check_same_thread=False
    )
    try:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class _Rehearsed(Exception):
    """Takes a transaction back."""


class Database:
    """A thread borrows a connection for each transaction.

    One that runs a statement outside any transaction keeps its connection until `close`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self._lock_path = self.beside("lock")
        self._lock: BinaryIO | None = None  # keeps other processes from writing
        self._mutex = threading.Lock()  # and other threads
        self._writer: int | None = None
        self._by_thread: dict[int, sqlite3.Connection] = {}
        self._idle: list[sqlite3.Connection] = []
        self._loans = threading.Semaphore(_MOST_BORROWED)
        try:
            with self.explained():
                self._unlock_companions()
                if self._revision() != REVISION:
                    self._migrate()
        except BaseException:
            self.close()
            raise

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
            raise journal_errors.a_folder(self.path)
        if not self.path.exists():
            return None
        if self.path.stat().st_size == 0:
            if self._lock_path.exists() and self._lock_path.stat().st_size:
                raise journal_errors.emptied(self.path)
            return None
        if self.connection.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise journal_errors.no_journal(self.path)
        row = self.connection.execute("SELECT version_num FROM alembic_version").fetchone()
        return str(row[0]) if row else "unknown"

    def _migrate(self) -> None:
        from rooqi_queue.journal import migrate  # importing Alembic takes 0.3 s

        migrate.refuse_unknown(self.path, self._revision())
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._locked():
            revision = self._revision()  # another process may have been quicker
            if revision is None:
                migrate.create(self.path)
                self._lock_path.write_text("created\n")  # tells an emptied file from a new one
            elif revision != REVISION:
                migrate.upgrade(self.path, revision)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise journal_errors.explain(self.path, error) from error

    @property
    def connection(self) -> sqlite3.Connection:
        thread = threading.get_ident()
        if (connection := self._by_thread.get(thread)) is None:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = connect(self.path)
                connection.execute("PRAGMA foreign_keys=ON")
            self._by_thread[thread] = connection
        return connection

    @contextmanager
    def _borrowed(self) -> Iterator[sqlite3.Connection]:
        # Loans are few, because SQLite frees no descriptor while the process has the file open.
        thread = threading.get_ident()
        if thread in self._by_thread:
            yield self._by_thread[thread]
            return
        with self._loans:
            connection = self.connection
            try:
                yield connection
            finally:
                if self._by_thread.pop(thread, None):
                    self._idle.append(connection)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # SQLite before 3.51.3 can corrupt a WAL when two connections write at one instant.
        with self._mutex:
            lock = self._lock = self._lock or lock_file(self._lock_path)
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)

    @contextmanager
    def exclusive(self) -> Iterator[sqlite3.Connection]:
        """Keep other writers out, with no transaction open: for checkpoints and VACUUM."""
        with self.explained(), self._locked(), self._borrowed() as connection:
            yield connection

    def writing(self) -> AbstractContextManager[None]:
        """One durable transaction. Inside another, it is part of that one."""
        return _NESTED if self._writer == threading.get_ident() else self._writing()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self.exclusive() as connection:
            try:
                self._writer = threading.get_ident()
                connection.execute("BEGIN IMMEDIATE")
                yield
                self._commit(connection)
            finally:
                self._writer = None
                connection.rollback()

    def _commit(self, connection: sqlite3.Connection) -> None:
        connection.commit()

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """A transaction that is taken back at its end."""
        with suppress(_Rehearsed), self.writing():
            yield
            raise _Rehearsed

    def reading(self) -> AbstractContextManager[None]:
        """One consistent view, which holds up no writer."""
        return _NESTED if self._writer == threading.get_ident() else self._reading()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self.explained(), self._borrowed() as connection:
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN")
            try:
                yield
            finally:
                connection.rollback()

    def run(self, statement: Statement | ClauseElement, /, **parameters: Any) -> sqlite3.Cursor:
        """A query that is no `Statement` is compiled for this one call, with its values bound."""
        sql, bind = prepared(statement).compiled
        return self.connection.execute(sql, bind(parameters))

    def run_many(self, statement: Statement, rows: Iterable[dict[str, Any]]) -> sqlite3.Cursor:
        sql, bind = statement.compiled
        return self.connection.executemany(sql, map(bind, rows))

    def insert(self, insert: Insert, rows: list[Row]) -> None:
        for start in range(0, len(rows), insert.ROWS_AT_ONCE):
            some = rows[start : start + insert.ROWS_AT_ONCE]
            self.connection.execute(insert.sql(len(some)), [*chain.from_iterable(some)])

    def rows(self, statement: Statement | ClauseElement, /, **parameters: Any) -> Iterator[Any]:
        """Rows whose attributes are the query's columns, each by its name or label."""
        statement = prepared(statement)
        return starmap(statement.row_type, self.run(statement, **parameters))

    def row(self, statement: Statement | ClauseElement, /, **parameters: Any) -> Any:
        """The first of `rows`, or None."""
        return next(self.rows(statement, **parameters), None)

    def column(self, statement: Statement | ClauseElement, /, **parameters: Any) -> list[Any]:
        """The values of a query that has one column."""
        return [value for (value,) in self.run(statement, **parameters)]

    def scalar(self, statement: Statement | ClauseElement, /, **parameters: Any) -> Any:
        row = self.run(statement, **parameters).fetchone()
        return row[0] if row else None

    def close(self) -> None:
        # The last connection to close checkpoints. What is no journal gets no lock file.
        is_locked = (self._by_thread or self._idle) and self._lock_path.exists()
        with self._locked() if is_locked else nullcontext():
            for connection in (*self._by_thread.values(), *self._idle):
                connection.close()
            self._by_thread, self._idle = {}, []
        with self._mutex:
            if self._lock:
                self._lock.close()
            self._lock = None
