"""`[server]` and `[relay]`."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from rooqi_queue.core.errors import InputError

Port = Annotated[int, Meta(ge=0, le=65_535)]


def check_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError("token must be printable ASCII, not empty and without spaces")
    return token


class _Listener(Struct, frozen=True, forbid_unknown_fields=True):
    token: str | None = None  # generated on first use, if not set
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    allowed_hosts: tuple[str, ...] = ()  # names that callers use for it, beside localhost

    def __post_init__(self) -> None:
        if self.token is not None:
            check_token(self.token)
        for name in self.allowed_hosts:
            if not re.fullmatch(r"[\w.-]+|[0-9A-Fa-f]*(:[0-9A-Fa-f.]*){2,}", name):
                raise InputError(
                    f"allowed_hosts takes names with no scheme, port or wildcard, not {name!r:.60}"
                )


class ServerSettings(_Listener, frozen=True):
    port: Port = 8765


class RelaySettings(_Listener, frozen=True):
    port: Port = 8766
