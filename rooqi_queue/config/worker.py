"""`[worker]` and `[notify]`."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from rooqi_queue.core.durations import parse_duration
from rooqi_queue.core.errors import InputError

if TYPE_CHECKING:
    from rooqi_queue.core.policy import Policy


class WorkerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """When `work` may open a window. A duration is a number of seconds, or text such as "2h"."""

    linger: float | str = 30.0
    hours: str | tuple[str, ...] = ()
    timezone: str | None = None
    daily_budget: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    backoff: float | str = "10m"
    max_backoff: float | str = "2h"
    quiet: float | str = "4h"

    def __post_init__(self) -> None:
        self._seconds("linger")
        for name in ("backoff", "max_backoff", "quiet"):
            if self._seconds(name) == 0:
                raise InputError(f"{name} must be longer than 0, or windows would never pause")
        if self.hours or self.timezone:
            self.policy()

    def _seconds(self, name: str) -> float:
        try:
            return parse_duration(getattr(self, name))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def policy(self) -> "Policy":
        from rooqi_queue.core.policy import Policy
        from rooqi_queue.core.schedule import parse_hours

        durations = map(self._seconds, ("linger", "backoff", "max_backoff", "quiet"))
        return Policy(parse_hours(self.hours, self.timezone), self.daily_budget, *durations)


class NotifySettings(Struct, frozen=True, forbid_unknown_fields=True):
    desktop: bool = True
    webhook: str | None = None

    def __post_init__(self) -> None:
        if self.webhook is not None and not self.webhook.startswith(("http://", "https://")):
            raise InputError("webhook must start with http:// or https://")
