"""Batches over `rooqi mcp`: one connection, one approval, and a tool call for each request.

A batch stops at its first result that is not `ready`, as a process would. Such a result has
three meanings, which its code does not tell apart:

- Before anything was `ready`, or after a wait, it may be the person's denial. The connection
  stays open, since a `list` on it tells which without another window.
- After that, the approval may have run out. lanes/mcp.py tests that.
- Otherwise RooQi refused that one request.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from threading import Event
from typing import Final, NamedTuple

from rooqi_queue.bridge.base import Call, Connection
from rooqi_queue.bridge.mcp_tools import Json, Toolset, digest_of
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.protocol import READY, Ending, Envelope, Transcript, encode_json

_NO_SUCH_METHOD: Final = -32601
_MOST_PAGES: Final = 1000
_PERSON_SECONDS: Final = 2.0  # a result that took longer may have waited for a window
_CLICK: Final = 1.0  # seconds: a quicker call is more likely a busy disk than a person
_MOST_WAITS: Final = 5  # beside the first call, which may wait in any case
# An error in prose has more ways to say no than a code has.
_SAYS_NO: Final = re.compile("reject|refus|grant|authori[sz]|permi|拒绝|批准|授权", re.IGNORECASE)

Limit = Callable[[], Ending | None]  # why to wait no longer, if there is a reason


class McpCall(Call, frozen=True):
    tools: Toolset | None = None  # what may be called for it


def tools_for(call: Call) -> Toolset | None:
    return call.tools if isinstance(call, McpCall) else None


class ToolCall(NamedTuple):
    method: str
    fields: Json


class Ended(Exception):
    """The session gave no result, and is over."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class McpClient(ABC):
    """An MCP client. Results are as on the wire, and a JSON-RPC error is {"error": …}."""

    @property
    def is_alive(self) -> bool:
        return True

    @abstractmethod
    def list_tools(self, cursor: str | None, limit: Limit) -> Json: ...

    @abstractmethod
    def call_tool(self, name: str, arguments: Json, limit: Limit) -> Json: ...

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def close(self) -> None: ...

    def stderr(self) -> bytes:
        """What the server has printed there since this was last asked."""
        return b""


class _Result(NamedTuple):
    envelope: Envelope | None
    is_error: bool
    line: bytes  # the envelope or, without one, the whole result
    remarks: list[str]  # any text beside the envelope

    @property
    def is_ready(self) -> bool:
        return self.code == READY

    @property
    def is_refusal(self) -> bool:
        return self.is_error or not (self.is_ready or self.envelope is None)

    @property
    def code(self) -> str:
        return envelopes.code_of(self.envelope)


def _read_result(result: Json) -> _Result:
    error = result.get("error") or {}
    texts = [block["text"] for block in result.get("content", ()) if block.get("type") == "text"]
    found, remarks = [], []
    for value in (result.get("structuredContent"), error.get("data")):
        if isinstance(value, dict) and "code" in value:
            found.append(value)
    for text in [*texts, error.get("message", "")]:
        raw = text.encode(errors="replace")
        if inside := [whole] if (whole := envelopes.parse(raw)) else envelopes.parse_all(raw):
            found += inside
        elif text:
            remarks.append(text)
    is_error = bool(error or result.get("isError"))
    # A result that contradicts itself must not pass for a success.
    refusals = [envelope for envelope in found if envelope["code"] != READY]
    if trusted := refusals or ([] if is_error else found):
        return _Result(trusted[0], is_error, encode_json(trusted[0]), remarks)
    return _Result(None, is_error, encode_json({"result": result}), [])


def tool_calls(call: Call) -> list[ToolCall]:
    command, *document = call.args
    if not call.stdin:
        return [ToolCall(command, {"documentID": document[0]} if document else {})]
    requests = []
    for request in json.loads(call.stdin):
        method = request.pop("method")
        del request["version"], request["requestID"]
        wrapper = next((key for key, value in request.items() if isinstance(value, dict)), None)
        requests.append(ToolCall(method, request[wrapper] if wrapper else request))
    return requests


