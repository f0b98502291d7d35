"""The options and types that several commands take."""

import time
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any, Final

import click
from click import option

from rooqi_queue.results.filters import Filter

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

# The shell completes these as file names. Whoever opens the file says what is wrong with it.
PATH: Final = click.Path(path_type=Path, readable=False)
PATH_OR_NAME: Final = click.Path(readable=False)
PORT: Final = click.IntRange(0, 65_535)

_FILTERS: Final = {
    "since": ("TIME", "From this time on: today, yesterday, 2026-03-01T09:30, or 7d ago."),
    "until": ("TIME", "Before this time. A bare date includes that day."),
    "document": ("ID", "Only this document's, by its UUID, key or title."),
    "source": ("NAME", "Only this source's."),
    "state": ("STATE", "Only jobs now held, pending, uncertain, blocked, done or cancelled."),
    "provider": ("NAME", "Only jobs with this provider."),
    "model": ("NAME", "Only jobs with this model."),
    "prompt_version": ("NAME", "Only jobs with this promptVersion."),
}

flag = partial(option, is_flag=True)
yes_flag = partial(flag, "--yes", "-y")


def several(*decorators: Decorator) -> Decorator:
    """These options as one, in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _remember_json(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if not context.resilient_parsing:  # completion has no session
        context.obj.wants_json = is_given


json_flag = partial(flag, "--json", expose_value=False, callback=_remember_json)
json_option = json_flag(help="Print JSON.")
pattern_options = several(
    option("--include", multiple=True, metavar="PATTERN", help="Only these files. Repeatable."),
    option("--exclude", multiple=True, metavar="PATTERN", help="As in .gitignore. Repeatable."),
)


def provenance_options(declare: Callable[..., Decorator] = option) -> Decorator:
    names = ("--provider", "--model", "--prompt-version")
    return several(*(declare(name, help="Recorded by RooQi with the write.") for name in names))


def _not_empty(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value == "":  # an unset shell variable must not choose everything
        raise click.BadParameter("it is empty.")
    return value


def filter_options(command: Command) -> Command:
    """The options that choose jobs. The command gets them as its parameter `where: Filter`."""

    @wraps(command)
    def with_filter(**arguments: Any) -> None:
        typed = {name: arguments.pop(name) for name in _FILTERS}
        command(where=Filter.parse(time.time(), **typed), **arguments)

    options = (
        option(f"--{name.replace('_', '-')}", metavar=metavar, callback=_not_empty, help=words)
        for name, (metavar, words) in _FILTERS.items()
    )
    return several(*options)(with_filter)
