"""`export` and `pull`: saving the history or the notes as files."""

import signal
from pathlib import Path
from typing import Final

from click import Abort, Choice, argument, command, option

from rooqi_queue.cli.options import PATH, filter_options, json_option, yes_flag
from rooqi_queue.cli.render import print_bytes
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import (
    Lines,
    agrees,
    counted,
    exit_unless,
    report,
    say,
    stop_on_signal,
    warn,
)
from rooqi_queue.core.errors import InputError
from rooqi_queue.results.audit import PullCost, SavedNotes
from rooqi_queue.results.filters import Filter

_NAMES_SHOWN: Final = 10


def _names(names: list[str]) -> str:
    more = f", and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(f"“{name}”" for name in names[:_NAMES_SHOWN]) + more


def _saved_in_words(saved: SavedNotes) -> Lines:
    yield f"Saved {counted(saved.saved, 'note')} in {saved.folder}; {saved.unchanged:,} unchanged."
    if saved.edited:
        yield f"You changed these files, so the newer text is beside them: {_names(saved.edited)}."
    if saved.unreadable:
        yield f"RooQi would not show these, so they were not saved: {_names(saved.unreadable)}."
    if saved.approvals:
        yield f"That took {counted(saved.approvals, 'approval')}."


@command()
@argument("folder", type=PATH, required=False, metavar="[DIR]", help="For --format markdown.")
@option(
    "--format",
    type=Choice(["jsonl", "csv", "markdown"], case_sensitive=False),
    help="Default: csv for a .csv file, else jsonl.",
)
@option("--output", "-o", type=PATH, metavar="FILE", help="Default: stdout.")
@filter_options
def export_command(
    where: Filter, folder: Path | None, format: str | None, output: Path | None
) -> None:
    """Save the history, or the notes, to files.

    JSON Lines and CSV have a row for each attempt, oldest first, with times in UTC. Its outcome is
    ready, refused, not run, unanswered, or refused or denied. A new file can be read only by you,
    and an existing one is overwritten.

    --format markdown saves each note as the journal wrote it, for no approval.
    """
    queue = session().queue
    format = format or ("csv" if output and output.suffix.lower() == ".csv" else "jsonl")
    if format == "markdown":
        if not (target := folder or output) or (folder and output):
            raise InputError("Name one folder: `rooqi-queue export --format markdown DIR`.")
        say(*_saved_in_words(queue.export_markdown(target, where)))
    elif folder:
        raise InputError("Give a file with --output, or a folder with --format markdown.")
    elif output is None or output == Path("-"):
        for line in queue.export(where, format=format):
            print_bytes(line)
    else:
        count = queue.export_file(output, where, format=format)
        warn(f"Wrote {counted(count, 'attempt')} to {output}.")


def _cost_in_words(cost: PullCost) -> str:
    notes, approvals = counted(cost.notes, "note"), counted(cost.approvals, "approval")
    if not cost.is_estimate:
        return f"Reading the {notes} still to save costs another {approvals}."
    return (
        f"Listing your notes and reading the {notes} known to the journal costs about {approvals}. "
        "If the list makes it more, you are told first."
    )


def _goes_on() -> bool:
    during_pull = signal.signal(signal.SIGINT, signal.default_int_handler)  # Ctrl-C is a no
    try:
        return agrees("Go on? (--yes agrees beforehand)")
    except (Abort, KeyboardInterrupt):
        return False
    finally:
        signal.signal(signal.SIGINT, during_pull)


@command()
@argument("folder", type=PATH, metavar="DIR", help="It is made if it is missing.")
@yes_flag(help="Agree to the cost.")
@json_option
def pull_command(folder: Path, yes: bool) -> None:
    """Save RooQi's notes as Markdown files.

    It states its cost and asks first: one approval for the list and one for each note, or one in
    all on the MCP lane. A pull that stopped goes on from there. It never replaces a file that you
    made or edited, which it tells by the hidden .rooqi-queue-notes.jsonl in the folder. `ingest`
    leaves the saved files out.
    """

    def agree(cost: PullCost) -> bool:
        warn(_cost_in_words(cost))
        return yes or _goes_on()

    with stop_on_signal() as stop:
        saved = session().queue.pull(folder, agree=agree, stop=stop)
    report(saved, _saved_in_words(saved) if saved.approvals else [])
    if saved.stopped:
        left = f"the other {counted(saved.left, 'note')}" if saved.left else "your notes"
        warn(f"{saved.stopped} Nothing was written to RooQi. Run this again to save {left}.")
    exit_unless(not (saved.stopped or saved.unreadable))
