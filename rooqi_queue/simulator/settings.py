"""Switches choose among bridges that all keep the contract. Faults make one misbehave."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

# The first value of each switch is its default.
SWITCH_VALUES: dict[str, tuple[Any, ...]] = {
    "echo": ("upper", "lower", "none", "ready_only"),
    "own_envelopes": ("none", "ready", "pending", "both"),
    "own_ids": (False, True),
    "codes": ("camel", "snake", "single", "misleading"),
    "landed": ("ready", "sometimes_refused", "refused"),
    "version_path": (
        "receipt.version",
        "result.document.revision",
        "data.note.meta.documentVersion",
        "revision",
        "version",
        "result.mark",
    ),
    "version_in_writes": (True, False),
    "version_in_list": (False, True),
    "version_in_refusals": (False, True),
    "versions": ("opaque", "counter0", "counter1", "skipping", "library", "hash", "object"),
    "text_path": ("result.text", "data.note.content", "body"),
    "other_content": ("refused_once_applied", "accepted", "refused_once_tried"),
    "repeat": ("original", "current", "refused"),
    "deleted_ids": ("remembered", "forgotten"),
    "query_absent": ("refused", "ready"),
    "query_wording": ("status", "negated", "state", "boolean", "record"),
    "denial_codes": ("distinct", "same"),
    "between_appends": ("nothing", "newline"),
    "title_count": ("code_points", "graphemes", "utf16"),
    "scope": ("all", "picked", "picked_by_hand", "picked_to_read"),
    "annotation_schema": ("flat", "quads", "nested", "open"),
    "rect": ("object", "array"),
    "mcp_approval": ("on_call", "on_list"),
}
APPROVALS = ("auto", "deny", "timeout", "ask", "closed")


@dataclass(frozen=True, kw_only=True)
class Switches:
    echo: str = "upper"
    own_envelopes: str = "none"
    own_ids: bool = False
    codes: str = "camel"
    landed: str = "ready"
    version_path: str = "receipt.version"
    version_in_writes: bool = True
    version_in_list: bool = False
    version_in_refusals: bool = False
    versions: str = "opaque"
    text_path: str = "result.text"
    other_content: str = "refused_once_applied"
    repeat: str = "original"
    deleted_ids: str = "remembered"
    query_absent: str = "refused"
    query_wording: str = "status"
    denial_codes: str = "distinct"
    between_appends: str = "nothing"
    title_count: str = "code_points"
    scope: str = "all"
    annotation_schema: str = "flat"
    rect: str = "object"
    mcp_approval: str = "on_call"

    def __post_init__(self) -> None:
        for name, values in SWITCH_VALUES.items():
            _require_one_of(name, getattr(self, name), values)


@dataclass(frozen=True, kw_only=True)
class Faults:
    """What befalls one process. Counts start at 1 in each process, and 0 means never."""

    approval: str = "auto"
    approval_timeout: float = 120.0
    approval_delay: float = 0.0
    delay: float = 0.0
    refuse_all: bool = False
    refuse_marker: str = ""
    invalid_marker: str = ""
    crash_marker: str = ""
    crash_before_write: int = 0
    crash_after_write: int = 0
    hang_at: int = 0
    torn_line: int = 0
    garbled_line: int = 0
    junk: bool = False
    once: bool = False

    def __post_init__(self) -> None:
        _require_one_of("approval", self.approval, APPROVALS)


def parse_settings(pairs: Iterable[str]) -> tuple[Switches, Faults]:
    """Read `name=value` pairs. The last value given for a name wins."""
    defaults = {field.name: field.default for field in fields(Switches) + fields(Faults)}
    switches: dict[str, Any] = {}
    faults: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        name = name.replace("-", "_")
        if not equals or name not in defaults:
            raise ValueError(f"{pair!r} is not NAME=VALUE for any of: {', '.join(defaults)}")
        target = switches if name in SWITCH_VALUES else faults
        target[name] = _convert(name, text, type(defaults[name]))
    return Switches(**switches), Faults(**faults)


def _convert(name: str, text: str, kind: type) -> Any:
    if kind is str:
        return text
    if kind is bool:
        _require_one_of(name, text.lower(), ("true", "false", "1", "0"))
        return text.lower() in ("true", "1")
    try:
        number = kind(text)
    except ValueError:
        number = -1
    if not 0 <= number < math.inf:
        wanted = "a whole number" if kind is int else "a number of seconds"
        raise ValueError(f"{name} must be {wanted}, 0 or more, not {text!r}")
    return number


def _require_one_of(name: str, value: object, values: tuple[Any, ...]) -> None:
    if value not in values:
        raise ValueError(f"{name} must be one of {', '.join(map(str, values))}, not {value!r}")
