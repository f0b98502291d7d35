"""`verify`, `replay`, `forget`, `backup` and `restore`."""

import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from click import argument, command, option

from rooqi_queue.cli.options import (
    PATH,
    PATH_OR_NAME,
    filter_options,
    flag,
    json_option,
    several,
    yes_flag,
)
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import (
    Lines,
    confirm,
    counted,
    exit_unless,
    one_line,
    report,
    stop_on_signal,
    table,
    warn,
)
from rooqi_queue.core.errors import InputError
from rooqi_queue.results.audit import CommandFiles, Forgotten, NoteFinding, Replayed, Verification
from rooqi_queue.results.filters import Filter, parse_moment

if TYPE_CHECKING:
    from rooqi_queue.queue import Queue

choice_options = several(
    argument("ids", nargs=-1, help="Jobs, documents or any other IDs that `show` takes."),
    flag("--all", "everything", help="Everything that was written."),
    filter_options,
)
caution_options = several(
    flag("--dry-run", help="Only say what it would take."), yes_flag(help="Do not ask first.")
)


def _existing_queue() -> "Queue":
    """A journal that was lost must not pass as intact or erased, nor replace its own backup."""
    if not (path := session().config.journal_path).exists():
        raise InputError(f"There is no journal at {path}. Check journal.path, or run `restore`.")
    return session().queue


