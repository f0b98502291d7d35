"""`rooqi-sim`: a thin shell over the engine."""

import argparse
import gc
import os
import shlex
import signal
import sqlite3
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .connection import EXIT_INVALID, Crash, Hang
from .engine import Simulator
from .library import Library
from .settings import APPROVALS, parse_settings
from .terminal import Terminal, suffer
from .validation import MAX_BATCH_BYTES

_BRIDGE_COMMANDS = ("status", "list", "read", "run", "pdf", "mcp")
_COMMANDS = """\
as rooqi:        status | list | read ID | run < FILE | pdf < FILE | mcp
look:            notes | show ID | pdfs | annotations | writes | windows | calls | log | export DIR
act as the user: add-note TITLE | add-pdf TITLE | type ID TEXT | rewrite ID TEXT | rename ID TITLE
                 | delete ID | pick ID | unpick ID | forget-ids
settings:        switches

Each option may come from the environment, such as ROOQI_SIM_LIBRARY or ROOQI_SIM_SET."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_INVALID, f"rooqi-sim: {message}. Nothing ran. See `rooqi-sim --help`.\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    if not options.command:
        parser.error("a command is needed")
    try:
        switches, faults = parse_settings(_settings(options))
    except ValueError as error:
        parser.error(str(error))
    directory = Path(options.library or _default_library()).expanduser()
    try:
        with Library(directory) as library:
            if options.command[0] not in _BRIDGE_COMMANDS:
                from .commands import run_command

                return run_command(Parser(prog="rooqi-sim"), options.command, library)
            takes_input = options.command in (["run"], ["pdf"])
            stdin = sys.stdin.buffer.read(MAX_BATCH_BYTES + 1) if takes_input else b""
            simulator = Simulator(library, switches, options.seed)
            connection = simulator.connect(Terminal(), faults, options.command, stdin)
            if options.command == ["mcp"]:
                gc.disable()  # the SDK makes hundreds of classes, and no garbage
                from .mcp_server import serve

                gc.freeze()
                gc.enable()
                return serve(connection)
            return connection.run()
    except (Crash, Hang) as fault:
        suffer(fault)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except sqlite3.Error as error:
        print(f"rooqi-sim: cannot use the library in {directory}: {error}", file=sys.stderr)
    except OSError as error:
        print(f"rooqi-sim: {error}", file=sys.stderr)
    return 1


def _parser() -> Parser:
    parser = Parser(
        prog="rooqi-sim",
        description="A simulator of RooQi's rooqi command. Options come before the command.",
        epilog=_COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--library", metavar="DIR", default=_environment("library"))
    parser.add_argument("--approval", metavar="|".join(APPROVALS))
    parser.add_argument("--approval-timeout", metavar="SECONDS", help="120 by default")
    parser.add_argument(
        "--set", metavar="NAME=VALUE", action="append", default=[], help="a switch or a fault"
    )
    parser.add_argument("--seed", type=int, default=_environment("seed") or 0)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    return parser


def _environment(option: str) -> str:
    return os.environ.get(f"ROOQI_SIM_{option.upper()}", "")


def _settings(options: argparse.Namespace) -> list[str]:
    """The environment's pairs come first, so that the command line overrides them."""
    named = ("approval", "approval_timeout")
    return [
        *shlex.split(_environment("set")),
        *(f"{name}={value}" for name in named if (value := _environment(name))),
        *options.set,
        *(f"{name}={value}" for name in named if (value := getattr(options, name))),
    ]


def _default_library() -> Path:
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return Path(os.environ.get("XDG_DATA_HOME") or usual, "rooqi-sim")
