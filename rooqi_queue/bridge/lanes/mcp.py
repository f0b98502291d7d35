"""The MCP lane, which is on once the probe has proved its tools."""

from collections.abc import Set
from threading import Event
from typing import Final, Protocol, runtime_checkable

import msgspec
from msgspec.structs import replace

from rooqi_queue.bridge.base import Bridge, Call, Connection, Lane
from rooqi_queue.bridge.mcp import McpCall
from rooqi_queue.bridge.mcp_grant import Grant
from rooqi_queue.bridge.mcp_tools import Toolset
from rooqi_queue.config import BridgeSettings
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.protocol import APPEND, CREATE, Ending, Transcript
from rooqi_queue.journal.store import Journal

# Unset until the probe has tried the lane; then its Toolset, or False if it must stay off.
PROOF: Final = "mcp_tools"
_DISPROOFS: Final = {
    Ending.OUTDATED: (
        "The tools of `rooqi mcp` have changed, so none was called, and the rest goes in batches. "
        "`rooqi-queue doctor --probe` proves the new ones."
    ),
    Ending.ASKS_EACH_CALL: (
        "Every call of `rooqi mcp` now waits as if for an approval, so from here on everything "
        "goes in batches. If RooQi was only slow, `rooqi-queue doctor --probe` proves it again."
    ),
}


@runtime_checkable
class McpHost(Protocol):
    """A bridge that can start `rooqi mcp`. Its connections take an `McpCall`."""

    def connect(self) -> Connection: ...


def offer(journal: Journal, settings: BridgeSettings) -> "McpLane | None":
    """With the tools that the probe proved, unless the settings now forbid them or name others."""
    if not settings.mcp.enabled or not (proof := journal.setting(PROOF)):
        return None
    toolset, access = msgspec.convert(proof, Toolset), settings.mcp.access
    is_as_set = (
        settings.mcp.create in (None, toolset.tools[CREATE].name)
        and settings.mcp.append in (None, toolset.tools[APPEND].name)
        and toolset.access == (access.tool if access else None)
    )
    arguments = access.arguments if access else {}
    return McpLane(journal, replace(toolset, access_arguments=arguments)) if is_as_set else None


class McpLane(Lane):
    """Without a toolset, its connections only list the tools."""

    def __init__(self, journal: Journal, toolset: Toolset | None = None) -> None:
        self.journal, self.toolset = journal, toolset

    @property
    def methods(self) -> Set[str]:
        return self.toolset.tools.keys() if self.toolset else set()

    def connect(self, bridge: Bridge) -> Connection | None:
        return _Tested(self, bridge.connect()) if isinstance(bridge, McpHost) else None

    def give_up(self, ending: Ending) -> str:
        if ending in _DISPROOFS:
            self.journal.set(PROOF, None)
            return _DISPROOFS[ending]
        return (
            "`rooqi mcp` does not answer, so the rest of this drain goes in batches, at one "
            "approval each. `rooqi-queue doctor --probe` tests it."
        )


class _Tested(Connection):
    """A connection that tests, after each refusal, whether its approval has run out."""

    transport = "mcp"

    def __init__(self, lane: McpLane, connection: Connection) -> None:
        self._lane, self._connection, self._grant = lane, connection, Grant()

    @property
    def is_open(self) -> bool:
        return self._connection.is_open

    def close(self) -> None:
        self._connection.close()

    def send(self, call: Call, stop: Event) -> Transcript:
        journal, toolset = self._lane.journal, self._lane.toolset
        began = journal.now()
        transcript = self._connection.send(McpCall(call.id, call.args, call.stdin, toolset), stop)
        if not (toolset and toolset.is_proved and transcript.is_approved):
            self._grant = Grant()
            return transcript
        self._grant.observe(call, transcript, began, journal.now())
        if transcript.exit_code == 0:
            return transcript
        tests = self._grant.tests(call.id, toolset, journal.now())
        for tool, test in tests.items():
            with journal.writing():
                journal.record("tested approval", tool=tool)
            answer = self._connection.send(test, stop)
            if not answer.is_connected:  # no request is to blame for a crash
                is_crash = answer.ending is Ending.EXITED
                return self._ended(transcript, Ending.LOST if is_crash else answer.ending)
            # Only its code, since it may quote a note of another batch, out of reach of `forget`.
            remark = f"{tool}, called to test the approval: {_last_code(answer) or None}\n"
            transcript = replace(transcript, stderr=transcript.stderr + remark.encode())
            if _last_code(answer) == _last_code(transcript):
                return self._ended(transcript, Ending.EXPIRED)
        if self._grant.seems_over(list(tests.values()), journal.now()):
            return self._ended(transcript, Ending.EXPIRED)
        return transcript

    def _ended(self, batch: Transcript, ending: Ending) -> Transcript:
        self.close()
        return Transcript(batch.stdout, batch.stderr, None, batch.seconds, ending, batch.calls)


def _last_code(transcript: Transcript) -> str:
    return envelopes.code_of(envelopes.parse(transcript.stdout.splitlines()[-1]))
