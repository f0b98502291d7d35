"""One `rooqi` process from start to exit. Output, time and the person come from a `Host`."""

import json
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from .app import Answer, App
from .envelopes import envelope
from .library import Library
from .records import Json, derived_id, digest
from .settings import Faults, Switches
from .validation import InvalidInput, requests_of

EXIT_INVALID = 64
NO_FAULTS = Faults()
_JUNK = (
    b"rooqi[412:9001] connection warmed up",
    b"\xff\xfe\x80 not UTF-8",
    b"",
    b'["ready"]',
    b'{"note": "an object without a code"}',
    b'{"code": "rea',
)

# Shown the requests, a person approves (True), denies (False) or does not answer (None).
Person = Callable[[list[Json]], bool | None]


class Crash(Exception):
    """The process dies here, without an exit code."""


class Hang(Exception):
    """The process makes no more progress, and never exits."""


class Host(Protocol):
    def print(self, data: bytes) -> None: ...
    def complain(self, message: str) -> None: ...
    def wait(self, seconds: float) -> None: ...
    def ask(self, requests: list[Json], timeout: float) -> bool | None: ...


class Result(NamedTuple):
    stdout: bytes
    stderr: bytes
    exit_code: int | None  # None after a crash or a hang
    seconds: float  # simulated; infinite for a hang


class Simulator:
    """Runs commands in process, without sleeping. The same calls give the same results."""

    def __init__(self, library: Library, switches: Switches | None = None, seed: int = 0) -> None:
        self.library = library
        self.switches = switches or Switches()
        self.seed = seed
        library.use_versions(self.switches.versions)

    def run(
        self,
        args: Sequence[str],
        stdin: bytes = b"",
        faults: Faults = NO_FAULTS,
        person: Person | None = None,
    ) -> Result:
        """`person` answers when approval is `ask`, and may edit notes before answering."""
        host = _Recorder(person)
        exit_code = None
        try:
            exit_code = Connection(self, host, faults, args, stdin).run()
        except Crash:
            pass
        except Hang:
            host.seconds = math.inf
        return Result(bytes(host.stdout), bytes(host.stderr), exit_code, host.seconds)


class _Recorder:
    def __init__(self, person: Person | None) -> None:
        self.stdout, self.stderr, self.seconds = bytearray(), bytearray(), 0.0
        self.person = person

    def print(self, data: bytes) -> None:
        self.stdout += data

    def complain(self, message: str) -> None:
        self.stderr += f"{message}\n".encode()

    def wait(self, seconds: float) -> None:
        self.seconds += seconds

    def ask(self, requests: list[Json], timeout: float) -> bool | None:
        answer = self.person(requests) if self.person else None
        if answer is None:
            self.wait(timeout)
        return answer


