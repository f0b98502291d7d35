"""`rooqi-queue`: a thin shell over `Queue`. Exit codes follow `rooqi`: 0, 1 and 64."""

import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Final, NoReturn

import click

from rooqi_queue.cli.session import Session
from rooqi_queue.cli.terminal import warn
from rooqi_queue.core.errors import InputError, QueueError
from rooqi_queue.core.protocol import USAGE_EXIT

# Only the module of the command that was typed is loaded. `--help` and completion load them all,
# so none of them imports `Queue`, and with it SQLAlchemy, before its command runs.
_MODULES: Final = {
    "init": ("init",),
    "source": ("source",),
    "enqueue": ("add", "append", "attach", "submit"),
    "ingest": ("ingest",),
    "drain": ("drain", "list", "read"),
    "work": ("work", "agent"),
    "status": ("status", "jobs", "wait"),
    "review": ("review", "release"),
    "steer": ("retry", "cancel", "resolve", "recreate", "stop-syncing", "pause", "resume"),
    "pdf": ("pdf",),
    "history": ("show", "log", "search"),
    "export": ("export", "pull"),
    "audit": ("verify", "replay", "forget", "backup", "restore"),
    "serve": ("mcp", "serve", "relay"),
    "doctor": ("doctor",),
    "demo": ("demo",),
}
_MODULE_OF: Final = {name: module for module, names in _MODULES.items() for name in names}
_LONG_RUNNING: Final = ("work", "serve", "relay", "mcp", "demo", "log")
_USUAL_GC: Final = gc.get_threshold()
_INTERRUPTED_EXIT: Final = 130
_COMPLETION: Final = """\b
For completion, add this to ~/.zshrc after compinit, or the same for bash:
  eval "$(_ROOQI_QUEUE_COMPLETE=zsh_source rooqi-queue)"
"""


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a misspelt name Click suggests one of those that are loaded.
        for name in [cmd_name] if cmd_name in _MODULE_OF else _MODULE_OF:
            module = import_module(f"{__name__}.{_MODULE_OF[name]}")
            self.add_command(getattr(module, f"{name.replace('-', '_')}_command"))
        return self.commands.get(cmd_name)


@click.group(cls=_LazyGroup, context_settings={"show_default": True}, epilog=_COMPLETION)
@click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Settings; see config.example.toml.",
)
@click.version_option(
    package_name="rooqi-queue", message="%(prog)s %(version)s", help="Print the version."
)
@click.pass_context
def cli(context: click.Context, config: Path | None) -> None:
    """An idempotent job queue and replay journal in front of RooQi."""
    context.obj = session = Session(config)
    context.call_on_close(session.close)
    if context.invoked_subcommand in _LONG_RUNNING:
        gc.set_threshold(*_USUAL_GC)


def run(arguments: list[str]) -> int:
    try:
        code = cli.main(arguments or ["--help"], "rooqi-queue", standalone_mode=False)
        sys.stdout.flush()
    except click.Abort as stop:
        warn("Stopped.")
        return _INTERRUPTED_EXIT if isinstance(stop.__cause__, KeyboardInterrupt) else 1
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "rooqi-queue"
        warn(f"rooqi-queue: {error.format_message()}\nSee `{path} --help`.")
        return USAGE_EXIT
    except BrokenPipeError:  # as in `rooqi-queue log | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (QueueError, OSError) as error:
        warn(f"rooqi-queue: {error}")
        return USAGE_EXIT if isinstance(error, InputError) else 1
    return (code or 0) if arguments else USAGE_EXIT


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # launchd and cron set no locale
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Collecting during imports and at exit frees nothing, and is a third of a short command's time.
    gc.set_threshold(100_000)
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
