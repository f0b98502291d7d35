"""The SQLite file under a library, and the log of processes kept in it."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from .records import Json, Process, Received, ToolCall

SAMPLE_PDF = "AAAAAAAA-0000-4000-8000-000000000001"
SECOND_PDF = "AAAAAAAA-0000-4000-8000-000000000002"

_FORMAT = 2
# It also upgrades format 1, where a process had at most one window, and a note one row.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS notes (id TEXT PRIMARY KEY, title, edits, stamp, by_hand, picked, text);
CREATE TABLE IF NOT EXISTS pdfs (id TEXT PRIMARY KEY, title, pages);
CREATE TABLE IF NOT EXISTS writes (operation, document, method, text, fields);
CREATE TABLE IF NOT EXISTS operations (
    id TEXT PRIMARY KEY, fingerprint, applied, document, version, note_deleted DEFAULT 0);
CREATE TABLE IF NOT EXISTS processes (number INTEGER PRIMARY KEY, args, stdin, approval, exit_code);
CREATE TABLE IF NOT EXISTS requests (number INTEGER PRIMARY KEY, process, body, outcome);
CREATE TABLE IF NOT EXISTS appends (note, text);
CREATE INDEX IF NOT EXISTS appends_by_note ON appends (note);
CREATE TABLE IF NOT EXISTS tool_calls (process, tool, look_alike);
CREATE TABLE IF NOT EXISTS windows (process);
INSERT INTO windows SELECT number FROM processes
    WHERE approval IS NOT NULL AND number NOT IN (SELECT process FROM windows);
INSERT OR IGNORE INTO state VALUES ('stamp', 0), ('versions', 'opaque');
INSERT OR IGNORE INTO pdfs VALUES
    ('{SAMPLE_PDF}', 'Sample paper', 40), ('{SECOND_PDF}', '示例讲义', 24);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


class Store:
    def __init__(self, directory: str | Path | None = None) -> None:
        """Open or create the library in `directory`; without one, it lives in memory."""
        location: str | Path = ":memory:"
        if directory is not None:
            Path(directory).mkdir(mode=0o700, parents=True, exist_ok=True)
            location = Path(directory, "library.db")
        self._db = sqlite3.connect(
            location, timeout=60, isolation_level=None, check_same_thread=False
        )
        # The rollback journal keeps a commit atomic under SIGKILL; only power loss needs fsync.
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("PRAGMA journal_mode = PERSIST")  # not a new file for each commit
        if self._value("PRAGMA user_version") < _FORMAT:
            self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        self._db.execute(f"BEGIN {mode}")
        with self._db:
            yield

    def windows(self) -> int:
        """How many approval windows have opened, however they were answered."""
        return int(self._value("SELECT count(*) FROM windows"))

    def processes(self) -> list[Process]:
        rows = self._sql("SELECT * FROM processes ORDER BY number")
        return [Process(number, json.loads(args), *rest) for number, args, *rest in rows]

    def requests(self) -> list[Received]:
        """Every request of every valid batch, whether it ran or not."""
        rows = self._sql("SELECT process, body, outcome FROM requests ORDER BY number")
        return [Received(process, json.loads(body), outcome) for process, body, outcome in rows]

    def tool_calls(self) -> list[ToolCall]:
        """Every call that `mcp` received, even one that was invalid or refused."""
        rows = self._sql("SELECT * FROM tool_calls ORDER BY rowid")
        return [ToolCall(process, tool, bool(look_alike)) for process, tool, look_alike in rows]

    def log_tool_call(self, call: ToolCall) -> None:
        self._sql("INSERT INTO tool_calls VALUES (?, ?, ?)", *call)

    def log_process(self, args: Sequence[str], stdin: bytes) -> int:
        sql = "INSERT INTO processes (args, stdin) VALUES (?, ?)"
        return self._db.execute(sql, (json.dumps(list(args)), stdin)).lastrowid or 0

    def log_window(self, process: int) -> None:
        with self.transaction():
            self._sql("INSERT INTO windows VALUES (?)", process)
            self.log_verdict(process, "open")

    def log_verdict(self, process: int, state: str) -> None:
        self._sql("UPDATE processes SET approval = ? WHERE number = ?", state, process)

    def log_exit(self, process: int, exit_code: int) -> None:
        self._sql("UPDATE processes SET exit_code = ? WHERE number = ?", exit_code, process)

    def log_request(self, process: int, request: Json) -> int:
        sql = "INSERT INTO requests (process, body) VALUES (?, ?)"
        return self._db.execute(sql, (process, json.dumps(request))).lastrowid or 0

    def log_outcome(self, request: int, outcome: str) -> None:
        self._sql("UPDATE requests SET outcome = ? WHERE number = ?", outcome, request)

    def first_time(self, event: str) -> bool:
        sql = "INSERT OR IGNORE INTO state VALUES (?, 1)"
        return bool(self._db.execute(sql, (event,)).rowcount)

    def _sql(self, sql: str, *values: object) -> list[Any]:
        return self._db.execute(sql, values).fetchall()

    def _value(self, sql: str) -> Any:
        return self._sql(sql)[0][0]
