"""Choosing jobs, in the same words for `jobs`, `log`, `search`, `export` and `replay`."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any, Final, Self

from msgspec import Struct
from msgspec.structs import replace

from rooqi_queue.core.durations import parse_time
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.states import JOB_STATES

MAX_PAGE: Final = 10_000
_DAYS_AGO: Final = {"today": 0, "yesterday": 1}
_FAR_FUTURE: Final = 2**37


class Filter(Struct, frozen=True, kw_only=True):
    """Every field that is set must hold. A datetime with no zone is local time."""

    since: datetime | None = None
    until: datetime | None = None  # exclusive
    document: str | None = None  # its UUID or title, or the key of one of its jobs
    source: str | None = None
    state: str | None = None  # the job's state now
    provider: str | None = None
    model: str | None = None
    prompt_version: str | None = None

    def __post_init__(self) -> None:
        if self.state is not None and self.state not in JOB_STATES:
            raise InputError(
                f"{self.state!r:.40} is not a state. Use one of: {', '.join(JOB_STATES)}."
            )
        if self.since and self.until and self.since.timestamp() >= self.until.timestamp():
            raise InputError("`since` must be earlier than `until`.")

    @classmethod
    def parse(cls, now: float, **typed: str | None) -> Self:
        """From fields as people type them. An empty one is not set."""
        fields: dict[str, Any] = {
            name: value.encode(errors="replace").decode() for name, value in typed.items() if value
        }
        if "since" in fields:
            fields["since"] = parse_moment(fields["since"], now)
        if "until" in fields:
            fields["until"] = parse_moment(fields["until"], now, end_of_day=True)
        if "state" in fields:
            fields["state"] = fields["state"].lower()
        return cls(**fields)

    def narrowed(self, state: str | None, source: str | None) -> Self:
        source = self.source if source is None else source
        return replace(self, state=state or self.state, source=source)

    @property
    def is_empty(self) -> bool:
        return self == Filter()


EVERYTHING: Final = Filter()


def check_count(limit: int | None) -> None:
    """For a list that is not cut into pages."""
    if limit is not None and not 0 <= limit < 2**62:
        raise InputError("`limit` must be a number from 0 up, or None for all.")


def check_page(limit: int, before: int | None = None) -> None:
    if not 0 < limit <= MAX_PAGE:
        raise InputError(f"A page's limit must be between 1 and {MAX_PAGE:,}.")
    if before is not None and not 0 < before < 2**62:
        raise InputError("`before` must be a job's number.")


def parse_moment(text: str, now: float, *, end_of_day: bool = False) -> datetime:
    """With `end_of_day`, a bare date includes that day, as in "until Tuesday"."""
    if (days_ago := _DAYS_AGO.get(text.strip().lower())) is not None:
        text = (date.fromtimestamp(now) - timedelta(days=days_ago)).isoformat()
    with suppress(ValueError, OverflowError):
        text = (date.fromisoformat(text.strip()) + timedelta(days=end_of_day)).isoformat()
    return datetime.fromtimestamp(min(max(parse_time(text, now), 0), _FAR_FUTURE), UTC)
