"""`rooqi-sim mcp`: an `McpSession` on stdio, through the official SDK."""

import asyncio
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server

from .connection import Connection, Crash, Hang
from .mcp_session import McpError, McpSession
from .terminal import suffer


# The SDK's own streams go to a thread three times in each call, which costs more than the call.
async def _input() -> Any:
    """The lines of a client's pipe. For a file or a terminal, None leaves it to the SDK."""
    if not stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode):
        return None
    lines = asyncio.StreamReader(limit=sys.maxsize)
    protocol = asyncio.StreamReaderProtocol(lines)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
    return (line.decode(errors="replace") async for line in lines)


class _Output(anyio.AsyncFile[str]):
    async def write(self, line: Any) -> int:
        return sys.stdout.buffer.write(line.encode())

    async def flush(self) -> None:
        sys.stdout.buffer.flush()


def serve(connection: Connection) -> int:
    session, revision = McpSession(connection), connection.switches.mcp_protocol

    async def list_tools(
        _context: Any, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        with _real_failures():
            return types.ListToolsResult.model_validate(
                session.list_tools(params.cursor if params else None)
            )

    async def call_tool(_context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        with _real_failures():
            return types.CallToolResult.model_validate(
                session.call_tool(params.name, params.arguments)
            )

    async def offer_revision(ctx: Any, call_next: Any) -> Any:
        result = await call_next(ctx)
        return result | {"protocolVersion": revision} if ctx.method == "initialize" else result

    server = Server("rooqi-sim", on_list_tools=list_tools, on_call_tool=call_tool)

    async def over_stdio() -> None:
        async with stdio_server(await _input(), _Output(sys.stdout)) as (incoming, outgoing):
            if revision == "latest":
                await server.run(incoming, outgoing, server.create_initialization_options())
            else:  # `serve_loop` speaks only the revisions that begin with a handshake.
                server.middleware.append(offer_revision)
                await serve_loop(server, incoming, outgoing, lifespan_state={})

    asyncio.run(over_stdio())
    session.close()
    return 0


@contextmanager
def _real_failures() -> Iterator[None]:
    try:
        yield
    except McpError as error:
        raise MCPError(error.code, error.message) from None
    except (Crash, Hang) as fault:
        suffer(fault)
