"""`retry`, `cancel`, `resolve`, `pause` and `resume`."""

from typing import Annotated

import typer

from rooqi_queue.cli.common import AsJson, counted, print_json, queue_of, say
from rooqi_queue.core.errors import InputError

app = typer.Typer()

OneJob = Annotated[str | None, typer.Argument(help="A job's number or key.")]
_CANCELLED_SHOWN = 20


@app.command()
def retry(
    context: typer.Context,
    job: OneJob = None,
    every: Annotated[bool, typer.Option("--all", help="Every blocked job.")] = False,
    as_json: AsJson = False,
) -> None:
    """Try a blocked or cancelled job again, under the same IDs."""
    if (job is None) != every:
        raise InputError("Name one job, or give --all.")
    freed = queue_of(context).retry(job)
    if as_json:
        print_json(freed)
    else:
        say(
            f"Freed {counted(len(freed), 'job')}. Run `rooqi-queue drain`."
            if freed
            else "No job is blocked."
        )


@app.command()
def cancel(
    context: typer.Context,
    job: OneJob = None,
    source: Annotated[
        str | None,
        typer.Option("--source", "--folder", help="All that waits from a source, folder or URL."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give up on what is not yet written. What is written stays."""
    queue = queue_of(context)
    if source is not None and job is None:
        cancelled = queue.cancel_source(source)
    elif job is not None and source is None:
        cancelled = queue.cancel(job)
    else:
        raise InputError("Name one job, or give --source.")
    if as_json:
        print_json(cancelled)
        return
    say(f"Cancelled {counted(len(cancelled), 'job')}.")
    if job is not None and len(cancelled) > 1:
        say(
            f"Jobs {', '.join(str(one.id) for one in cancelled)} went together, since they build "
            "on each other or were already sent as one request."
        )
    touched = [one for one in cancelled if one.written or one.maybe_written]
    for one in touched[:_CANCELLED_SHOWN]:
        say(
            f"Job {one.id}: {counted(one.written, 'request')} already written, {one.maybe_written} "
            f"may have been written, {one.unwritten} not written. What is in RooQi stays there."
        )
    if len(touched) > _CANCELLED_SHOWN:
        say(f"The same goes for {len(touched) - _CANCELLED_SHOWN:,} more; --json lists them.")
    elif cancelled and not touched:
        say("None of it had been written.")
    if cancelled and queue.job(cancelled[0].id).place:
        say("The next scan of that source queues this again; exclude what should stay out.")


@app.command()
def resolve(
    context: typer.Context,
    job: Annotated[str, typer.Argument(help="A job's number or key.")],
    present: Annotated[
        bool,
        typer.Option(
            "--present/--absent",
            help="The write is in RooQi; or it is not, and gets a new operationID.",
        ),
    ],
    as_json: AsJson = False,
) -> None:
    """Say, after looking in RooQi, whether a blocked or uncertain write is there."""
    resolved = queue_of(context).resolve(job, present=present)
    if as_json:
        print_json(resolved)
        return
    outcome = "is recorded as done" if present else "will be sent under a new operationID"
    say(f"The write of job {', '.join(map(str, resolved))} {outcome}. Run `rooqi-queue drain`.")


@app.command()
def pause(context: typer.Context) -> None:
    """Open no more windows until `resume`. Jobs are still accepted."""
    queue_of(context).pause()
    say("Paused. A window that is already open can still be answered.")


@app.command()
def resume(context: typer.Context) -> None:
    """Undo `pause`, and end the quiet that follows a denial."""
    queue_of(context).resume()
    say("Resumed.")
