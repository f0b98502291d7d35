"""A stand-in for RooQi's `rooqi` command. It imports nothing from the rest of the package."""

from .connection import Crash, Hang
from .engine import Simulator
from .library import Library
from .mcp_session import McpError
from .schemas import sample_annotation, sample_rect
from .settings import MCP_SWITCH_VALUES, SWITCH_VALUES, Faults, Switches
from .store import SAMPLE_PDF

__all__ = [
    "MCP_SWITCH_VALUES",
    "SAMPLE_PDF",
    "SWITCH_VALUES",
    "Crash",
    "Faults",
    "Hang",
    "Library",
    "McpError",
    "Simulator",
    "Switches",
    "sample_annotation",
    "sample_rect",
]
