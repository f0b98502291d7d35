"""One `rooqi` process from start to exit. Output, time and the person come from a `Host`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from .app import Answer, App, IdMemory
from .envelopes import envelope
from .library import Library
from .records import Json, derived_id, digest
from .settings import Faults, Switches
from .validation import InvalidInput, requests_of

EXIT_INVALID = 64
_JUNK = (
    b"rooqi[412:9001] connection warmed up",
    b"\xff\xfe\x80 not UTF-8",
    b"",
    b'["ready"]',
    b'{"note": "an object without a code"}',
    b'{"code": "rea',
)


class Crash(Exception):
    """The process dies here, without an exit code."""


class Hang(Exception):
    """The process makes no more progress, and never exits."""


class Host(Protocol):
    def print(self, data: bytes) -> None: ...
    def complain(self, message: str) -> None: ...
    def wait(self, seconds: float) -> None: ...
    def now(self) -> float: ...
    def ask(self, requests: list[Json], timeout: float) -> bool | None: ...


@dataclass
class Connection:
    library: Library
    switches: Switches
    seed: int
    host: Host
    faults: Faults
    args: Sequence[str]
    stdin: bytes = b""

    def __post_init__(self) -> None:
        self.number = self.library.log_process(self.args, self.stdin)
        self.app = App(self.library, self.switches, IdMemory())
        self.requests_begun = self.writes_done = self.own_count = 0

    def run(self) -> int:
        try:
            exit_code = self._status() if list(self.args) == ["status"] else self._serve()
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
        entries = self.accept(requests)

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
            torn = self.strikes("torn_line", self.requests_begun)
            if torn or self.strikes("garbled_line", self.requests_begun):
                line = _encode(reply)
                self.host.print(line[: len(line) // 2] + (b"" if torn else b"\n"))
                if torn:
                    raise Crash
            else:
                self._print(reply)
            if reply["code"] != "ready":
                return 1
        return 0

    def accept(self, requests: list[Json]) -> list[int]:
        """Log valid requests, and give their numbers in the library's log."""
        if any(_holds(request, self.faults.invalid_marker) for request in requests):
            raise InvalidInput("a request is not acceptable")
        with self.library.transaction():
            return [self.library.log_request(self.number, request) for request in requests]

    def seek_approval(self, requests: list[Json]) -> str:
        if self.faults.approval == "closed":
            return "closed"
        self.library.log_window(self.number)
        self.host.wait(self.faults.approval_delay)
        answer: bool | None = self.faults.approval == "auto"
        if self.faults.approval == "ask":
            answer = self.host.ask(requests, self.faults.approval_timeout)
        elif self.faults.approval == "timeout":
            self.host.wait(self.faults.approval_timeout)
            answer = None
        verdict = {True: "approved", False: "denied", None: "timed_out"}[answer]
        self.library.log_verdict(self.number, verdict)
        return verdict

    def reply_to(self, request: Json, entry: int) -> Json:
        """Run one approved request; `entry` is its number in the library's log."""
        self.requests_begun += 1
        self.host.wait(self.faults.delay)
        if self.strikes("hang_at", self.requests_begun):
            raise Hang
        if _holds(request, self.faults.crash_marker):
            raise Crash
        with self.library.transaction():
            if self.faults.refuse_all or _holds(request, self.faults.refuse_marker):
                answer = Answer("refused")
            else:
                answer = self.app.answer(request, self._may_write)
            self.library.log_outcome(entry, answer.outcome)
        if answer.outcome == "written":
            self.writes_done += 1
            if self.strikes("crash_after_write", self.writes_done):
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
        return not self.strikes("crash_before_write", self.writes_done + 1)

    def strikes(self, fault: str, count: int) -> bool:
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
