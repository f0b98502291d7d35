"""`ingest`."""

from typing import Annotated, Final

import typer

from rooqi_queue.cli.common import AsJson, Label, counted, print_json, queue_of, say, warn
from rooqi_queue.cli.progress import progress
from rooqi_queue.cli.repeats import RefusesRepeats
from rooqi_queue.cli.review import show_previews
from rooqi_queue.config.sources import FrontMatterMode, OnEdit, TitleFrom
from rooqi_queue.core.protocol import USAGE_EXIT
from rooqi_queue.results.sources import IngestReport

app = typer.Typer()

_WORDS: Final = {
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

Patterns = Annotated[
    list[str] | None, typer.Option(metavar="PATTERN", help="Files, as in .gitignore. Repeatable.")
]
Column = Annotated[str | None, typer.Option(metavar="NAME", help="The table's column for it.")]


@app.command(cls=RefusesRepeats)
def ingest(
    context: typer.Context,
    target: Annotated[
        str,
        typer.Argument(
            metavar="PATH_OR_URL", help="A folder, note, export, table or feed, or a source's name."
        ),
    ],
    include: Patterns = None,
    exclude: Patterns = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Nothing older than 2026-03-01, or 7d.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Only the newest N, or a table's first N.")
    ] = None,
    on_edit: Annotated[
        OnEdit | None, typer.Option(help="What an edit in the middle writes. Default: append.")
    ] = None,
    collect: Annotated[
        str | None,
        typer.Option(metavar="TITLE", help="Put all in one note, such as 'News %Y-%m-%d'."),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The files' encoding. Default: detected.")
    ] = None,
    front_matter: Annotated[
        FrontMatterMode | None,
        typer.Option(help="Default: keep, in new notes only. sync also writes its changes."),
    ] = None,
    title_from: Annotated[
        TitleFrom | None, typer.Option(help="A file's title. Default: as its app shows it.")
    ] = None,
    title_column: Column = None,
    text_column: Column = None,
    key_column: Column = None,
    group_by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Make one note for each of its values.")
    ] = None,
    template: Annotated[
        str | None, typer.Option(help="A row's text, such as '> {Highlight}\\n\\n{Note}'.")
    ] = None,
    priority: Annotated[int | None, typer.Option(help="Higher goes first. Default: -1.")] = None,
    provider: Label = None,
    model: Label = None,
    prompt_version: Label = None,
    hold: Annotated[bool, typer.Option("--hold", help="Send nothing until `release`.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show each note's text, and queue nothing.")
    ] = False,
    brief: Annotated[bool, typer.Option("--brief", help="In a dry run, a line for each.")] = False,
    as_json: AsJson = False,
) -> None:
    """Queue what is new or changed in a folder, file or feed.

    It opens no window: `drain` or `work` sends what it queued. It exits with 1 if it held a job
    with a question or could not read some items, and with 64 if it could read nothing.
    """
    columns = {"title": title_column, "text": text_column, "key": key_column}
    options = {
        "include": include or None,
        "exclude": exclude or None,
        "since": since,
        "limit": limit,
        "on_edit": on_edit,
        "collect": collect,
        "encoding": encoding,
        "columns": {role: name for role, name in columns.items() if name is not None} or None,
        "front_matter": front_matter,
        "hold": hold or None,
        "title_from": title_from,
        "group_by": group_by,
        "template": template,
        "priority": priority,
        "provider": provider,
        "model": model,
        "prompt_version": prompt_version,
    }
    given = {name: value for name, value in options.items() if value is not None}
    with progress() as show_count:
        report = queue_of(context).ingest(target, dry_run=dry_run, progress=show_count, **given)
    for problem in report.problems:
        warn(problem)
    if as_json:
        print_json(report)
    else:
        if report.notes:
            show_previews(report.notes, brief=brief)
        _describe(report, dry_run)
        if report.jobs and (hint := queue_of(context).status().hint):
            say(hint)
    if report.unreadable:
        is_all_bad = not any(getattr(report, name) for name in _WORDS if name != "unreadable")
        raise typer.Exit(USAGE_EXIT if is_all_bad else 1)
    if report.questions:
        raise typer.Exit(1)


def describe_findings(report: IngestReport) -> None:
    counts = [f"{n:,} {words}" for name, words in _WORDS.items() if (n := getattr(report, name))]
    say(f"{report.source}: {', '.join(counts) or 'no notes, rows or entries found'}.")
    if report.left_out:
        reasons = (f"{_LEFT_OUT.get(why, why)} ({n:,})" for why, n in report.left_out.items())
        say(f"Left out: {', '.join(reasons)}.")
    if report.attachments:
        say(f"RooQi takes text only, so {counted(report.attachments, 'attachment')} stayed behind.")


def _describe(report: IngestReport, dry_run: bool) -> None:
    describe_findings(report)
    if report.jobs:
        amount = f"{counted(report.jobs, 'job')} ({counted(report.requests, 'request')})"
        say(f"Would queue {amount}." if dry_run else f"Queued {amount}.")
    else:
        say("Nothing new to queue.")
    if report.approvals_left:
        approvals = counted(report.approvals_left, "approval")
        say(f"`rooqi-queue drain` {'would' if dry_run else 'will'} take about {approvals}.")
    if report.held:
        asking = f", {report.questions:,} with a question" if report.questions else ""
        held = f"{counted(report.held, 'job')}{asking}"
        say(f"Would hold {held}." if dry_run else f"Held {held}. Run `rooqi-queue review`.")
    if report.kept_out:
        say("`rooqi-queue retry --source` lets a source's cancelled notes in again.")
    if report.unreadable:
        say("Mend or exclude what could not be read, then run the same command again.")
