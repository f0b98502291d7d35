"""The commands that free, drop or pause work."""

from typing import Final

from click import argument, command, option

from rooqi_queue.cli.options import flag, json_option
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import Lines, counted, report, say
from rooqi_queue.core.errors import InputError
from rooqi_queue.results.jobs import Cancelled

_CANCELLED_SHOWN: Final = 20

jobs_argument = argument("jobs", nargs=-1, help="Jobs by number or key, or notes by title.")
blocked_job_argument = argument("job", help="The blocked job, or its note by title.")


@command()
@jobs_argument
@flag("--all", "every", help="Every blocked job.")
@option("--source", help="All that is cancelled or blocked of a source.")
@flag("--out-of-order", help="Even if later text is in the note already.")
@json_option
def retry_command(
    jobs: tuple[str, ...], every: bool, source: str | None, out_of_order: bool
) -> None:
    """Try blocked or cancelled jobs again.

    They keep their IDs, so nothing is written twice. If later text has reached the note meanwhile,
    nothing changes until you add --out-of-order, which --source implies.
    """
    if bool(jobs) + every + (source is not None) != 1:
        raise InputError("Name the jobs, or else give either --all or --source.")
    if source is None:
        freed = session().queue.retry(*jobs, out_of_order=out_of_order)
    else:
        freed = session().queue.retry_source(source)
    none = "No job of that source is cancelled or blocked." if source else "No job is blocked."
    report(
        freed, f"Freed {counted(len(freed), 'job')}. Run `rooqi-queue drain`." if freed else none
    )


@command()
@jobs_argument
@option("--source", "--folder", help="All that waits from a source, folder or URL.")
@option("--question", metavar="KIND", help="The held jobs that ask this question.")
@json_option
def cancel_command(jobs: tuple[str, ...], source: str | None, question: str | None) -> None:
    """Give up on what is not yet written.

    What is written stays, and no scan brings back what you cancel; `retry` does. Jobs that depend
    on one are cancelled with it: the appends to a note that is then never created, later changes of
    the same file or entry, and appends that were sent in the same request.
    """
    if bool(jobs) + (source is not None) + (question is not None) != 1:
        raise InputError("Name the jobs, or else give either --source or --question.")
    if source is None:
        cancelled = session().queue.cancel(*jobs, question=question)
    else:
        cancelled = session().queue.cancel_source(source)
    report(cancelled, _cancelled_in_words(cancelled, named=len(jobs)))


def _cancelled_in_words(cancelled: list[Cancelled], named: int) -> Lines:
    yield f"Cancelled {counted(len(cancelled), 'job')}."
    if 0 < named < len(cancelled):
        yield (
            f"Jobs {', '.join(str(job.id) for job in cancelled)} went together, since they are "
            "of one note, or were already sent as one request."
        )
    touched = [job for job in cancelled if job.written or job.maybe_written]
    for job in touched[:_CANCELLED_SHOWN]:
        yield (
            f"Job {job.id}: {counted(job.written, 'request')} already written, {job.maybe_written} "
            f"may have been written, {job.unwritten} not written. What is in RooQi stays there."
        )
    if len(touched) > _CANCELLED_SHOWN:
        yield f"The same goes for {len(touched) - _CANCELLED_SHOWN:,} more; --json lists them."
    elif cancelled and not touched:
        yield "None of it had been written."
    if cancelled and session().queue.job(cancelled[0].id).place:
        yield "Scans leave it out from now on. `rooqi-queue retry --source NAME` brings it back."


@command()
@argument("job", help="A job's number or key.")
@option(
    "--present/--absent",
    required=True,
    help="The write is in RooQi; or it is not, and gets a new operationID.",
)
@option("--seen", metavar="OPERATION", help="Refuse if another write is in doubt by now.")
@json_option
def resolve_command(job: str, present: bool, seen: str | None) -> None:
    """Say whether a write that is in doubt is in RooQi.

    Look at the note first. After --absent the text is sent under a new ID, so it is written twice
    if it was there after all.
    """
    resolved = session().queue.resolve(job, present=present, seen=seen)
    numbers = ", ".join(map(str, resolved))
    outcome = "is recorded as done" if present else "will be sent under a new operationID"
    report(resolved, f"The write of job {numbers} {outcome}. Run `rooqi-queue drain`.")


@command()
@blocked_job_argument
@json_option
def recreate_command(job: str) -> None:
    """Write a note that you deleted in RooQi again, whole."""
    queued = session().queue.recreate(job)
    lines = ["The note is queued again, with all that the queue wrote to it and what was waiting."]
    if queued.forgotten:
        lines.append(f"Left out, since forgotten: {counted(queued.forgotten, 'append')}.")
    report(queued, [*lines, "Run `rooqi-queue drain`."])


@command()
@blocked_job_argument
@json_option
def stop_syncing_command(job: str) -> None:
    """Give up a note that you deleted in RooQi."""
    cancelled = session().queue.stop_syncing(job)
    report(
        cancelled,
        f"Cancelled {counted(len(cancelled), 'job')}. No scan will add to that note.\n"
        f"`rooqi-queue retry {cancelled[0].id}` undoes this.",
    )


@command()
def pause_command() -> None:
    """Open no more windows until `resume`.

    Jobs are still accepted.
    """
    session().queue.pause()
    say("Paused until `rooqi-queue resume`. A window that is already open can still be answered.")


@command()
def resume_command() -> None:
    """Undo `pause`, and end the quiet that follows a denial."""
    session().queue.resume()
    say("Resumed.")
