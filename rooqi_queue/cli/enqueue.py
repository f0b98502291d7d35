"""`add`, `append`, `attach` and `submit`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from click import argument, command, option
from msgspec import UNSET

from rooqi_queue.cli.options import PATH, flag, json_option, provenance_options, several
from rooqi_queue.cli.review import held_lines
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import Lines, counted, one_line, report, warn
from rooqi_queue.core.decoding import decode_text, normalise_newlines
from rooqi_queue.core.durations import parse_time
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.jobs import MAX_SUBMISSION_BYTES, MAX_TEXT_BYTES, Append, Attach, Job, Note
from rooqi_queue.files import MEGABYTE, read_text
from rooqi_queue.results.jobs import Receipt, Status

encoding_option = option("--encoding", help="The text's encoding. Default: detected.")
hold_option = flag("--hold", help="Send it only after `release`.")
text_options = several(
    option("--text", help="The text."),
    option("--file", type=PATH, help="Take the text from a file; - is stdin."),
    encoding_option,
)
job_options = several(
    option("--key", help="Idempotency key: a repeat adds nothing."),
    option("--priority", default=0, help="Higher goes first. Sources have -1."),
    option("--not-before", metavar="TIME", help="Wait until 2027-03-01T09:00, or for 2h."),
)
note_options = several(text_options, job_options, provenance_options(), hold_option, json_option)


@contextmanager
def nothing_queued_on_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{str(error).rstrip('.')}. Nothing was queued.") from None


def read_input(file: Path | None, limit: int, encoding: str | None = None) -> str:
    """The text of a file or, for None and `-`, of standard input."""
    if file is not None and str(file) != "-":
        return read_text(file, limit, encoding)
    data = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
    if len(data) > limit:
        raise InputError(f"standard input is longer than the limit of {limit // MEGABYTE} MB")
    try:
        return normalise_newlines(decode_text(data, encoding))
    except InputError as error:
        raise InputError(f"standard input: {error}") from None


def name_of(file: Path) -> str:
    return "standard input" if str(file) == "-" else str(file)


def job_fields(not_before: str | None, **fields: Any) -> dict[str, Any]:
    """A job's fields, from `job_options` and any others."""
    if not_before is not None:
        due = parse_time(not_before, time.time(), future=True)
        fields["not_before"] = datetime.fromtimestamp(due, UTC)
    return fields


def _note_fields(
    text: str | None, file: Path | None, encoding: str | None, **others: Any
) -> dict[str, Any]:
    if text is not None and file is not None:
        raise InputError("give --text or --file, not both")
    if text is None:
        if file is None and sys.stdin and sys.stdin.isatty():
            warn("Type the text, then Ctrl-D:")
        text = read_input(file, MAX_TEXT_BYTES, encoding)
    return job_fields(text=text, **others)


def json_value(name: str, text: str | None) -> Any:
    if text is None:
        return UNSET
    from rooqi_queue.core.submission import json_values

    try:
        ((_, value),) = json_values(text)
    except ValueError:
        raise InputError(f'{name} must be one JSON value, such as 7 or "abc" in quotes') from None
    return value


def _enqueue(job: Job) -> None:
    receipt = session().queue.enqueue(job)
    report(receipt, _receipt_in_words(receipt, job))


def _receipt_in_words(receipt: Receipt, job: Job) -> str:
    if receipt.new and receipt.state == "held":
        return f"Held job {receipt.id}. `rooqi-queue release {receipt.id}` lets it be sent."
    if receipt.new:
        when = f" from {one_line(job.not_before)} on" if job.not_before else ""
        return (
            f"Queued job {receipt.id}: {counted(receipt.requests, 'request')} for document "
            f"{receipt.document}. `rooqi-queue drain` sends it{when}."
        )
    if receipt.state == "cancelled":
        return (
            f"Nothing was queued: that is job {receipt.id}, which you cancelled. "
            f"`rooqi-queue retry {receipt.id}` brings it back."
        )
    return f"Already there: job {receipt.id} ({receipt.state}), for document {receipt.document}."


def report_many(receipts: list[Receipt]) -> None:
    new, status = [receipt.id for receipt in receipts if receipt.new], session().queue.status()
    known = len(receipts) - len(new)
    counts = {"new": len(new), "existing": known, "approvals_left": status.approvals_left}
    report(counts | {"jobs": receipts}, _many_in_words(new, known, status))


def _many_in_words(new: list[int], known: int, status: Status) -> Lines:
    span = f" (job {new[0]}{f' to {new[-1]}' if len(new) > 1 else ''})" if new else ""
    yield f"Queued {counted(len(new), 'new job')}{span}; {known:,} already there."
    yield from held_lines(status.jobs)
    if status.approvals_left:
        yield f"`rooqi-queue drain` will take about {counted(status.approvals_left, 'approval')}."
    if status.hint:
        yield status.hint


@command()
@option("--title", required=True, help="1 to 200 characters.")
@note_options
@nothing_queued_on_error()
def add_command(**options: Any) -> None:
    """Queue a new note.

    Its text comes from --text, --file or stdin. Without --key, each call makes another note.
    """
    _enqueue(Note(**_note_fields(**options)))


@command()
@argument("document", help="A note's key, title or UUID.")
@flag("--create", help="Make the note on first use.")
@option("--title", help="For --create. Default: the key.")
@flag("--exact", help="Add no line break before the text.")
@option("--expected-version", metavar="JSON", help="Write only onto this version.")
@note_options
@nothing_queued_on_error()
def append_command(exact: bool, expected_version: str | None, **options: Any) -> None:
    """Queue text for the end of a note.

    The text comes from --text, --file or stdin, and starts on a line of its own. Without --key,
    each call appends it again.
    """
    version = json_value("--expected-version", expected_version)
    _enqueue(Append(new_line=not exact, expected_version=version, **_note_fields(**options)))


@command()
@argument("key", help="The key to use from now on.")
@argument("document", help="The note's UUID, from `list`.")
@json_option
def attach_command(key: str, document: str) -> None:
    """Give a key to a note that already exists in RooQi."""
    receipt = session().queue.enqueue(Attach(document, key=key))
    report(receipt, f"The key {key} names the note {receipt.document}.")


@command()
@argument("file", type=PATH, help="The file, or - for stdin.")
@encoding_option
@hold_option
@json_option
def submit_command(file: Path, encoding: str | None, hold: bool) -> None:
    """Queue a file of jobs.

    It may be RooQi's own commands.json or pdf-commands.json, or jobs as JSON Lines or an array. If
    one job is invalid, none is queued.
    """
    with nothing_queued_on_error():
        text = read_input(file, MAX_SUBMISSION_BYTES, encoding)
        receipts = session().queue.submit_text(text, name_of(file), hold=hold)
    report_many(receipts)
