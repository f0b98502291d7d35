"""Printing that keeps text as text, asking, showing progress, and stopping."""

import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from threading import Event

import click

from rooqi_queue.cli.session import session
from rooqi_queue.core.protocol import to_json

Lines = Iterator[str]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """The text with terminal control characters spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(*lines: str) -> None:
    for line in lines:
        print(harmless(line))


def warn(*lines: str) -> None:
    with suppress(OSError):  # which may be the very thing to warn of
        sys.stdout.flush()
    for line in lines:
        print(harmless(line), file=sys.stderr, flush=True)


def prompt_person(*lines: str) -> None:
    """What is of use only to someone who is watching, and not in a script's log."""
    if sys.stderr.isatty():
        warn(*lines)


def report(result: object, words: str | Iterable[str]) -> None:
    """Print the result if --json was given, and else the words."""
    if session().wants_json:
        print(to_json(result))
    else:
        for line in [words] if isinstance(words, str) else words:
            say(line)


def print_text(text: str) -> None:
    """A note's text: exact into a pipe or file, and harmless on a terminal."""
    if sys.stdout.isatty():
        say(text.removesuffix("\n"))
    else:
        sys.stdout.write(text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Lines:
    """Plain aligned columns, never cut short, so that IDs can be copied and grepped."""
    from rich.cells import cell_len, set_cell_size

    lines = [[harmless(one_line(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(map(set_cell_size, line, widths)).rstrip()


def one_line(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    return "" if value is None else " ".join(str(value).split())


def joined(*pieces: object, between: str = " ") -> str:
    """Those of the pieces that are not empty, on one line."""
    return between.join(filter(None, map(one_line, pieces)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def answer_to(question: str) -> str:
    """With no one to answer, the command stops."""
    sys.stdout.flush()
    print(harmless(question), end=" ", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        warn("\nNo answer came. In a script, add --yes.")
        raise click.Abort
    return line.strip()


def agrees(question: str, *, default: bool = False) -> bool:
    """Ask until the answer is clear."""
    while True:
        answer = answer_to(f"{question} [{'Y/n' if default else 'y/N'}]").lower()
        if answer in ("", "y", "yes", "n", "no"):
            return answer.startswith("y") if answer else default


def confirm(question: str, otherwise: str) -> None:
    """End the command with those words unless the answer is yes."""
    try:
        is_agreed = agrees(question)
    except click.Abort:
        is_agreed = False
    exit_unless(is_agreed, otherwise)


def exit_unless(is_ok: bool, *last_words: str) -> None:
    if not is_ok:
        warn(*last_words)
        raise click.exceptions.Exit(1)


@contextmanager
def progress(words: str = "Notes read") -> Iterator[Callable[[int], None]]:
    """A callback that shows the count so far at a terminal. Its line is erased at the end."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), "{task.description}: {task.completed:,}", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task(words, total=None)
        yield lambda count: display.update(task, completed=count)


@contextmanager
def stop_on_signal() -> Iterator[Event]:
    """An event that Ctrl-C and SIGTERM set, so that the batch in hand is journaled first."""
    stop = Event()
    numbers = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
