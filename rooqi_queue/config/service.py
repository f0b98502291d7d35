"""`[server]` and `[relay]`."""

from msgspec import Struct


class ServerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    token: str | None = None


class RelaySettings(Struct, frozen=True, forbid_unknown_fields=True):
    token: str | None = None
