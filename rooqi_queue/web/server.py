"""`serve`: the API, the dashboard, the schedules and the worker, in one process."""

from collections.abc import Callable
from importlib.metadata import version
from threading import Event

from fastapi import Depends, FastAPI

from rooqi_queue.queue import Queue
from rooqi_queue.web import dashboard, history, intake, jobs, listening, monitoring, signing_in
from rooqi_queue.web.guards import Guard, new_app, require_token
from rooqi_queue.web.routing import add_schemas
from rooqi_queue.web.service import Service
from rooqi_queue.web.tokens import server_token
from rooqi_queue.wire import MAX_BODY_BYTES


def create_app(service: Service, token: str) -> FastAPI:
    app = new_app(token, MAX_BODY_BYTES, title="rooqi-queue", version=version("rooqi-queue"))
    app.state.service = service
    for module in (intake, jobs, history, monitoring):
        app.include_router(module.api.router, dependencies=[Depends(require_token)])
    app.include_router(monitoring.public.router)
    dashboard.add_to(app)
    add_schemas(app)
    return app


def serve(
    queue: Queue,
    host: str | None = None,
    port: int | None = None,
    on_ready: Callable[[str, str], object] = lambda address, link: None,
    stop: Event | None = None,
) -> None:
    """Serve until Ctrl-C, SIGTERM or `stop`. `host` and `port` override `[server]`.

    `on_ready` gets the address and a sign-in link. No request is answered until it returns.
    """
    settings, stop = queue.config.server, stop or Event()
    host, token = host or settings.host, server_token(queue.config, queue.journal.path)
    service = Service(queue, stop)
    app = Guard(create_app(service, token), [host, *settings.allowed_hosts], "server")
    with (
        listening.listen(host, settings.port if port is None else port) as listener,
        service.working(),
    ):
        address = listening.address_of(host, listener.getsockname()[1])
        link = signing_in.sign_in_link(address, token)
        listening.run(app, listener, stop, lambda: on_ready(address, link))
