"""Testing, on one scratch note, what exactly-once rests on.

Each experiment appends a sentence of its own, and one read-back judges them all. A refusal
ends a batch, so the two experiments that should be refused take a window each.
The MCP lane has its turn before them and after them: see lane_probe.py.
"""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from threading import Event
from typing import Final

from rooqi_queue.config import Config
from rooqi_queue.core.dialect.replies import Outcome
from rooqi_queue.core.jobs import Note, PdfDocuments
from rooqi_queue.core.protocol import USAGE_EXIT, Envelope
from rooqi_queue.core.settling.readback import find_separator
from rooqi_queue.doctor.findings import Finding, Level, shape_of
from rooqi_queue.doctor.lane_probe import LaneProbe
from rooqi_queue.doctor.scratch import Halted, Scratch, Trial
from rooqi_queue.worker.runner import BridgeRunner

USUAL_APPROVALS: Final = 8
MOST_APPROVALS: Final = 13

_FIRST: Final = "This is a scratch note from rooqi-queue doctor."
_LAST: Final = "You may delete it once the probe has ended."
_STALE: Final = "This was sent with an old version, and should be absent."
_INVALID: Final = "This was sent in an invalid batch, and should be absent."
_TOO_QUICK_TO_CLICK: Final = 1.5
_REPORT: Final = "Run `rooqi-queue pause`, and report it with `doctor --probe --report FILE`."
_found = partial(Finding, "probe")


def _known(version: str | None) -> str:
    if version is None:
        raise Halted("No version was found; set bridge.profile.version.")
    return version


