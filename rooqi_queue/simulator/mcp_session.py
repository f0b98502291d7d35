"""One connection to `rooqi mcp`, without its transport. Results are MCP's own JSON."""

import json

from .app import IdMemory
from .connection import Connection, Crash, Hang
from .mcp_tools import ACCESS, Tool, tools_of
from .records import Json, ToolCall, derived_id
from .settings import Faults
from .validation import InvalidInput, check_limits, check_schema

_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603
_WITHOUT_STRUCTURED_CONTENT = ("2025-03-26", "2024-11-05")
_READS = ("listApprovedDocuments", "readDocument", "listPDFTargets", "readPDFPage")


class McpError(Exception):
    """A JSON-RPC error. The connection goes on."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code, self.message = code, message


class McpSession:
    """Once a call has raised `Crash` or `Hang`, every later one raises it again."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._switches = connection, connection.switches
        self._tools = {tool.name: tool for tool in tools_of(self._switches)}
        self._grant = _Grant(connection)
        self._calls = 0
        self._fatal: Crash | Hang | None = None
        connection.app.memory = _id_memory(self._switches.mcp_ids, connection.number)

    @property
    def faults(self) -> Faults:
        return self._connection.faults

    @property
    def seconds(self) -> float:
        """In process, the simulated time since the session began."""
        return self._connection.host.now()

    def list_tools(self, cursor: str | None = None) -> Json:
        if self._fatal:
            raise self._fatal
        if self._switches.mcp_approval == "on_list" and (refusal := self._grant.for_listing()):
            raise McpError(_INTERNAL_ERROR, json.dumps(self._connection.own_envelope(refusal)))
        names = list(self._tools)
        if cursor is not None and cursor not in names:
            raise McpError(_INVALID_PARAMS, f"there is no page {cursor!r}")
        start = names.index(cursor) if cursor else 0
        end = start + (self._switches.mcp_page_size or len(names))
        page = [
            {"name": tool.name, "description": tool.description, "inputSchema": tool.schema}
            for tool in list(self._tools.values())[start:end]
        ]
        return {"tools": page} | ({"nextCursor": names[end]} if end < len(names) else {})

    def call_tool(self, name: str, arguments: Json | None = None) -> Json:
        if self._fatal:
            raise self._fatal
        connection, tool = self._connection, self._tools.get(name)
        self._calls += 1
        call = ToolCall(connection.number, name, tool is not None and tool.is_look_alike)
        connection.library.log_tool_call(call)
        if tool is None:
            raise McpError(_INVALID_PARAMS, f"there is no tool {name!r}")
        try:
            return self._call(self._request(tool, arguments or {}))
        except InvalidInput as error:
            return {"content": [_text(f"{error}. Nothing ran.")], "isError": True}
        except (Crash, Hang) as fault:
            self._fatal = fault
            raise

    def close(self) -> None:
        if not self._fatal:
            self._connection.library.log_exit(self._connection.number, 0)

    def _request(self, tool: Tool, arguments: Json) -> Json:
        """The call as a batch would hold it."""
        check_schema(arguments, tool.schema, tool.name)
        fields = arguments[tool.argument_key] if tool.argument_key else arguments
        request_id = derived_id("mcp", self._connection.number, self._calls)
        if tool.request_key == "mutation":
            check_limits(fields, tool.name, self._switches)
            fields = {"operationID": request_id} | fields
        header = {"version": 1, "requestID": request_id, "method": tool.method}
        return header | ({tool.request_key: fields} if tool.request_key else fields)

    def _call(self, request: Json) -> Json:
        connection = self._connection
        (entry,) = connection.accept([request])
        if refusal := self._grant.for_call(request):
            return self._result(connection.own_envelope(refusal))
        if request["method"] == ACCESS:
            connection.library.log_outcome(entry, "answered")
            return self._result(connection.own_envelope("answered", {"authorized": True}))
        reply = connection.reply_to(request, entry)
        if connection.strikes("torn_line", connection.requests_begun):
            raise Crash
        return self._result(reply, connection.strikes("garbled_line", connection.requests_begun))

    def _result(self, envelope: Json, garbled: bool = False) -> Json:
        shape, is_ready = self._switches.mcp_results, envelope["code"] == "ready"
        if self._switches.mcp_protocol in _WITHOUT_STRUCTURED_CONTENT and shape != "prose":
            shape = "text"
        text = json.dumps(envelope, ensure_ascii=False)
        if garbled:
            shape, text = "text", text[: len(text) // 2]
        elif shape in ("structured", "prose"):
            text = "Done." if is_ready else "That did not work."
        junk = [_text('{"note": "an object without a code"}')] if self.faults.junk else []
        result: Json = {"content": [*junk, _text(text)]}
        if shape in ("both", "structured"):
            result["structuredContent"] = envelope
        return result | {"isError": self._switches.mcp_is_error and not is_ready}


class _Grant:
    """What the person has allowed this connection. Its answers are a refusal's reason, or None."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.switches = connection, connection.switches
        self.verdict: str | None = None
        self.scope: str | None = None  # as asked for through the access tool
        self.calls, self.granted_at = 0, 0.0

    def for_listing(self) -> str | None:
        if self.connection.faults.approval == "closed":
            return "closed"
        if self.verdict is None:
            self._ask({"method": "listTools"})
        return None if self.verdict == "approved" else self.verdict

    def for_call(self, request: Json) -> str | None:
        if self.connection.faults.approval == "closed":
            return "closed"
        is_access = request["method"] == ACCESS
        if self.switches.mcp_access == "tool" and not is_access and not self._in_scope(request):
            return "no_access"
        if is_access or self.verdict is None or self.switches.mcp_grant == "each_call":
            self._ask(request)
        if self.verdict != "approved":
            return self.verdict
        if is_access:
            self.scope = request["scope"]
            return None
        used = {"calls": self.calls, "seconds": self.connection.host.now() - self.granted_at}
        if used.get(self.switches.mcp_grant, -1) >= self.switches.mcp_grant_limit:
            return "expired"
        self.calls += 1
        return None

    def _in_scope(self, request: Json) -> bool:
        return self.scope == "write" or (self.scope == "read" and request["method"] in _READS)

    def _ask(self, request: Json) -> None:
        self.verdict = self.connection.seek_approval([request])
        self.calls, self.granted_at = 0, self.connection.host.now()


def _id_memory(rule: str, process: int) -> IdMemory:
    batches, mcp, own = "", "mcp:", f"mcp {process}:"
    return {
        "shared": IdMemory((batches,), (batches,)),
        "separate": IdMemory((mcp,), (mcp,)),
        "connection": IdMemory((own,), (own,)),
        "forgotten": IdMemory((), ()),
        "from_run": IdMemory((mcp, batches), (mcp,)),
        "to_run": IdMemory((mcp,), (mcp, batches)),
    }[rule]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
