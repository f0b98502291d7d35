"""`[[source]]`."""

from msgspec import Struct


class SourceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    name: str | None = None
    path: str | None = None
    url: str | None = None
