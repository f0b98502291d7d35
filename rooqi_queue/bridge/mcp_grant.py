"""What the batches of one MCP connection show of the person's approval.

A refusal's code does not say whether that approval has run out. So the lane journals and makes a
test call that cannot write, and takes the same code again for a yes.
"""

from typing import Final

from rooqi_queue.bridge.base import Call
from rooqi_queue.bridge.mcp import McpCall, tool_calls
from rooqi_queue.bridge.mcp_tools import Toolset
from rooqi_queue.core.protocol import APPEND, CREATE, WRITES, Transcript, decode_json, encode_json

_RECENT: Final = 60.0  # seconds: later, an undo may have brought a note's old version back


class Grant:
    def __init__(self) -> None:
        self._ready_at = 0.0
        self._note: str | None = None  # of the last call that was `ready`
        self._append: tuple[float, Call, int] | None = None  # the last that was: when and where
        self._refused: set[str | None] = set()  # documents, since the last write that was `ready`

    def observe(self, call: Call, transcript: Transcript, began: float, now: float) -> None:
        sent = tool_calls(call)[: transcript.calls]
        refused = sent.pop() if transcript.exit_code != 0 else None
        for index, ready in enumerate(sent):
            self._ready_at = now
            if ready.method in WRITES:
                self._refused.clear()
            if ready.method in (CREATE, APPEND, "read"):
                self._note = ready.fields["documentID"]
            if ready.method == APPEND:
                self._append = began, call, index
        if refused and refused.method in WRITES:
            self._refused.add(refused.fields.get("documentID"))

    def tests(self, after: str, toolset: Toolset, now: float) -> dict[str, McpCall]:
        """By tool: a look-up. Without one, or where only writes may count, the last append.

        The probe has proved two reasons why that append writes nothing: its operationID is
        known and, should that be forgotten, its version is stale.
        """
        tools, tests = toolset.tools, {}
        if "list" in tools:
            tests[tools["list"].name] = McpCall(f"{after}-1", ["list"], tools=toolset)
        elif "read" in tools and self._note:
            tests[tools["read"].name] = McpCall(f"{after}-1", ["read", self._note], tools=toolset)
        if self._append and (not tests or len(self._refused) > 1):
            sent_at, call, index = self._append
            if 0 <= now - sent_at < _RECENT:
                stdin = encode_json([decode_json(call.stdin)[index]])
                tests[tools[APPEND].name] = McpCall(f"{after}-2", call.args, stdin, toolset)
        return tests

    def seems_over(self, tests: list[McpCall], now: float) -> bool:
        """Where no test could show it. A wrong guess costs one approval, and charges no job."""
        if not tests:
            return len(self._refused) > 1 or now - self._ready_at > _RECENT
        return len(self._refused) > 3 and not tests[-1].stdin
