"""`ingest`."""

from functools import partial
from typing import Any, Final, get_args

from click import Choice, Context, Parameter, argument, command, option
from click.exceptions import Exit

from rooqi_queue.cli.options import (
    PATH_OR_NAME,
    flag,
    json_option,
    pattern_options,
    provenance_options,
)
from rooqi_queue.cli.review import show_previews
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import Lines, counted, exit_unless, progress, report, warn
from rooqi_queue.config.sources import FrontMatterMode, OnEdit, TitleFrom
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.protocol import USAGE_EXIT
from rooqi_queue.results.sources import IngestReport

COUNT_WORDS: Final = {
    "new": "new",
    "grown": "grown",
    "edited": "edited",
    "replaced": "changed again before being sent",
    "renamed": "renamed",
    "deleted": "deleted (RooQi keeps its notes)",
    "unchanged": "unchanged",
    "skipped": "edited and skipped",
    "unsettled": "still changing",
    "too_old": "older than --since",
    "held_back": "left for the next run by --limit",
    "copies": "already written from a copy",
    "kept_out": "changed but kept out by a cancel",
    "unreadable": "unreadable",
}
_LEFT_OUT: Final = {
    "empty": "empty",
    "template": "templates",
    "backup": "backups",
    "trash": "in the trash",
    "bookmark": "bookmarks",
    "drawing": "drawings",
    "unsupported": "of other file types",
    "summary": "rows of totals or units",
    "conflict copy": "conflict copies with nothing new",
}
_SEVERAL_COLUMNS: Final = " For several columns, use --template '{Highlight}\\n\\n{Note}'."


def _only_value(_: Context, given: Parameter, values: tuple[object, ...]) -> object:
    """Of a repeated option, Click would keep the last value without a word."""
    if len(values) > 1:
        hint = _SEVERAL_COLUMNS if given.name == "text" else ""
        raise InputError(
            f"{given.opts[0]} takes one value, and was given {len(values)}. "
            f"Nothing was queued.{hint}"
        )
    return values[0] if values else None


setting = partial(option, multiple=True, callback=_only_value)
column = partial(setting, metavar="NAME", help="The table's column for it.")


@command()
@argument(
    "target",
    type=PATH_OR_NAME,
    metavar="PATH_OR_URL",
    help="A folder, note, export, table or feed, or a source's name.",
)
@pattern_options
@setting("--since", metavar="TIME", help="Nothing older than 2026-03-01, or 7d.")
@setting("--limit", type=int, metavar="N", help="Only the newest N, or a table's first N.")
@setting(
    "--on-edit",
    type=Choice(get_args(OnEdit)),
    help="What an edit in the middle writes. Default: append.",
)
@setting("--collect", metavar="TITLE", help="Put all in one note, such as 'News %Y-%m-%d'.")
@setting("--encoding", help="The files' encoding. Default: detected.")
@setting(
    "--front-matter",
    type=Choice(get_args(FrontMatterMode)),
    help="Default: keep, in new notes only. sync also writes its changes.",
)
@setting(
    "--title-from",
    type=Choice(get_args(TitleFrom)),
    help="A file's title. Default: as its app shows it.",
)
@column("--title-column", "title")
@column("--text-column", "text")
@column("--key-column", "key")
@setting("--group-by", metavar="COLUMN", help="Make one note for each of its values.")
@setting("--template", help="A row's text, such as '> {Highlight}\\n\\n{Note}'.")
@setting("--priority", type=int, help="Higher goes first. Default: -1.")
@provenance_options(setting)
@flag("--hold", default=None, help="Send nothing until `release`.")
@flag("--dry-run", help="Show each note's text, and queue nothing.")
@flag("--brief", help="In a dry run, a line for each.")
@json_option
def ingest_command(target: str, dry_run: bool, brief: bool, **options: Any) -> None:
    """Queue what is new or changed in a folder, file or feed.

    It opens no window: `drain` or `work` sends what it queued. It exits with 1 if it held a job
    with a question or could not read some items, and with 64 if it could read nothing.
    """
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if columns := {role: given.pop(role) for role in ("title", "text", "key") if role in given}:
        given["columns"] = columns
    with progress() as show_count:
        found = session().queue.ingest(target, dry_run=dry_run, progress=show_count, **given)
    warn(*found.problems)
    if found.notes and not session().wants_json:
        show_previews(found.notes, brief=brief)
    report(found, _ingest_in_words(found, dry_run))
    if [name for name in COUNT_WORDS if getattr(found, name)] == ["unreadable"]:
        raise Exit(USAGE_EXIT)
    exit_unless(not (found.unreadable or found.questions))


def findings(found: IngestReport) -> Lines:
    counts = [f"{n:,} {word}" for name, word in COUNT_WORDS.items() if (n := getattr(found, name))]
    yield f"{found.source}: {', '.join(counts) or 'no notes, rows or entries found'}."
    if found.left_out:
        reasons = (f"{_LEFT_OUT.get(why, why)} ({n:,})" for why, n in found.left_out.items())
        yield f"Left out: {', '.join(reasons)}."
    if found.attachments:
        yield f"RooQi takes text only, so {counted(found.attachments, 'attachment')} stayed behind."


def _ingest_in_words(found: IngestReport, dry_run: bool) -> Lines:
    yield from findings(found)
    if found.jobs:
        amount = f"{counted(found.jobs, 'job')} ({counted(found.requests, 'request')})"
        yield f"Would queue {amount}." if dry_run else f"Queued {amount}."
    else:
        yield "Nothing new to queue."
    if found.approvals_left:
        approvals = counted(found.approvals_left, "approval")
        yield f"`rooqi-queue drain` {'would' if dry_run else 'will'} take about {approvals}."
    if found.held:
        asking = f", {found.questions:,} with a question" if found.questions else ""
        held = f"{counted(found.held, 'job')}{asking}"
        yield f"Would hold {held}." if dry_run else f"Held {held}. Run `rooqi-queue review`."
    if found.kept_out:
        yield "`rooqi-queue retry --source` lets a source's cancelled notes in again."
    if found.unreadable:
        yield "Mend or exclude what could not be read, then run the same command again."
    if found.jobs and (hint := session().queue.status().hint):
        yield hint
