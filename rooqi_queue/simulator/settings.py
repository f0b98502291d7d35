"""Switches choose among bridges that all keep the contract. Faults make one misbehave."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

APPROVALS = ("auto", "deny", "timeout", "ask", "closed")


def _choice(meaning: str, *values: object) -> Any:
    """The first value is the default. `rooqi-sim switches` prints the meaning."""
    return field(default=values[0], metadata={"meaning": meaning, "values": values})


def _setting(meaning: str, default: object) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Switches:
    echo: str = _choice(
        "How a reply carries its requestID. The last leaves it out of refusals.",
        *("upper", "lower", "none", "ready_only"),
    )
    own_envelopes: str = _choice(
        "Lines before the replies: a ready one after approval, a non-ready one before it, or both"
        " and a ready greeting.",
        *("none", "ready", "pending", "both"),
    )
    own_ids: bool = _choice("Whether those lines, and denials, have IDs of their own.", False, True)
    codes: str = _choice(
        "Error codes: two vocabularies, one code for all, or words that mean something else.",
        *("camel", "snake", "single", "misleading"),
    )
    landed: str = _choice(
        "The first reply to a write that landed. Sometimes is one in four.",
        *("ready", "sometimes_refused", "refused"),
    )
    version_path: str = _choice(
        "Where a note's version is in an envelope. The last cannot be recognised by name.",
        *("receipt.version", "result.document.revision", "data.note.meta.documentVersion"),
        *("revision", "version", "result.mark"),
    )
    version_in_writes: bool = _choice("Whether a write's reply has the version.", True, False)
    version_in_list: bool = _choice("Whether each entry of `list` has it.", False, True)
    version_in_refusals: bool = _choice("Whether a refusal has the current one.", False, True)
    versions: str = _choice(
        "What a version is. Skipping runs 1, 2, 3, 6, 7; library is one counter for all notes.",
        *("opaque", "counter0", "counter1", "skipping", "library", "hash", "object"),
    )
    text_path: str = _choice(
        "Where `read` puts the text.", "result.text", "data.note.content", "body"
    )
    other_content: str = _choice(
        "The reply to a known operationID with any field changed. It never writes twice.",
        *("refused_once_applied", "accepted", "refused_once_tried"),
    )
    repeat: str = _choice(
        "The reply to a repeated write: ready with the version it left, ready with the current"
        " one, or non-ready.",
        *("original", "current", "refused"),
    )
    deleted_ids: str = _choice("The operation IDs of a deleted note.", "remembered", "forgotten")
    ids_remembered: int = _setting("Only the latest N operation IDs are known. 0 is all.", 0)
    query_absent: str = _choice("queryPDFOperation on an absent write.", "refused", "ready")
    query_wording: str = _choice(
        "How a query says applied or absent: applied or notFound; applied or not applied;"
        " committed or unknown; true or false; an object or null.",
        *("status", "negated", "state", "boolean", "record"),
    )
    denial_codes: str = _choice("Whether a time-out has a code of its own.", "distinct", "same")
    between_appends: str = _choice(
        "What is added before an append to a note that has text.", "nothing", "newline"
    )
    title_count: str = _choice(
        "The unit of a title's 200 characters. Graphemes are approximated.",
        *("code_points", "graphemes", "utf16"),
    )
    scope: str = _choice(
        "The notes a connection may touch: all but the unpicked; those picked or created through"
        " the bridge; only those picked; any to write, but only those picked to list and read.",
        *("all", "picked", "picked_by_hand", "picked_to_read"),
    )
    annotation_schema: str = _choice(
        "An annotation's fields. Open takes any beside the two IDs.",
        *("flat", "quads", "nested", "open"),
    )
    rect: str = _choice("A rect is {x, y, width, height}, or four numbers.", "object", "array")
    unreadable: str = _choice(
        "The reply to `read` of a deleted or unpicked note. The last is just what a denial prints.",
        *("own_code", "like_denial"),
    )

    mcp_approval: str = _choice(
        "Whether the window opens at the first call, or already for tools/list.",
        *("on_call", "on_list"),
    )
    mcp_names: str = _choice(
        "The tools are called like rooqi_create_note, createNote, notes.create, rooqi_new_note or"
        " rooqi_tool_1. rooqi_annotate_pdf keeps its name.",
        *("snake", "camel", "dotted", "synonyms", "numbered"),
    )
    mcp_page_size: int = _setting("Tools in each page of tools/list. 0 is all.", 0)
    mcp_tools: str = _choice(
        "The tools offered: all; all but list and read; only PDF tools; only rooqi_annotate_pdf.",
        *("all", "no_reads", "no_notes", "annotate_only"),
    )
    mcp_fields: str = _choice(
        "A tool's fields are flat; under `mutation` or `pdfQuery`, as in a batch; all under"
        " `input`; or flat, with no operationID for notes. rooqi_annotate_pdf stays flat.",
        *("flat", "nested", "input", "no_operation_id"),
    )
    mcp_look_alikes: str = _choice(
        "Tools with the fields of create, append and read that really rename, replace and delete."
        " The ambiguous ones have create, append or read in their names too.",
        *("none", "named", "ambiguous"),
    )
    mcp_results: str = _choice(
        "The envelope is in structuredContent and in a text block, in only one, or in neither.",
        *("both", "structured", "text", "prose"),
    )
    mcp_is_error: bool = _choice("Whether a refusal sets isError.", True, False)
    mcp_access: str = _choice(
        'With tool, every call is refused until rooqi_request_access {"scope": "write"} has'
        " opened the window.",
        *("none", "tool"),
    )
    mcp_grant: str = _choice(
        "An approval covers the connection; mcp_grant_limit calls or seconds, after which calls"
        " are refused; or one call, so that each opens a window and takes approval_delay.",
        *("connection", "calls", "seconds", "each_call"),
    )
    mcp_grant_limit: float = _setting("The number of those calls or seconds.", 20.0)
    mcp_ids: str = _choice(
        "Operation IDs are shared with `run` and `pdf`; kept apart; known only to their connection;"
        " never known again; or shared one way only.",
        *("shared", "separate", "connection", "forgotten", "from_run", "to_run"),
    )
    mcp_schemas: str = _choice(
        "After an update, create and append have one more field: optional, or required.",
        *("original", "changed", "incompatible"),
    )
    mcp_protocol: str = _choice(
        "The protocol revision. The two oldest have no structuredContent.",
        *("latest", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"),
    )

    def __post_init__(self) -> None:
        for name, values in _VALUES.items():
            _require_one_of(name, getattr(self, name), values)


_VALUES: dict[str, tuple[Any, ...]] = {
    switch.name: values for switch in fields(Switches) if (values := switch.metadata.get("values"))
}
SWITCH_VALUES = {name: values for name, values in _VALUES.items() if not name.startswith("mcp_")}
MCP_SWITCH_VALUES = {name: values for name, values in _VALUES.items() if name.startswith("mcp_")}


@dataclass(frozen=True, kw_only=True)
class Faults:
    """What befalls one process. Counts start at 1 in each process, and 0 means never."""

    approval: str = _choice("What the person does. Closed: the app is not running.", *APPROVALS)
    approval_timeout: float = _setting("Seconds that a window waits for an answer.", 120.0)
    approval_delay: float = _setting("Seconds before the person sees each window.", 0.0)
    delay: float = _setting("Seconds before each request.", 0.0)
    refuse_all: bool = _choice("Every request is refused.", False, True)
    refuse_marker: str = _setting("A request that contains this text is refused.", "")
    invalid_marker: str = _setting(
        "A batch that contains this text exits 64. A tool call gets an error with no envelope.", ""
    )
    crash_marker: str = _setting("A SIGKILL on reaching a request that contains this text.", "")
    crash_before_write: int = _setting("A SIGKILL before the Nth write that would land.", 0)
    crash_after_write: int = _setting("A SIGKILL after the Nth write, before its reply.", 0)
    hang_at: int = _setting("The process hangs before request N.", 0)
    torn_line: int = _setting("A SIGKILL halfway through reply N. In `mcp`, just before it.", 0)
    garbled_line: int = _setting("Only half of the Nth envelope arrives; the process goes on.", 0)
    junk: bool = _choice("A line or text block of junk comes before each envelope.", False, True)
    once: bool = _choice("A fault that takes N strikes once in a library's life.", False, True)

    def __post_init__(self) -> None:
        _require_one_of("approval", self.approval, APPROVALS)


def parse_settings(pairs: Iterable[str]) -> tuple[Switches, Faults]:
    """Read `name=value` pairs. The last value given for a name wins."""
    defaults = vars(Switches()) | vars(Faults())
    switches: dict[str, Any] = {}
    faults: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        name = name.replace("-", "_")
        if not equals or name not in defaults:
            raise ValueError(f"{pair!r} is not NAME=VALUE for any of: {', '.join(defaults)}")
        target = switches if hasattr(Switches, name) else faults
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
        wanted = "a whole number" if kind is int else "a number, such as of seconds"
        raise ValueError(f"{name} must be {wanted}, 0 or more, not {text!r}")
    return number


def _require_one_of(name: str, value: object, values: tuple[Any, ...]) -> None:
    if value not in values:
        raise ValueError(f"{name} must be one of {', '.join(map(str, values))}, not {value!r}")