class Connection:
    def __init__(
        self, simulator: Simulator, host: Host, faults: Faults, args: Sequence[str], stdin: bytes
    ) -> None:
        self.library, self.switches = simulator.library, simulator.switches
        self.seed, self.host, self.faults = simulator.seed, host, faults
        self.args, self.stdin = list(args), stdin
        self.number = self.library.log_process(args, stdin)
        self.requests_begun = self.writes_done = self.own_count = 0

    def run(self) -> int:
        try:
            exit_code = self._status() if self.args == ["status"] else self._serve()
        except InvalidInput as error:
            self.host.complain(f"rooqi-sim: {error}. Nothing ran.")
            exit_code = EXIT_INVALID
        self.library.log_exit(self.number, exit_code)
        return exit_code

    def _status(self) -> int:
        closed = self.faults.approval == "closed"
        self._print(self.own_envelope("closed" if closed else "answered") | {"app": "rooqi-sim"})
        return int(closed)

    def _serve(self) -> int:
        requests = requests_of(self.args, self.stdin, self.switches)
        if any(_holds(request, self.faults.invalid_marker) for request in requests):
            raise InvalidInput("a request is not acceptable")
        with self.library.transaction():
            entries = [self.library.log_request(self.number, request) for request in requests]

        own = "none" if self.faults.approval == "closed" else self.switches.own_envelopes
        if own == "both":
            self._print(self.own_envelope("answered", {"connected": True}))
        if own in ("pending", "both"):
            self._print(self.own_envelope("pending"))
        verdict = self.seek_approval(requests)
        if verdict != "approved":
            self._print(self.own_envelope(verdict))
            return 1
        if own in ("ready", "both"):
            self._print(self.own_envelope("answered", {"authorized": True}))

        for request, entry in zip(requests, entries, strict=True):
            reply = self.reply_to(request, entry)
            torn = self._strikes("torn_line", self.requests_begun)
            if torn or self._strikes("garbled_line", self.requests_begun):
                line = _encode(reply)
                self.host.print(line[: len(line) // 2] + (b"" if torn else b"\n"))
                if torn:
                    raise Crash
            else:
                self._print(reply)
            if reply["code"] != "ready":
                return 1
        return 0

    def seek_approval(self, requests: list[Json]) -> str:
        if self.faults.approval == "closed":
            return "closed"
        self.library.log_window(self.number, "open")
        self.host.wait(self.faults.approval_delay)
        answer: bool | None = self.faults.approval == "auto"
        if self.faults.approval == "ask":
            answer = self.host.ask(requests, self.faults.approval_timeout)
        elif self.faults.approval == "timeout":
            self.host.wait(self.faults.approval_timeout)
            answer = None
        verdict = {True: "approved", False: "denied", None: "timed_out"}[answer]
        self.library.log_window(self.number, verdict)
        return verdict

    def reply_to(self, request: Json, entry: int) -> Json:
        """Run one approved request; `entry` is its number in the library's log."""
        self.requests_begun += 1
        self.host.wait(self.faults.delay)
        if self._strikes("hang_at", self.requests_begun):
            raise Hang
        if _holds(request, self.faults.crash_marker):
            raise Crash
        with self.library.transaction():
            if self.faults.refuse_all or _holds(request, self.faults.refuse_marker):
                answer = Answer("refused")
            else:
                answer = App(self.library, self.switches).answer(request, self._may_write)
            self.library.log_outcome(entry, answer.outcome)
        if answer.outcome == "written":
            self.writes_done += 1
            if self._strikes("crash_after_write", self.writes_done):
                raise Crash
            landed = self.switches.landed
            if landed == "refused" or (landed == "sometimes_refused" and not self._draw(4, entry)):
                answer = answer._replace(outcome="unconfirmed")
        if answer.outcome == "withheld":
            raise Crash
        return envelope(answer, request.get("requestID") or self._own_id(), self.switches)

    def own_envelope(self, outcome: str, result: Json | None = None) -> Json:
        return envelope(Answer(outcome, result), self._own_id(), self.switches)

    def _own_id(self) -> str | None:
        self.own_count += 1
        return derived_id(self.seed, self.number, self.own_count) if self.switches.own_ids else None

    def _may_write(self) -> bool:
        return not self._strikes("crash_before_write", self.writes_done + 1)

    def _strikes(self, fault: str, count: int) -> bool:
        if getattr(self.faults, fault) != count:
            return False
        return not self.faults.once or self.library.first_time(fault)

    def _draw(self, choices: int, salt: object) -> int:
        return int(digest(self.seed, self.number, salt)[:8], 16) % choices

    def _print(self, line: Json) -> None:
        if self.faults.junk:
            self.host.print(_JUNK[self._draw(len(_JUNK), line)] + b"\n")
        self.host.print(_encode(line) + b"\n")


def _encode(line: Json) -> bytes:
    return json.dumps(line, ensure_ascii=False, separators=(",", ":")).encode()


def _holds(request: Json, marker: str) -> bool:
    return bool(marker) and (
        json.dumps(marker, ensure_ascii=False)[1:-1] in json.dumps(request, ensure_ascii=False)
    )
