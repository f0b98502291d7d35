"""`work`, and the launchd agent that keeps it running."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Final

from click import command, group, option
from click.exceptions import Exit

from rooqi_queue.cli.options import PATH, json_option
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import exit_unless, harmless, report, say, stop_on_signal
from rooqi_queue.core.errors import QueueError
from rooqi_queue.setup import launchd

log = logging.getLogger("rooqi_queue")

LOG_BYTES: Final = 1024 * 1024
OLD_LOGS: Final = 3


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return harmless(super().format(record))


class _FileFormatter(_Formatter):
    """`forget` cannot reach a log, so a line that names a person's file is kept in other words."""

    def format(self, record: logging.LogRecord) -> str:
        if words := getattr(record, "without_names", None):
            record = logging.makeLogRecord(vars(record) | {"msg": words, "args": ()})
        return super().format(record)


def start_logging(file: Path | None = None) -> None:
    """Send the worker's log to standard error, or to a file that is rotated."""
    handler: logging.Handler = logging.StreamHandler()
    if file:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handler = RotatingFileHandler(
            file, "a", LOG_BYTES, OLD_LOGS, encoding="utf-8", errors="backslashreplace"
        )
    formatter = _FileFormatter if file else _Formatter
    handler.setFormatter(formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)


@command()
@option(
    "--log", "file", type=PATH, metavar="FILE", help="Log there, rotating, not to the terminal."
)
def work_command(file: Path | None) -> None:
    """Scan the sources on schedule, and send what waits.

    It opens windows as [worker] in the config allows, and runs until Ctrl-C or SIGTERM. One `work`
    runs on a journal at a time.
    """
    start_logging(file)
    with stop_on_signal() as stop:
        try:
            log.info("Starting work on %s.", session().queue.journal.path)
            session().queue.work(stop)
        except QueueError as error:
            if file is None or sys.stderr.isatty():
                raise
            # launchd starts it again each minute, and never rotates what is printed.
            log.error("%s", error)
            raise Exit(1) from None
    log.info("Stopped.")


@group(no_args_is_help=False)
def agent_command() -> None:
    """Keep `work` running on a Mac, with launchd."""


@agent_command.command()
def install_command() -> None:
    """Start `work` now, at each login, and again if it ends.

    It writes ~/Library/LaunchAgents/local.rooqi-queue.worker.plist. Run it again after changing any
    setting but a source.
    """
    say(f"Installed {launchd.install(launchd.worker_plist(session().config))}.")
    say(f"It logs to {launchd.log_path()}. Run this command again after changing the settings.")


@agent_command.command()
def uninstall_command() -> None:
    """Stop the agent and remove it.

    The journal and the logs are kept.
    """
    say("The agent is removed." if launchd.uninstall() else "No agent was installed.")


@agent_command.command()
@json_option
def status_command() -> None:
    """Say whether the agent is running. Exits 1 if it is not."""
    agent = launchd.status()
    if agent.pid:
        report(agent, f"The agent is running, as process {agent.pid}. It logs to {agent.log}.")
    elif agent.loaded:
        code = "" if agent.last_exit_code is None else f" It exited with {agent.last_exit_code}."
        report(agent, f"The agent is loaded, but not running.{code} See {agent.log}.")
    else:
        state = "installed, but not loaded" if agent.installed else "not installed"
        report(agent, f"The agent is {state}. Run `rooqi-queue agent install`.")
    exit_unless(bool(agent.pid))