@command()
@option("--head", metavar="HASH", help="A head printed earlier, to check too.")
@flag("--remote", help="Read the chosen notes back from RooQi.")
@choice_options
@caution_options
@json_option
def verify_command(
    ids: tuple[str, ...],
    where: Filter,
    head: str | None,
    remote: bool,
    everything: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Check the journal, or the notes in RooQi.

    It checks the journal against its hash-chained history, and prints the head. With --remote it
    then reads notes back from RooQi, which costs approvals. It exits with 1 if the journal differs,
    or if a note is edited, not visible or unchecked.
    """
    is_narrowed = bool(ids) or not where.is_empty
    if not remote and (is_narrowed or everything or dry_run):
        raise InputError("IDs, filters, --all and --dry-run go with --remote.")
    result = _existing_queue().verify(head)
    if remote and result.ok:
        _verify_remote(ids, where, everything or not is_narrowed, dry_run=dry_run, yes=yes)
    else:
        report(result, _verification_in_words(result))
        exit_unless(result.ok)


def _verification_in_words(result: Verification) -> Lines:
    if not result.ok:
        yield f"The check failed. {result.difference}"
        yield "Nothing was changed. `rooqi-queue restore BACKUP` brings back a sound journal."
        return
    counts = (result.events, "event"), (result.operations, "operation"), (result.texts, "text")
    forgotten = f" ({result.forgotten_texts:,} forgotten)" if result.forgotten_texts else ""
    yield f"The journal is intact: {', '.join(counted(*count) for count in counts)}{forgotten}."
    yield f"Head: {result.head}"
    yield "Keep the head somewhere else; `rooqi-queue verify --head HASH` checks against it."


def _verify_remote(
    ids: tuple[str, ...], where: Filter, everything: bool, *, dry_run: bool, yes: bool
) -> None:
    verify = partial(session().queue.verify_remote, *ids, where=where, everything=everything)
    check = verify(dry_run=True)
    count = sum(note.finding is NoteFinding.UNCHECKED for note in check.notes)
    cost = 1 if check.most_approvals <= count else count  # on the MCP lane, they share one
    more = "more if RooQi ends it early" if cost < count else "one more if a note is not visible"
    warn(
        f"Reading back {counted(count, 'note')} costs {counted(cost, 'approval')}, and {more}."
        if count
        else "Nothing was checked: what was chosen is unwritten, forgotten or not in a note."
    )
    if count and not dry_run:
        if not yes and sys.stdin.isatty():
            confirm("Go on?", otherwise="Nothing was read back.")
        with stop_on_signal() as stop:
            check = verify(stop=stop)
    rows = [(note.finding, note.document, note.title, note.detail) for note in check.notes]
    report(check, table(("finding", "document", "title", "detail"), rows) if rows else [])
    if check.stopped:
        warn(f"{check.stopped} Nothing was written; run the command again for the rest.")
    exit_unless(check.ok or dry_run)


@command()
@option(
    "--commands",
    type=PATH,
    metavar="DIR",
    help="Queue nothing; write files for `rooqi run < file`.",
)
@choice_options
@json_option
def replay_command(
    ids: tuple[str, ...], where: Filter, everything: bool, commands: Path | None
) -> None:
    """Queue past writes again, to rebuild what RooQi lacks.

    They keep their IDs, so nothing is written twice. A key names one job, and a document all of its
    jobs.

    --commands saves the recorded batches instead, as 0001-run.json, 0002-pdf.json and so on, to be
    run in order. They hold the recorded versions, so they fit only a library that arrives at the
    same ones.
    """
    if commands is None:
        replayed = _existing_queue().replay(*ids, where=where, everything=everything)
        report(replayed, _replay_in_words(replayed))
    else:
        saved = _existing_queue().replay_commands(
            commands, *ids, where=where, everything=everything
        )
        report(saved, _command_files_in_words(saved, commands))


def _replay_in_words(replayed: Replayed) -> Lines:
    if replayed.requests:
        approvals = counted(session().queue.status().approvals_left, "approval")
        yield (
            f"Queued {counted(replayed.requests, 'request')} again, for "
            f"{counted(replayed.documents, 'document')}. "
            f"`rooqi-queue drain` will take about {approvals}, or more if RooQi lacks some of it."
        )
    elif replayed.forgotten or replayed.already_waiting:
        yield "Nothing was queued."
    else:
        yield "Nothing was queued: a replay takes only writes that are done."
    yield from _left_out(replayed.forgotten, "forgotten")
    yield from _left_out(replayed.already_waiting, "already being replayed")


def _command_files_in_words(saved: CommandFiles, folder: Path) -> Lines:
    files, requests = counted(len(saved.files), "file"), counted(saved.requests, "request")
    yield f"Wrote {files} with {requests} to {folder}. Nothing was queued."
    yield "In order: `rooqi run < N-run.json`, or `rooqi pdf < N-pdf.json`."
    yield from _left_out(saved.forgotten, "forgotten")
    yield from _left_out(saved.never_sent, "never sent")
    yield from _left_out(
        saved.unsafe, "their versions might write text twice, so use `replay` without --commands"
    )


def _left_out(count: int, reason: str) -> Lines:
    if count:
        yield f"Left out {counted(count, 'request')}: {reason}."


@command()
@argument("ids", nargs=-1, help="A document's UUID, or the number or key of any of its jobs.")
@option("--older-than", metavar="AGE", help="Jobs that ended before this: 90d, or 2026-03-01.")
@caution_options
@json_option
def forget_command(ids: tuple[str, ...], older_than: str | None, dry_run: bool, yes: bool) -> None:
    """Erase notes' text from the journal.

    Titles and file names go too, and RooQi keeps its own copy. A note with unfinished work is
    refused, or passed over with --older-than. A journal that `restore` set aside is deleted if it
    is too damaged to erase from.
    """
    queue = _existing_queue()
    before = None if older_than is None else parse_moment(older_than, time.time())
    if not (dry_run or yes):
        doomed = queue.forget(*ids, before=before, dry_run=True)
        subject = f"all that ended before {one_line(before)}" if before else ", ".join(ids)
        warn(
            f"This erases {_texts_of(doomed)} ({subject}) for good. They can no "
            "longer be shown, searched or replayed. --yes skips this question."
        )
        for path in doomed.deleted:
            warn(f"It also deletes {path}, a damaged journal that `restore` set aside.")
        confirm("Forget them?", otherwise="Nothing was erased.")
    result = queue.forget(*ids, before=before, dry_run=dry_run)
    report(result, _forgotten_in_words(result, dry_run))


def _texts_of(result: Forgotten) -> str:
    return f"{counted(result.texts, 'text')} of {counted(result.documents, 'document')}"


def _forgotten_in_words(result: Forgotten, dry_run: bool) -> Lines:
    yield (
        f"{'Would forget' if dry_run else 'Forgot'} {_texts_of(result)}. "
        "RooQi keeps its copy, as do exports and the backups that you made yourself."
    )
    for path in result.deleted:
        yield f"{'Would delete' if dry_run else 'Deleted'} the damaged journal {path}."
    for path in result.set_aside:
        yield f"{path}, which `restore` set aside, could not be erased. Delete it."
    if result.unfinished:
        yield (
            f"Left alone: {counted(result.unfinished, 'document')} with unfinished work. "
            "Run `rooqi-queue drain`, then this again."
        )


@command()
@argument("path", type=PATH_OR_NAME, help="The file to write, or a folder to put it in.")
@flag("--overwrite", help="Replace that file.")
@json_option
def backup_command(path: str, overwrite: bool) -> None:
    """Copy the journal, even while the worker runs.

    In a folder, the copy gets a dated name.
    """
    result = _existing_queue().backup(path, overwrite=overwrite)
    report(result, f"Backed up to the file {result.path} ({result.size:,} bytes).")


@command()
@argument("path", type=PATH, required=False, help="A backup, or a copy of the journal.")
@flag("--afresh", help="Give up a lost journal, and start an empty one.")
@json_option
def restore_command(path: Path | None, afresh: bool) -> None:
    """Check a backup, and make it the journal.

    Stop `work` and `serve` first. A journal that is there is kept beside it. Afterwards, ingest
    your sources and drain.
    """
    from rooqi_queue.queue import Queue

    journal = session().config.journal_path
    if afresh == (path is not None):
        raise InputError("Name a backup, or else give --afresh.")
    if path is None:
        Queue.start_afresh(journal)
        words = f"Started afresh at {journal}. What you queue or ingest again is written again."
        report({"path": str(journal)}, words)
        return
    result = Queue.restore(path, journal)
    lines = [f"Restored {result.path}, with {counted(sum(result.jobs.values()), 'job')}."]
    if old := result.replaced:
        lines.append(f"The journal that was there is now {old}. Delete it once all is well.")
    report(result, [*lines, "Ingest your sources first, then run `rooqi-queue drain`."])
