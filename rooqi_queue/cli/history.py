"""`show`, `log` and `search`."""

import sys
import time
from functools import partial
from itertools import chain
from typing import Any

from click import Choice, IntRange, argument, command, option

from rooqi_queue.cli import render
from rooqi_queue.cli.options import filter_options, flag, json_flag, json_option
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import print_text, report, stop_on_signal, warn
from rooqi_queue.core.errors import InputError, StateError
from rooqi_queue.core.protocol import to_json
from rooqi_queue.results.filters import MAX_PAGE, Filter, parse_moment
from rooqi_queue.results.history import BatchDetail, DocumentDetail, JobDetail, OperationDetail

limit_option = partial(option, "--limit", "-n", type=IntRange(1, MAX_PAGE), help="At most so many.")


@command()
@argument("id", help="A number, key or title; batch:NUMBER; or any UUID, or its start.")
@option("--at", metavar="TIME", help="The document as it was at this time.")
@flag("--text", help="Print only the text, exactly.")
@option(
    "--raw",
    type=Choice(["stdin", "stdout", "stderr"]),
    help="Print only these bytes of a batch, exactly.",
)
@json_option
def show_command(id: str, at: str | None, text: bool, raw: str | None) -> None:
    """Show the text and history of a job, note or batch.

    It also takes an operationID or a requestID. A batch's input is rebuilt from the stored texts,
    and the exit code is 1 if that differs from what was sent. A note's text leaves out any line
    break that RooQi itself puts between appends.

    With --json, `type` is job, operation, request, document or batch, and a batch's bytes are in
    base64.
    """
    if text + bool(raw) + session().wants_json > 1:
        raise InputError("Give only one of --text, --raw and --json.")
    time_asked = None if at is None else parse_moment(at, time.time(), end_of_day=True)
    detail = session().queue.show(id, at=time_asked)
    if text:
        if not isinstance(detail, JobDetail | OperationDetail | DocumentDetail):
            raise InputError("--text takes a job, an operation or a document.")
        print_text(detail.text)
    elif raw:
        if not isinstance(detail, BatchDetail):
            raise InputError("--raw takes a batch, such as batch:3.")
        if (data := getattr(detail, raw)) is None:
            raise StateError(f"Text in batch {detail.id} is forgotten, so its input is gone.")
        render.print_bytes(data)
    elif session().wants_json:
        print(to_json(detail))
    else:
        render.tell(detail)
    attempts = [] if isinstance(detail, DocumentDetail) else detail.attempts
    if changed := [sent.batch for sent in attempts if sent.intact is False]:
        raise StateError(
            f"The requests of batch {changed[0]}, as stored now, are not those that were sent. "
            "Run `rooqi-queue verify`."
        )


@command()
@limit_option(default=50)
@option("--before", metavar="CURSOR", help="The page before an earlier one.")
@flag("--follow", "-f", help="Go on printing entries as they happen.")
@filter_options
@json_flag(help="Print a JSON array; with --follow, JSON Lines.")
def log_command(where: Filter, limit: int, before: str | None, follow: bool) -> None:
    """List what was queued, sent and decided, latest last.

    An attempt appears when its batch ends. If there is an earlier page, its cursor is printed on
    stderr.
    """
    page = session().queue.log(where, before=before, limit=limit)
    entries = page.entries[::-1]
    if follow:
        with stop_on_signal() as stop:
            for entry in chain(entries, session().queue.follow(where, after=page.newer, stop=stop)):
                report(entry, render.log_line(entry))
                sys.stdout.flush()
        return
    nothing = "Nothing has happened yet." if where.is_empty else "Nothing in the log fits that."
    report(entries, map(render.log_line, entries) if entries or page.older else nothing)
    if page.older:
        warn(f"There are older entries: add --before {page.older}, or a higher --limit.")


@command()
@argument("words", nargs=-1, required=True, help="Words, all of which must be there.")
@flag("--phrase", help="The words must follow each other.")
@limit_option(default=20)
@option("--before", type=int, help="The next page: only lower job numbers.")
@filter_options
@json_option
def search_command(words: tuple[str, ...], where: Filter, **options: Any) -> None:
    """Find where a text came from.

    It lists the jobs, sent or not, whose title, text and file name hold every word, newest first. A
    word also matches inside a longer one. Letter case and emphasis are ignored, but accents are
    not. Punctuation, quotes and OR are plain text; put -- before a word that starts with a dash.

    All of the words must be in one job, and a later append is a job of its own.
    """
    page = session().queue.search(" ".join(words), where, **options)
    hits = "\n\n".join(map(render.hit_lines, page.hits))
    report(page.hits, hits or "No title or text in the journal has that.")
    if page.older:
        warn(f"There are more: add --before {page.older}, or a higher --limit.")
