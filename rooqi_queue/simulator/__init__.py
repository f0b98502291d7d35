"""A stand-in for RooQi's `rooqi` command. It imports nothing from the rest of the package."""

from .engine import Result, Simulator
from .library import Library
from .schemas import sample_annotation, sample_rect
from .settings import SWITCH_VALUES, Faults, Switches, parse_settings
from .store import SAMPLE_PDF, SECOND_PDF

__all__ = [
    "SAMPLE_PDF",
    "SECOND_PDF",
    "SWITCH_VALUES",
    "Faults",
    "Library",
    "Result",
    "Simulator",
    "Switches",
    "parse_settings",
    "sample_annotation",
    "sample_rect",
]
