"""`[worker]` and `[notify]`."""

from msgspec import Struct


class WorkerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    linger: float = 30.0


class NotifySettings(Struct, frozen=True, forbid_unknown_fields=True):
    desktop: bool = True
    webhook: str | None = None
