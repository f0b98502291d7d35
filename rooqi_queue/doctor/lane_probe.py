"""Proving the MCP lane on the probe's scratch note, before any of a person's notes goes by it.

One connection binds the tools, creates the note and appends to it. After the probe's own
experiments, `run` repeats that append, and a second connection repeats one of each lane's.
Every repeat has the note's current version, so only its operationID can stop a second write.
"""

import json
from functools import partial
from typing import Final

from msgspec.structs import replace

from rooqi_queue.bridge.lanes.mcp import PROOF
from rooqi_queue.bridge.mcp_tools import (
    PDF_METHODS,
    Schemas,
    Toolset,
    bind,
    candidates,
    digest_of,
    says,
)
from rooqi_queue.config.lane import LaneSettings
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Outcome, Verdict
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import APPEND, CREATE
from rooqi_queue.doctor.findings import Finding, Level
from rooqi_queue.doctor.schema import NoTools, keep_schemas, list_tools
from rooqi_queue.doctor.scratch import Halted, Scratch
from rooqi_queue.worker.runner import BridgeRunner

_OPENING: Final = "This line came by way of MCP.\n"
_SECOND: Final = "\nSo did this one, on another connection."
_CLOSING: Final = "\nThis is the probe's last line."
_STALE: Final = "\nThis came by MCP with an old version, and should be absent."
_SOME_CLICK: Final = 0.3  # seconds: nobody approves faster, time after time
_SURELY_CLICK: Final = 1.5
_WAITS: Final = "Every call of `rooqi mcp` is slow enough to have waited for an approval"
_WITHOUT_LANE: Final = "With bridge.mcp.enabled = false, the probe does without the MCP lane."
_ACCESS_WORDS: Final = "access authorize authorise authorization permission approval grant unlock"
_found = partial(Finding, "mcp", "lane")


class _Unproved(Exception):
    """Why the lane stays off, and perhaps what a person can do about it."""

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        self.cause, self.remedy = cause, remedy