class McpConnection(Connection):
    """The batch `mcp` only lists the tools: its one line has their schemas."""

    transport = "mcp"

    def __init__(self, start: Callable[[str], McpClient], deadline: float) -> None:
        self._start, self._deadline = start, deadline
        self._session: McpClient | None = None
        self._schemas: dict[str, Json] | None = None
        self._is_closed = self._has_access = False
        self._is_approved = False  # as a call that was `ready` has shown
        self._waits = 0  # calls in a row that were slow enough to have waited for a person
        self._lines: list[bytes] = []
        self._remarks: list[str] = []
        self._calls = 0

    @property
    def is_open(self) -> bool:
        return not self._is_closed and (self._session is None or self._session.is_alive)

    def close(self) -> None:
        if self._session and not self._is_closed:
            self._session.close()
        self._is_closed = True

    def send(self, call: Call, stop: Event) -> Transcript:
        toolset = tools_for(call)
        self._session = session = self._session or self._start(call.id)
        self._lines, self._remarks, self._calls = [], [], 0
        started = session.now()
        stopped_at: list[float] = []

        def limit() -> Ending | None:
            now = session.now()
            if stop.is_set():  # a call in flight gets a moment to end, unless a window is up
                stopped_at.append(now)
                if not self._is_approved or now - stopped_at[0] > _PERSON_SECONDS:
                    return Ending.INTERRUPTED
            return Ending.HUNG if now - started > self._deadline else None

        ending, exit_code, is_connected = Ending.EXITED, None, False
        try:
            if self._prepare(session, toolset, limit):
                exit_code, is_connected = self._carry(session, call, toolset, stop, limit), True
            else:
                exit_code = 1
        except Ended as ended:
            ending = ended.ending
            if ending is Ending.EXITED and not self._calls:
                ending = Ending.LOST  # no request is to blame
        seconds = session.now() - started
        if not is_connected:
            self.close()
        remarks = "".join(f"{remark}\n" for remark in self._remarks).encode(errors="replace")
        return Transcript(
            b"".join(line + b"\n" for line in self._lines),
            session.stderr() + remarks,
            exit_code,
            seconds,
            ending,
            self._calls,
            is_approved=is_connected and self._is_approved,
            is_connected=is_connected,
            can_list=is_connected and toolset is not None and toolset.can_list,
        )

    def _prepare(self, session: McpClient, toolset: Toolset | None, limit: Limit) -> bool:
        """Check that the tools are still those that were bound. False if access is denied."""
        if self._schemas is None and not self._list_tools(session, limit):
            return False
        if toolset and toolset.digest != digest_of(toolset.tools, self._schemas or {}):
            raise Ended(Ending.OUTDATED)
        if toolset and toolset.access and not self._has_access:
            if toolset.access not in (self._schemas or {}):
                raise Ended(Ending.OUTDATED)
            result = _read_result(
                session.call_tool(toolset.access, toolset.access_arguments, limit)
            )
            if result.is_refusal:
                self._lines.append(result.line)
                return False
            self._remarks.append(f"{toolset.access}: {result.line.decode()}")
            self._has_access = True
        return True

    def _list_tools(self, session: McpClient, limit: Limit) -> bool:
        schemas, cursor = dict[str, Json](), None
        for _ in range(_MOST_PAGES):
            page = session.list_tools(cursor, limit)
            if "error" in page and page["error"]["code"] != _NO_SUCH_METHOD:
                self._lines.append(_read_result(page).line)
                return False
            schemas |= {tool["name"]: tool["inputSchema"] for tool in page.get("tools", ())}
            if not (cursor := page.get("nextCursor")):
                self._schemas = schemas
                return True
        raise Ended(Ending.LOST)

    def _carry(
        self, session: McpClient, call: Call, toolset: Toolset | None, stop: Event, limit: Limit
    ) -> int | None:
        """Returns the exit code that a process would have given."""
        if toolset is None:
            self._lines.append(encode_json({"inputSchemas": self._schemas}))
            return 0
        for method, fields in tool_calls(call):
            if stop.is_set():
                raise Ended(Ending.INTERRUPTED)
            if toolset.is_proved and self._waits > _MOST_WAITS:
                raise Ended(Ending.ASKS_EACH_CALL)
            tool, began = toolset.tools[method], session.now()
            self._calls += 1
            result = _read_result(session.call_tool(tool.name, tool.arguments(fields), limit))
            seconds = session.now() - began
            self._lines.append(result.line)
            self._remarks += result.remarks
            if result.is_ready:
                self._is_approved, self._waits = True, self._waits + 1 if seconds >= _CLICK else 0
                continue
            if result.is_refusal and seconds > _PERSON_SECONDS:
                self._is_approved, self._waits = False, 0
                return 1
            if self._is_approved:
                return 1 if result.envelope else None
            words = result.line.decode()
            if result.envelope or envelopes.sounds_like_denial(words) or _SAYS_NO.search(words):
                return 1
            raise Ended(Ending.EXITED)  # nothing shows that this connection is of any use
        return 0
