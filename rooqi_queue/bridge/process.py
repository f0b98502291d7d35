"""Running `rooqi` as a child process that may outlive its worker.

The child prints straight into a spool file, and holds a lock on that file for as long as
it lives. So after a worker's crash the next one can wait for it, and journal what it said.
"""

import fcntl
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import BinaryIO, Final

from rooqi_queue.bridge.base import Bridge, Call, Connection
from rooqi_queue.bridge.mcp import McpClient, McpConnection
from rooqi_queue.core.errors import BridgeError
from rooqi_queue.core.messages import msg, os_cause
from rooqi_queue.core.protocol import Ending, Transcript
from rooqi_queue.locks import try_lock

_STATUS_DEADLINE: Final = 30.0
_POLL: Final = 0.05
_ORPHAN_SECONDS: Final = 2.0


def _kill_tree(pid: int) -> None:
    # The child shares our process group, since the simulator asks at the terminal.
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def _kill_holders(path: Path) -> None:
    """End the processes that print to a spool file. Unlike a saved PID, this cannot go stale."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(file.path == str(path) and file.fd in (1, 2) for file in process.open_files()):
                _kill_tree(process.pid)


class ProcessBridge(Bridge):
    def __init__(self, command: Sequence[str], spool: Path, deadline: float) -> None:
        self.command, self.spool, self.deadline = list(command), spool, deadline

    def resolved_command(self) -> list[str]:
        program = shutil.which(Path(self.command[0]).expanduser())
        if program is None:
            raise BridgeError(
                msg(
                    "The bridge command {program} was not found, or is not executable. "
                    "Nothing was sent. Install RooQi's command line tool, or set bridge.command; "
                    "`rooqi-queue demo` shows the queue at work without RooQi.",
                    program=repr(self.command[0]),
                )
            )
        return [str(program), *self.command[1:]]

    def status(self) -> Transcript:
        command = [*self.resolved_command(), "status"]
        deadline = min(self.deadline, _STATUS_DEADLINE)
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=deadline,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Transcript(seconds=deadline, ending=Ending.HUNG)
        except OSError as error:
            raise BridgeError(
                msg("{program} cannot be run: {cause}.", program=command[0], cause=os_cause(error))
            ) from error
        return Transcript(done.stdout, done.stderr, done.returncode)

    def _file(self, call_id: str, kind: str) -> Path:
        return self.spool / f"{call_id}.{kind}"

    def _create(self, call_id: str, kind: str) -> BinaryIO:
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND
        return os.fdopen(os.open(self._file(call_id, kind), flags, 0o600), "r+b")

    def _start(self, call: Call) -> subprocess.Popen[bytes]:
        command = [*self.resolved_command(), *call.args]
        self.spool.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            self._create(call.id, "in") as stdin,
            self._create(call.id, "out") as stdout,
            self._create(call.id, "err") as stderr,
        ):
            stdin.write(call.stdin)  # a file, so that it stays whole if we die
            stdin.seek(0)
            fcntl.flock(stdout, fcntl.LOCK_EX)
            return subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr)

    def run(self, call: Call, stop: Event) -> Transcript:
        started = time.monotonic()
        try:
            child = self._start(call)
        except (OSError, BridgeError) as error:
            return Transcript(stderr=str(error).encode(errors="replace"), ending=Ending.UNSTARTED)
        waiter = Thread(target=child.wait, daemon=True)  # joining it needs no polling delay

        def has_exited() -> bool:
            waiter.join(_POLL)
            return not waiter.is_alive()

        try:
            waiter.start()
            ending = _wait(has_exited, self.deadline, stop)
        finally:
            if child.returncode is None:
                _kill_tree(child.pid)
                child.wait()
        if child.returncode < 0 and stop.is_set():  # Ctrl-C reaches the child too
            ending = Ending.INTERRUPTED
        _outlast(self._file(call.id, "out"), 0, stop)
        exit_code = child.returncode if ending is Ending.EXITED else None
        return self._transcript(call.id, exit_code, time.monotonic() - started, ending)

    def connect(self) -> Connection:
        command = [*self.resolved_command(), "mcp"]

        def start(call_id: str) -> McpClient:
            from rooqi_queue.bridge.mcp_stdio import StdioSession  # the SDK is slow to import

            self.spool.mkdir(mode=0o700, parents=True, exist_ok=True)
            return StdioSession(command, self._file(call_id, "mcp"))

        return McpConnection(start, self.deadline)

    def recover(self, call_id: str, stop: Event) -> Transcript:
        for log in self.spool.glob("*.mcp"):  # nobody hears such a server, so it is not waited for
            with suppress(FileNotFoundError):
                _outlast(log, _ORPHAN_SECONDS, stop)
        try:
            started = self._file(call_id, "in").stat().st_mtime
            time_left = min(started - time.time(), 0) + self.deadline
            _outlast(self._file(call_id, "out"), time_left, stop)
            seconds = max(self._file(call_id, "out").stat().st_mtime - started, 0)
            return self._transcript(call_id, None, seconds, Ending.LOST)
        except FileNotFoundError:  # it went by MCP or never started, or the journal is a copy
            return Transcript(ending=Ending.LOST)

    def _transcript(
        self, call_id: str, exit_code: int | None, seconds: float, ending: Ending
    ) -> Transcript:
        stdout, stderr = (self._file(call_id, kind).read_bytes() for kind in ("out", "err"))
        return Transcript(stdout, stderr, exit_code, seconds, ending)

    def release(self) -> None:
        for path in self.spool.glob("*"):
            with suppress(FileNotFoundError), path.open("rb") as file:
                if path.suffix != ".mcp" or try_lock(file):  # a connection outlives its batches
                    path.unlink()


def _outlast(path: Path, seconds: float, stop: Event) -> None:
    """Return once nothing prints to a spool file, killing what does after `seconds`."""

    def is_unlocked() -> bool:
        if not (is_so := try_lock(spool)):
            time.sleep(_POLL)
        return is_so

    with path.open("rb") as spool:
        if _wait(is_unlocked, seconds, stop) is not Ending.EXITED:
            _kill_holders(path.resolve())
            _wait(is_unlocked, 2, Event())


def _wait(has_ended: Callable[[], bool], seconds: float, stop: Event) -> Ending:
    """`has_ended` pauses a moment when it answers no."""
    deadline = time.monotonic() + seconds
    while not has_ended():
        if stop.is_set():
            return Ending.INTERRUPTED
        if time.monotonic() > deadline:
            return Ending.HUNG
    return Ending.EXITED
