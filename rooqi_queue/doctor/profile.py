"""Saying what has been learned of the bridge, and whether `[bridge.profile]` fits it."""

from collections.abc import Iterator
from functools import partial
from typing import Final

from rooqi_queue.bridge.lanes import mcp
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.profile import Profile, search
from rooqi_queue.core.protocol import Envelope
from rooqi_queue.doctor.findings import Finding, Level, dotted, shape_of
from rooqi_queue.journal.writes import batches, probe
from rooqi_queue.queue import Queue

_FACTS: Final = {
    ("echoes_ids", True): "Replies bear their request's ID.",
    ("echoes_ids", False): "Refusals bear no ID, so a failed batch takes more approvals to settle.",
    ("counts_up", True): "Versions count up by one, so a long note needs fewer approvals.",
    ("counts_up", False): "Versions cannot be predicted, so a batch holds one write to each note.",
    ("list_has_versions", True): "`list` gives versions.",
    ("list_has_versions", False): "`list` gives no versions.",
    ("separator", ""): "RooQi puts nothing between two appends.",
    ("separator", "\n"): "RooQi puts a line break between two appends.",
    ("refuses_repeats", True): "RooQi refuses a repeated write.",
}
_found = partial(Finding, "profile")


def check_profile(queue: Queue) -> Iterator[Finding]:
    profile = batches.load_profile(queue.journal)
    profile.overrides = queue.config.bridge.profile
    if learned := _learned(profile):
        yield from (_found(name, Level.OK, fact) for name, fact in learned.items())
    else:
        advice = "Drains learn as they go; `rooqi-queue doctor --probe` learns now."
        yield _found("learned", Level.UNTESTED, "Nothing has been learned yet.", advice)
    replies = envelopes.parse_all(probe.last_read(queue.journal))
    reply = profile.reply_to_read(replies) if replies else None
    for field in ("version", "text"):
        yield from _check_field(field, profile, reply)
    if queue.journal.setting("annotation_schema"):
        yield _found("schema", Level.OK, "Annotations are checked against RooQi's schema.")
    else:
        remedy = "`rooqi-queue doctor --schema` fetches it."
        message = "RooQi's annotation schema is not known, so annotations go unchecked."
        yield _found("schema", Level.UNTESTED, message, remedy)
    yield _check_lane(queue)


def _check_lane(queue: Queue) -> Finding:
    settings, proof = queue.config.bridge.mcp, queue.journal.setting(mcp.PROOF)
    if mcp.offer(queue.journal, queue.config.bridge):
        return _found("mcp", Level.OK, "The MCP lane is on: one approval covers a whole drain.")
    if not settings.enabled or proof is False:
        cause = (
            "the probe could not prove it" if settings.enabled else "bridge.mcp.enabled is false"
        )
        return _found("mcp", Level.OK, f"The MCP lane is off, because {cause}.")
    cause = "[bridge.mcp] has changed since it was proved" if proof else "it has not been proved"
    remedy = "`rooqi-queue doctor --probe` tests it."
    return _found("mcp", Level.UNTESTED, f"The MCP lane is off, because {cause}.", remedy)


def _learned(profile: Profile) -> dict[str, str]:
    facts = {
        name: fact for (name, value), fact in _FACTS.items() if getattr(profile, name) == value
    }
    if places := [f"{dotted(path)} ({source})" for source, path in profile.version_paths.items()]:
        facts["version_paths"] = f"A note's version is at {', '.join(places)}."
    return facts


def _check_field(name: str, profile: Profile, reply: Envelope | None) -> Iterator[Finding]:
    """Look for the version or the text in the latest reply to `read`."""
    key, expression = f"bridge.profile.{name}", getattr(profile.overrides, name)
    if reply is None:
        if expression:
            yield _found(name, Level.UNTESTED, f"There is no reply to `read` to try {key} on.")
        return
    remedy = f"Set {key} to its path. The reply has: {', '.join(shape_of(reply))}."
    found = profile.text_in(reply) if name == "text" else profile.version_in(reply, "read")
    if found is None:
        yield _found(name, Level.FAILED, f"No {name} is found in the reply to `read`.", remedy)
    elif expression and search(expression, reply) is not None:
        yield _found(name, Level.OK, f"{key} fits the reply to `read`.")
    elif expression:
        yield _found(name, Level.WARNING, f"{key} finds nothing in the reply to `read`.", remedy)