class LaneProbe:
    def __init__(self, runner: BridgeRunner, scratch: Scratch, settings: LaneSettings) -> None:
        self._runner, self._scratch, self._settings = runner, scratch, settings
        self._lane = scratch.lane  # it has a toolset until it fails
        self._schemas: Schemas = {}
        self._opening = 0  # the job of the first append
        self._call_seconds: list[float] = []  # of the appends that did not open a connection
        self.findings: list[Finding] = []

    def begin(self, note: int) -> str | None:
        """Create the note and append to it. Returns its version, unless the lane has failed."""
        self._scratch.say("list RooQi's MCP tools, and create the scratch note with them")
        try:
            self._schemas = self._list_tools()
            self._lane.toolset = self._bind(self._schemas)
            self._create(note)
            self._opening, version = self._append(_OPENING, self._version_after(note))
            if min(self._call_seconds, default=0) >= _SURELY_CLICK:
                raise _Unproved(_WAITS)
        except _Unproved as unproved:
            self._give_up(unproved)
            return None
        return version

    def finish(self, by_run: int, version: str, *, are_readings_true: bool) -> None:
        """`by_run` is an append that a process wrote, and `version` the note's current one."""
        try:
            if self._lane.toolset and not are_readings_true:
                raise _Unproved("A reading of RooQi's reference does not hold")
            if self._lane.toolset:
                self._adopt(self._prove(self._lane.toolset, by_run, version))
        except _Unproved as unproved:
            self._give_up(unproved)

    def _list_tools(self) -> Schemas:
        try:
            schemas = list_tools(self._runner, self._lane)
        except NoTools as failure:
            if failure.verdict in (Verdict.DENIED, Verdict.TIMED_OUT):
                raise Halted(f"{failure.finding.message} {_WITHOUT_LANE}") from None
            self.findings.append(_as_warning(failure.finding))
            raise _Unproved("`rooqi mcp` shows no tools") from None
        self.findings += map(_as_warning, keep_schemas(self._runner.journal, schemas))
        return schemas

    def _bind(self, schemas: Schemas) -> Toolset:
        settings = self._settings
        chosen = {CREATE: settings.create, APPEND: settings.append}
        tools = bind(schemas, chosen)
        for method, verb in ((CREATE, "create"), (APPEND, "append")):
            if method not in tools:
                found = [tool.name for tool in candidates(method, schemas, chosen[method])]
                cause = f"No tool is named for {verb} and takes our fields, operationID among them"
                if chosen[method]:
                    cause = f"No tool called {chosen[method]!r} takes our fields for {verb}"
                elif found:
                    cause = f"It is not certain which tool to {verb} with: {', '.join(found)}"
                raise _Unproved(
                    f"{cause}. None was called",
                    f'If you know the right ones, set create = "…" and append = "…" under '
                    f"[bridge.mcp], and probe again. The tools are: {', '.join(schemas)}.",
                )
        if (access := settings.access) is None:
            return Toolset(tools, digest_of(tools, schemas))
        if access.tool not in schemas:
            raise _Unproved(
                f"There is no tool called {access.tool!r}",
                f"Correct bridge.mcp.access. The tools are: {', '.join(schemas)}.",
            )
        # Access that is asked for may not extend to PDFs, and the scratch note cannot show it.
        tools = {method: tool for method, tool in tools.items() if method not in PDF_METHODS}
        return Toolset(tools, digest_of(tools, schemas), access.tool, access.arguments)

    def _create(self, job: int) -> None:
        scratch, schemas = self._scratch, self._schemas
        has_access = self._settings.access is not None
        asking = [name for name in schemas if says(name, _ACCESS_WORDS) and not has_access]
        line = _access_line(asking[0], schemas) if asking else _access_line("…", {})
        remedy = (
            f"If the server wants one of its tools called first, add `{line}` under [bridge.mcp], "
            f"and probe again. The tools are: {', '.join(schemas)}."
        )
        try:
            scratch.send("", [(job, None)], on_lane=True)
        except Halted as halted:
            if not asking or scratch.settlement.verdict is not Verdict.DENIED:
                raise Halted(f"{halted} {remedy} {_WITHOUT_LANE}") from None
        if scratch.outcome(job) is not Outcome.READY:
            code = scratch.settlement.code if scratch.transcript.exit_code else "no envelope"
            cause = f"The MCP tool did not answer `ready` to a new note ({code or 'an error'})"
            raise _Unproved(cause, None if has_access else remedy)

    def _version_after(self, job: int) -> str:
        if version := self._scratch.version_in_reply(job) or self._scratch.read_on_lane():
            return version
        raise _Unproved("The MCP tools give no note version")

    def _append(self, sentence: str, version: str) -> tuple[int, str]:
        """The job, and the version that it left."""
        scratch, was_connected = self._scratch, self._runner.lanes.is_connected
        job = scratch.append(sentence)
        scratch.send("repeat writes by way of MCP", [(job, version)], on_lane=True)
        if scratch.outcome(job) is not Outcome.READY:
            raise _Unproved("The MCP tool did not answer `ready` to an append")
        if was_connected:
            self._call_seconds.append(scratch.transcript.seconds)
        return job, self._version_after(job)

    def _try(self, job: int, version: str) -> None:
        """Send what should write nothing."""
        self._scratch.send("", [(job, version)], on_lane=True)
        if self._scratch.outcome(job) not in (Outcome.READY, Outcome.REFUSED):
            raise _Unproved("The MCP tool did not answer a repeated write")
        if self._scratch.outcome(job) is Outcome.REFUSED:
            self._scratch.drop(job)

    def _prove(self, toolset: Toolset, by_run: int, old: str) -> Toolset:
        scratch = self._scratch
        again = scratch.repeat(self._opening)
        scratch.send("repeat by `run` what MCP wrote", [(again, old)], may_be_refused=True)
        if not scratch.is_answered(again):
            raise _Unproved("`run` did not answer a repeated write")
        try:
            second, current = self._append(_SECOND, old)
            for job in (by_run, self._opening, second):
                self._try(scratch.repeat(job), current)
            self._try(scratch.append(_STALE, old), old)
            # This shows that the approval still held, and that the version had not moved.
            self._append(_CLOSING, current)
        except _Unproved:
            scratch.read()  # which may show the true cause
            self._judge_text(by_run, [])
            raise
        tools = self._prove_lookups(toolset)
        self._judge_text(by_run, [_OPENING, _SECOND, _CLOSING])
        if min(self._call_seconds) >= _SOME_CLICK:
            raise _Unproved(_WAITS)
        return replace(tools, is_proved=True)

    def _prove_lookups(self, toolset: Toolset) -> Toolset:
        """Keep the tools that show the scratch note, and leave the note's text in `scratch`."""
        scratch, listing = self._scratch, Plan("list")
        is_read = scratch.read_on_lane() and _CLOSING.strip() in scratch.text
        replies = scratch.run("", listing, on_lane=True) if scratch.covers(listing) else []
        failed = set() if scratch.document in envelopes.listed_documents(replies) else {"list"}
        if not is_read:
            failed.add("read")
            scratch.read()
        tools = {method: tool for method, tool in toolset.tools.items() if method not in failed}
        return replace(toolset, tools=tools, digest=digest_of(tools, self._schemas))

    def _judge_text(self, by_run: int, written: list[str]) -> None:
        text, repeated = self._scratch.text, self._scratch.operation(by_run).body
        if any(text.count(line.strip()) > 1 for line in (repeated, _OPENING, _SECOND)):
            raise _Unproved("A repeated operationID wrote twice, by MCP or between MCP and `run`")
        if _STALE.strip() in text:
            raise _Unproved("An append with an old version was written by MCP")
        if not all(line.strip() in text for line in [repeated, *written]):
            raise _Unproved("The note does not hold all that was answered `ready`")

    def _adopt(self, toolset: Toolset) -> None:
        self._runner.journal.set(PROOF, toolset)
        names = ", ".join(dict.fromkeys(tool.name for tool in toolset.tools.values()))
        message = (
            f"The MCP lane is proved, so one approval now covers a whole drain. It uses {names}."
        )
        self.findings.append(_found(Level.OK, message))

    def _give_up(self, unproved: _Unproved) -> None:
        self._lane.toolset = None
        self._runner.journal.set(PROOF, False)
        message = f"{unproved.cause}. So the MCP lane stays off, and everything goes in batches."
        self.findings.append(_found(Level.WARNING, message, unproved.remedy))


def _as_warning(finding: Finding) -> Finding:
    """Notes and annotations can be sent without any schema, so its lack fails no probe."""
    is_lack = finding.name == "fetch" and finding.level is Level.FAILED
    return replace(finding, level=Level.WARNING) if is_lack else finding


def _access_line(tool: str, schemas: Schemas) -> str:
    """The setting, with a guess at each argument that the tool requires."""
    schema = schemas.get(tool, {})
    guesses = []
    for name in schema.get("required", ()):
        choices = schema.get("properties", {}).get(name, {}).get("enum", ())
        guess = next((choice for choice in choices if says(str(choice), "write")), "…")
        guesses.append(f"{name} = {json.dumps(guess, ensure_ascii=False)}")
    return f'access = {{ tool = "{tool}", arguments = {{ {", ".join(guesses)} }} }}'
