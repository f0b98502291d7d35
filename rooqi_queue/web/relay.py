"""`relay`: the bridge's fixed commands, for a journal on another machine."""

from collections.abc import Callable
from threading import Event
from typing import Annotated, Final

import msgspec
from fastapi import Depends, FastAPI, Path, Response

from rooqi_queue.bridge.relay import Order
from rooqi_queue.config import Config
from rooqi_queue.core.errors import InputError
from rooqi_queue.web import listening
from rooqi_queue.web.guards import Guard, new_app, require_token
from rooqi_queue.web.relay_calls import Calls
from rooqi_queue.web.routing import Body, reply
from rooqi_queue.web.tokens import relay_folder, relay_token

MAX_ORDER_BYTES: Final = 512 * 1024  # a full batch, in base64
DOCKER_HOST_NAME: Final = "host.docker.internal"


def _call_id(call: Annotated[str, Path(pattern="^[0-9A-Za-z-]{1,64}$")]) -> str:
    return call.upper()  # it names a file, and a Mac's disk ignores case


CallId = Annotated[str, Depends(_call_id)]


def create_app(calls: Calls, token: str) -> FastAPI:
    app = new_app(token, MAX_ORDER_BYTES, openapi_url=None, dependencies=[Depends(require_token)])

    @app.get("/v1/bridge")
    def status() -> Response:
        return reply(calls.bridge.status())

    @app.put("/v1/calls/{call}")
    def start(call_id: CallId, body: Body) -> Response:
        try:
            order = msgspec.json.decode(body, type=Order)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"{error}. Nothing was run.") from None
        call = order.call(call_id)
        calls.start(call, order.deadline, order.connection and order.connection.upper())
        return outcome(call_id)

    @app.post("/v1/calls/{call}/outcome")
    def outcome(call_id: CallId, halt: bool = False) -> Response:
        transcript = calls.outcome(call_id, halt=halt)
        return reply(transcript) if transcript else Response(status_code=202)

    @app.delete("/v1/calls/{call}", status_code=204)
    def release(call_id: CallId) -> None:
        calls.release(call_id)

    @app.delete("/v1/connections/{call}", status_code=204)
    def disconnect(call_id: CallId) -> None:
        calls.disconnect(call_id)

    return app


def relay(
    config: Config,
    host: str | None = None,
    port: int | None = None,
    on_ready: Callable[[str], object] = lambda address: None,
    stop: Event | None = None,
) -> None:
    """Relay until Ctrl-C, SIGTERM or `stop`. `host` and `port` override `[relay]`."""
    settings, stop = config.relay, stop or Event()
    host = host or settings.host
    calls = Calls(config.bridge_command, relay_folder(config), config.bridge.deadline, stop)
    calls.bridge.resolved_command()  # a missing `rooqi` is better found now
    names = [host, DOCKER_HOST_NAME, *settings.allowed_hosts]
    app = Guard(create_app(calls, relay_token(config)), names, "relay")
    with (
        listening.listen(host, settings.port if port is None else port) as listener,
        calls.opened(),
    ):
        address = listening.address_of(host, listener.getsockname()[1])
        listening.run(app, listener, stop, lambda: on_ready(address))
