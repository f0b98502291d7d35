"""`rooqi-sim mcp`. The vendor names only `rooqi_annotate_pdf`; the other names are invented."""

import asyncio
import json
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from .engine import Connection, Crash, Hang
from .records import Json, derived_id
from .schemas import closed_object, method_fields
from .terminal import suffer
from .validation import InvalidInput, check_request

# For each tool: its method, the request field that its arguments go in, and what it does.
_TOOLS = {
    "rooqi_list_documents": ("listApprovedDocuments", None, "List the authorised documents."),
    "rooqi_read_document": ("readDocument", None, "Read a note's saved text."),
    "rooqi_create_note": ("createNote", "mutation", "Create an empty note."),
    "rooqi_append_text": ("appendText", "mutation", "Add text at the end of a note."),
    "rooqi_list_pdf_targets": ("listPDFTargets", None, "List a PDF's surfaces."),
    "rooqi_read_pdf_page": ("readPDFPage", "pdfQuery", "Read the text of a PDF page."),
    "rooqi_annotate_pdf": ("annotatePDF", "pdfAnnotation", "Annotate a PDF page."),
    "rooqi_query_pdf_operation": ("queryPDFOperation", None, "Ask if an annotation was applied."),
}


class _Tools:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.verdict: str | None = None

    async def list_tools(self, _context: Any, _params: Any) -> types.ListToolsResult:
        switches = self.connection.switches
        if switches.mcp_approval == "on_list" and (denial := self._denial({"method": "listTools"})):
            raise MCPError(types.INTERNAL_ERROR, json.dumps(denial))
        fields = method_fields(switches.annotation_schema, switches.rect)
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=description,
                    input_schema=fields[method][field] if field else closed_object(fields[method]),
                )
                for name, (method, field, description) in _TOOLS.items()
            ]
        )

    async def call_tool(
        self, _context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in _TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"there is no tool {params.name!r}")
        connection = self.connection
        method, field, _ = _TOOLS[params.name]
        arguments = params.arguments or {}
        request = ({field: arguments} if field else arguments) | {
            "version": 1,
            "requestID": derived_id("mcp", connection.number, connection.requests_begun),
            "method": method,
        }
        try:
            check_request(request, params.name, connection.switches)
            entry = connection.library.log_request(connection.number, request)
            reply = self._denial(request) or connection.reply_to(request, entry)
        except InvalidInput as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        except (Crash, Hang) as fault:
            suffer(fault)
        return types.CallToolResult(
            content=[types.TextContent(text=json.dumps(reply, ensure_ascii=False))],
            structured_content=reply,
            is_error=reply["code"] != "ready",
        )

    def _denial(self, request: Json) -> Json | None:
        """One window decides for the whole connection."""
        self.verdict = self.verdict or self.connection.seek_approval([request])
        return None if self.verdict == "approved" else self.connection.own_envelope(self.verdict)


def serve(connection: Connection) -> int:
    tools = _Tools(connection)
    server = Server("rooqi-sim", on_list_tools=tools.list_tools, on_call_tool=tools.call_tool)

    async def over_stdio() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(over_stdio())
    connection.library.log_exit(connection.number, 0)
    return 0