class Probe:
    """`say` hears what each window is for, just before it opens."""

    def __init__(
        self, runner: BridgeRunner, config: Config, stop: Event, say: Callable[[str], None]
    ) -> None:
        self._runner, self._profile = runner, runner.profile
        self.scratch = Scratch(runner, config.provenance, stop, say)
        settings = config.bridge.mcp
        self._lane = LaneProbe(runner, self.scratch, settings) if settings.enabled else None
        self.is_complete = False

    def run(self) -> list[Finding]:
        findings = [self._time_status()]
        title = f"rooqi-queue probe {datetime.now().astimezone():%Y-%m-%d %H:%M}"
        try:
            findings += self._experiment(title)
            self.is_complete = True
        except Halted as halted:
            remedy = "Only the scratch note was touched. Run `rooqi-queue doctor --probe` again."
            findings.append(_found("stopped", Level.FAILED, f"The probe stopped. {halted}", remedy))
        finally:
            self.scratch.tidy()
        return findings + (self._lane.findings if self._lane else [])

    def _time_status(self) -> Finding:
        started = time.monotonic()
        self._runner.bridge.status()
        took = f"`status` answered in {(seconds := time.monotonic() - started):.1f} s"
        if seconds < _TOO_QUICK_TO_CLICK:
            return _found("status", Level.OK, f"{took}, too soon to have waited for an approval.")
        return _found("status", Level.UNTESTED, f"{took}. Only you can tell if it opened a window.")

    def _experiment(self, title: str) -> Iterator[Finding]:
        scratch = self.scratch
        old = self._create(title)
        first = scratch.append(_FIRST)
        riders = self._riders(first, old) if self._profile.echoes_ids else []
        scratch.send("append to it", [(first, old), *riders])
        current = self._version_after(first)
        if scratch.outcome(first) is not Outcome.READY and _FIRST not in self.scratch.text:
            raise Halted("RooQi refused the first append. See the profile checks for its version.")
        (again, _), (stale, _) = riders = riders or self._riders(first, old)
        if self._profile.echoes_ids and again not in scratch.replies:
            scratch.send("repeat the append, and try an old version", riders, may_be_refused=True)
        for purpose, trial in zip(("repeat the append", "try an old version"), riders, strict=True):
            if not scratch.is_answered(trial[0]):
                scratch.send(purpose, [trial], may_be_refused=True)
        scratch.drop(stale)

        # With the current version, nothing but its operationID can stop a second write.
        renewed = scratch.repeat(first)
        scratch.send("repeat it with the new version", [(renewed, current)], may_be_refused=True)

        invalid = scratch.append(_INVALID)
        intruder = scratch.add(PdfDocuments())  # harmless, and not a method of `run`
        trials: list[Trial] = [(invalid, current), (intruder, None)]
        scratch.send("", trials, may_be_refused=True)
        is_rejected = scratch.transcript.exit_code == USAGE_EXIT
        scratch.drop(invalid, intruder)
        sentences = {first: _FIRST, stale: _STALE, invalid: _INVALID}
        if is_rejected:
            sentences[last := scratch.append(_LAST)] = _LAST
            scratch.send("append once more", [(last, current)], may_be_refused=True)
        version = self._profile.version_in(self._read(), "read")
        self._learn(again)
        found = list(self._conclude(sentences, (again, renewed), stale, is_rejected=is_rejected))
        yield from found
        if self._lane and version:
            are_true = all(finding.level is not Level.FAILED for finding in found)
            self._lane.finish(first, version, are_readings_true=are_true)

    def _create(self, title: str) -> str:
        """Make the scratch note, by the MCP lane if that works. Returns its version."""
        scratch = self.scratch
        note = scratch.add(Note(title))
        if self._lane and (version := self._lane.begin(note)):
            return version
        if scratch.outcome(note) is Outcome.READY:  # but the tool may have ignored our ID
            if envelope := scratch.try_read():
                return _known(self._profile.version_in(envelope, "read"))
            note = scratch.add(Note(title))
        scratch.send("create the scratch note", [(note, None)])
        return self._version_after(note)

    def _conclude(
        self, sentences: dict[int, str], repeats: tuple[int, int], stale: int, *, is_rejected: bool
    ) -> Iterator[Finding]:
        text = self.scratch.text
        ready = [
            line for job, line in sentences.items() if self.scratch.outcome(job) is Outcome.READY
        ]
        yield self._judge(
            "ready",
            all(line in text for line in ready),
            "A write answered `ready` is in the note's saved text",
            "A write was answered `ready`, and is not in the note's text",
            None if ready else "No append was answered `ready`",
        )
        yield self._judge(
            "repeat",
            text.count(_FIRST) <= 1,
            "A repeated operationID wrote nothing, even with the current version",
            "A repeated operationID wrote twice",
            None if _FIRST in text else "The append to be repeated is not in the note",
            jobs=repeats,
        )
        yield self._judge(
            "stale",
            _STALE not in text,
            "An append with an old version wrote nothing",
            "An append with an old version was written",
            None if _FIRST in text else "The note's text shows no append",
            jobs=(stale,),
        )
        yield self._judge(
            "exit 64",
            not (is_rejected and _INVALID in text),
            "Nothing ran of a batch that exited 64",
            "A batch exited 64, yet its first request was written",
            None if _LAST in text else "No batch that could have written exited 64",
        )

    def _riders(self, first: int, old: str) -> list[Trial]:
        """The two experiments that need no new version, and so may ride behind the append."""
        return [(self.scratch.repeat(first), old), (self.scratch.append(_STALE, old), old)]

    def _version_after(self, job: int) -> str:
        version = self.scratch.version_in_reply(job)
        return _known(version or self._profile.version_in(self._read(), "read"))

    def _read(self) -> Envelope:
        envelope = self.scratch.read()
        if _FIRST not in self.scratch.text and _FIRST in str(envelope):
            paths = ", ".join(shape_of(envelope))
            raise Halted(f"Set bridge.profile.text to the path of the note's text, among: {paths}.")
        return envelope

    def _learn(self, again: int) -> None:
        """Settling has learned the rest, as in any drain."""
        profile = self._profile
        if (separator := find_separator(self.scratch.text, [_FIRST, _LAST])) is not None:
            profile.separator = separator
        if self.scratch.outcome(again) in (Outcome.READY, Outcome.REFUSED):
            profile.refuses_repeats = self.scratch.outcome(again) is Outcome.REFUSED
        self._runner.journal.set("profile", profile)

    def _judge(
        self,
        name: str,
        holds: bool,
        good: str,
        bad: str,
        obstacle: str | None,
        jobs: tuple[int, ...] = (),
    ) -> Finding:
        """`jobs` are those that RooQi must have run, for the note to prove anything."""
        if not holds:
            return _found(name, Level.FAILED, f"{bad}.", _REPORT)
        if obstacle or not all(map(self.scratch.is_answered, jobs)):
            cause = obstacle or "RooQi did not answer the request"
            return _found(name, Level.UNTESTED, f"{cause}, so this could not be tested.")
        is_doubted = Outcome.DOUBTED in map(self.scratch.outcome, jobs)
        proviso = ", if you approved every window" if is_doubted else ""
        return _found(name, Level.OK, f"{good}{proviso}.")
