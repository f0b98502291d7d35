"""`mcp`, `serve` and `relay`. Each imports its server only when it runs."""

import sys

from click import command, option

from rooqi_queue.cli.options import PORT, flag, several
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import say
from rooqi_queue.cli.work import start_logging
from rooqi_queue.core.errors import InputError

listening_options = several(
    option("--host", help="The address to listen on. Default: 127.0.0.1."),
    option("--port", type=PORT, help="0 picks a free port."),
    flag("--show-token", help="Print the token, and exit."),
)


@command()
def mcp_command() -> None:
    """Serve an AI agent, by MCP on stdio.

    What it writes is held for your review.
    """
    from rooqi_queue.agents import create_server

    create_server(session().queue).run()


@command()
@listening_options
@flag("--link", help="Print a new sign-in link, and exit.")
def serve_command(host: str | None, port: int | None, show_token: bool, link: bool) -> None:
    """Run the HTTP API, the dashboard and the worker.

    It prints a link that signs a browser in. The default port is 8765; give --link the server's
    --port, if it had one.
    """
    from rooqi_queue.web import listening, server, signing_in, tokens

    config = session().config
    if show_token:
        say(tokens.server_token(config, config.journal_path))
    if link:
        if not (port := config.server.port if port is None else port):
            raise InputError("A link needs the port that the server took. Give it with --port.")
        address = listening.address_of(host or config.server.host, port)
        say(signing_in.sign_in_link(address, tokens.server_token(config, config.journal_path)))
    if show_token or link:
        return

    def on_ready(address: str, sign_in: str) -> None:
        say(f"Serving on {address}")
        say(f"Sign in to the dashboard within {signing_in.LINK_SECONDS // 60} minutes: {sign_in}")
        say("`rooqi-queue serve --link` prints a new link, and `--show-token` the API's token.")
        sys.stdout.flush()

    start_logging()
    server.serve(session().queue, host, port, on_ready)


@command()
@listening_options
def relay_command(host: str | None, port: int | None, show_token: bool) -> None:
    """Run `rooqi` on this Mac for a queue that is elsewhere.

    The default port is 8766.
    """
    from rooqi_queue.web import relay, tokens

    def on_ready(address: str) -> None:
        say(f"Relaying on {address}")
        say("`rooqi-queue relay --show-token` prints the token for the other side's bridge.token.")
        sys.stdout.flush()

    if show_token:
        say(tokens.relay_token(session().config))
    else:
        relay.relay(session().config, host, port, on_ready)
