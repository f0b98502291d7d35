"""The probe's scratch note. Its requests are ordinary jobs, in batches put together by hand."""

from collections.abc import Callable
from threading import Event
from typing import Final

from msgspec import UNSET

from rooqi_queue.bridge.base import OneBatch
from rooqi_queue.bridge.lanes.mcp import McpLane
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Outcome, Reply, Verdict
from rooqi_queue.core.jobs import Append, Job, Note, Origin, Provenance
from rooqi_queue.core.model import Operation, Request
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import Envelope, Transcript, decode_json
from rooqi_queue.core.settling.settlement import Settlement
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.doctor.findings import Exchange, shape_of
from rooqi_queue.journal.writes import batches, probe
from rooqi_queue.journal.writes.transitions import apply
from rooqi_queue.queueing import steering
from rooqi_queue.queueing.intake import Intake
from rooqi_queue.worker.lanes import carries
from rooqi_queue.worker.runner import BridgeRunner

_ORIGIN: Final = Origin(probe.PROBE_SOURCE)
_HALTS: Final = {
    Verdict.TIMED_OUT: "Nobody answered RooQi's window.",
    Verdict.HUNG: "The bridge hung, and was killed at bridge.deadline.",
    Verdict.CUT_OFF: "It was interrupted.",
    Verdict.UNSTARTED: "The bridge could not be started.",
}

Trial = tuple[int, str | None]  # a job, and the version to send it with


class Halted(Exception):
    """The probe cannot go on. The message says why."""


class Scratch:
    """With the runner taken, so that no worker sends these jobs meanwhile."""

    def __init__(
        self, runner: BridgeRunner, provenance: Provenance, stop: Event, say: Callable[[str], None]
    ) -> None:
        self._runner, self._journal = runner, runner.journal
        self._provenance, self._stop, self._say = provenance, stop, say
        self.lane = McpLane(runner.journal)
        self._jobs: list[int] = []
        self.replies: dict[int, Reply] = {}  # by job
        self.exchanges: list[Exchange] = []
        self.transcript, self.settlement = Transcript(), Settlement(0, Verdict.READY)  # the latest
        self.document, self.text = "", ""  # the note, and its text as last read

    def add(self, job: Job) -> int:
        with self._journal.writing():
            intake = Intake(self._journal, self._provenance)
            receipt = intake.add(job, _ORIGIN)
            intake.close()
        self._jobs.append(receipt.id)
        if isinstance(job, Note):
            self.document = receipt.document
        return receipt.id

    def append(self, text: str, pinned: str | None = None) -> int:
        version = UNSET if pinned is None else decode_json(pinned)
        return self.add(Append(self.document, text, expected_version=version))

    def repeat(self, job: int) -> int:
        with self._journal.writing():
            self._jobs.append(probe.add_repeat(self._journal, job, _ORIGIN))
        return self._jobs[-1]

    def operation(self, job: int) -> Operation:
        with self._journal.reading():
            return probe.only_operation(self._journal, job).head

    def say(self, purpose: str) -> None:
        if purpose:
            self._say(f"approve in RooQi: {purpose}")

    def send(
        self,
        purpose: str,
        trials: list[Trial],
        *,
        may_be_refused: bool = False,
        on_lane: bool = False,
    ) -> None:
        """Run one batch. `purpose` is said if it needs a window."""
        with self._journal.reading():
            chains = [(probe.only_operation(self._journal, job), at) for job, at in trials]
        requests = [Request(chain.document, [chain.head], version) for chain, version in chains]
        self.run(purpose, Plan("run", requests), on_lane=on_lane)
        verdict, code = self.settlement.verdict, self.settlement.code
        self.replies.update(zip((job for job, _ in trials), self.settlement.replies, strict=True))
        if verdict not in (Verdict.DENIED, Verdict.DOUBTED):
            return
        # Without IDs, the refusal that an experiment hopes for looks just like a denial.
        is_nameless = on_lane or not self._runner.profile.echoes_ids
        if on_lane:
            may_be_refused = not envelopes.sounds_like_denial(code or str(self.transcript.stdout))
        if not (may_be_refused and is_nameless):
            unnamed = ", or RooQi refused the request" if is_nameless else ""
            raise Halted(f"The approval was denied{unnamed} ({code}).")

    def outcome(self, job: int) -> Outcome:
        return self.replies[job].outcome if job in self.replies else Outcome.NOT_RUN

    def is_answered(self, job: int) -> bool:
        return self.outcome(job) not in (Outcome.NOT_RUN, Outcome.UNANSWERED)

    def version_in_reply(self, job: int) -> str | None:
        reply = self.replies[job]
        envelope = reply.line.envelope if reply.line and reply.outcome is Outcome.READY else None
        return self._runner.profile.version_in(envelope, "write") if envelope else None

    def read(self) -> Envelope:
        if (envelope := self.try_read()) is None:
            cause = self.settlement.code or self.settlement.verdict
            raise Halted(
                f"The scratch note could not be read ({cause}). "
                "The approval was denied, or the note was not picked in RooQi's window."
            )
        return envelope

    def try_read(self, *, on_lane: bool = False) -> Envelope | None:
        plan = Plan("read", document=self.document)
        replies = self.run("read the scratch note", plan, on_lane=on_lane)
        if self.settlement.verdict is not Verdict.READY:
            return None
        envelope = self._runner.profile.reply_to_read(replies)
        self.text = self._runner.profile.text_in(envelope) or ""
        return envelope

    def read_on_lane(self) -> str | None:
        """The note's version, if the open connection has a tool that gives it."""
        envelope = self.try_read(on_lane=True) if self.covers(Plan("read")) else None
        return self._runner.profile.version_in(envelope, "read") if envelope else None

    def covers(self, plan: Plan) -> bool:
        return self._runner.lanes.is_connected and carries(self.lane, plan)

    def run(self, purpose: str, plan: Plan, *, on_lane: bool = False) -> list[Envelope]:
        if self._stop.is_set():
            raise Halted(_HALTS[Verdict.CUT_OFF])
        bridge, connection = self._runner.bridge, None
        if not (on_lane and self.covers(plan)):
            connection = self.lane.connect(bridge) if on_lane else OneBatch(bridge)
            self.say(purpose)
        with self._journal.writing():
            opened = self._runner.open_batch(plan, connection)
        with self._runner.sending(opened) as (self.transcript, self.settlement):
            replies = envelopes.parse_all(self.transcript.stdout)
        command = f"mcp {plan.command}" if on_lane else plan.command
        self.exchanges.append(
            Exchange(command, self.transcript.exit_code, [*map(shape_of, replies)])
        )
        verdict = self.settlement.verdict
        # A lane that breaks down merely stays off.
        is_fatal = not on_lane or verdict is Verdict.TIMED_OUT or self._stop.is_set()
        if is_fatal and verdict in _HALTS:
            raise Halted(_HALTS[verdict])
        return replies

    def drop(self, *jobs: int) -> None:
        """Cancel what waits of these. Should the probe be killed, a worker would retry them."""
        with self._journal.writing():
            steering.cancel(self._journal, jobs, "an experiment of the probe")

    def tidy(self) -> None:
        """Leave no job for a worker: what the note's text shows is done, the rest cancelled."""
        journal = self._journal
        with journal.writing():
            if batches.find_open_batch(journal):  # a relay was lost; the next drain settles it
                return
            for write in map(self.operation, self._jobs):
                if write.state in WAITING and write.body.strip() in self.text:
                    apply(journal, "found", [(write, State.DONE, None)], operation=write.id)
            self.drop(*self._jobs)
