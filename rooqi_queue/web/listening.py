"""Running an app on uvicorn until a signal, or until told to stop."""

import os
import socket
from collections.abc import Callable
from threading import Event
from types import FrameType
from typing import Final

import uvicorn
from starlette.types import ASGIApp

from rooqi_queue.core.errors import InputError, QueueError

_GRACE_SECONDS: Final = 5


def address_of(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError) as error:
        raise InputError(f"{host!r:.80} is not an address to listen on ({error}).") from None
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise QueueError(
            f"Cannot listen on port {port} of {host}: {os.strerror(error.errno or 0)}. "
            "Nothing was started. Choose another with --port; 0 picks a free one."
        ) from None
    # asyncio sets this only on sockets of its own. Without it each reply waits for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stop: Event, on_ready: Callable[[], object]) -> None:
        super().__init__(config)
        self._stop, self._on_ready = stop, on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own would raise the signal again, before the batch in hand is journaled.
        self._stop.set()


def run(app: ASGIApp, listener: socket.socket, stop: Event, on_ready: Callable[[], object]) -> None:
    """Ctrl-C and SIGTERM set `stop`, if this is the main thread."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # URLs hold sign-in codes, keys and search terms
        server_header=False,
        timeout_keep_alive=30,  # longer than clients wait, so none reuses one as it closes
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    _Server(config, stop, on_ready).run([listener])
