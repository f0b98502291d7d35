"""Durations and times as people type them."""

import re
from datetime import datetime

from rooqi_queue.core.errors import InputError

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_PART = re.compile(r"(\d{1,12}(?:\.\d+)?) *([smhdw]) *")
_LONGEST = 100 * 365 * 86400


def parse_duration(value: str | float) -> float:
    """Seconds, from a number of them or from text such as "90s", "15m", "1h30m", "2d" or "1w"."""
    text = str(value).strip().lower()
    if text[-1:].isdigit() and not _PART.match(text):
        text += "s"
    if not text or _PART.sub("", text):
        raise InputError(f"{value!r} is not a duration. Write it like 90s, 15m, 2h or 1d.")
    seconds = sum(float(count) * _UNIT_SECONDS[unit] for count, unit in _PART.findall(text))
    if seconds > _LONGEST:
        raise InputError(f"{value!r} is longer than the limit of 100 years.")
    return seconds


def parse_time(text: str, now: float, *, future: bool = False) -> float:
    """Unix time, from an ISO date or time (local unless it has an offset) or a duration.

    A duration means that long ago or, with `future`, that long from now. It needs its unit,
    because "2026" is more likely a year than 34 minutes.
    """
    text = text.strip()
    try:
        if text[-1:].lower() in _UNIT_SECONDS:
            return now + parse_duration(text) * (1 if future else -1)
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise InputError(
            f"{text!r} is not a time. Write it like 2026-03-01, 2026-03-01T09:30, 2h or 7d."
        ) from None
