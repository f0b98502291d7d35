"""`drain`, `list` and `read`: the commands that open RooQi's approval window."""

from typing import Final

from click import IntRange, argument, command, option

from rooqi_queue.cli.options import flag, json_option
from rooqi_queue.cli.render import state_of
from rooqi_queue.cli.review import held_lines
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import (
    Lines,
    counted,
    exit_unless,
    joined,
    one_line,
    print_text,
    prompt_person,
    report,
    stop_on_signal,
    table,
    warn,
)
from rooqi_queue.core.protocol import to_json
from rooqi_queue.results.sending import DrainPlan, DrainReport, Stop, Window

_BLOCKED_SHOWN: Final = 10
_VERBS: Final = {"read": "read", "pdf": "PDF", "run": "append"}


def _contents(window: Window) -> Lines:
    if window.command == "list" and not window.is_shared:
        yield "  list your documents, to find versions and writes"
        return
    for target in window.targets:
        verb = "create" if target.is_new else _VERBS["run" if window.is_shared else window.command]
        requests = f"  ({target.requests} requests)" if target.requests > 1 else ""
        yield f"  {verb:6}  {one_line(target.title) or target.document}{requests}"
    if window.is_shared and (more := window.documents - len(window.targets)) > 0:
        yield f"  … and {more:,} more; `rooqi-queue review` shows them"


def _announce(event: Window | str) -> None:
    if isinstance(event, str):
        warn(event)
    elif event.is_shared:
        warn(f"approve in RooQi: {event.summary}. Ctrl-C stops it.")
        prompt_person(*_contents(event))
    else:
        left = counted(event.expected - event.number, "approval")
        prompt_person(
            f"approve in RooQi: {event.summary} ({left} left after it)", *_contents(event)
        )


def drain_aloud(max_approvals: int | None = None) -> DrainReport:
    """Drain with progress, stopping cleanly at Ctrl-C or SIGTERM."""
    with stop_on_signal() as stop:
        return session().queue.drain(max_approvals, listener=_announce, stop=stop)


def _drain_in_words(drained: DrainReport) -> Lines:
    queue, jobs = session().queue, drained.jobs
    if drained.completed or (drained.approvals and drained.stop is Stop.FINISHED):
        requests = counted(drained.completed, "request")
        yield f"Completed {requests} in {counted(drained.approvals, 'approval')}."
    elif drained.ok and not drained.approvals and not jobs["held"]:
        yield "Nothing is waiting."
    if drained.message:
        warn(drained.message)
    warn(*map(state_of, queue.jobs("blocked", limit=_BLOCKED_SHOWN)))
    yield from held_lines(jobs)
    if not drained.ok:
        left = [f"{jobs[state]:,} {state}" for state in ("pending", "uncertain", "blocked")]
        yield f"Jobs left: {', '.join(left)}."
        if drained.stop is Stop.FINISHED and (due := queue.status().next_due):
            yield f"The next job is not due before {one_line(due)}."


def _plan_in_words(plan: DrainPlan) -> Lines:
    for window in plan.batches:
        yield window.summary if window.is_shared else f"batch {window.number}"
        yield from _contents(window)
    if plan.approvals > len(plan.batches):
        yield f"… and about {plan.approvals - len(plan.batches):,} more"
    requests, approvals = counted(plan.requests, "request"), counted(plan.approvals, "approval")
    yield joined(f"{requests} would take about {approvals}. Nothing was sent.", plan.hint)


@command()
@flag("--dry-run", help="Print the plan and its cost; send nothing.")
@option("--max-approvals", type=IntRange(0), metavar="N", help="Open at most this many windows.")
@json_option
def drain_command(dry_run: bool, max_approvals: int | None) -> None:
    """Send what is waiting, in the fewest approvals.

    It goes on until nothing more can be sent, or nobody approves. It exits with 0 only if no job is
    left pending, uncertain or blocked.
    """
    if dry_run:
        plan = session().queue.plan()
        plan.batches = plan.batches[:max_approvals]
        report(plan, _plan_in_words(plan))
    else:
        drained = drain_aloud(max_approvals)
        report(drained, _drain_in_words(drained))
        exit_unless(drained.ok)


@command()
@json_option
def list_command() -> None:
    """List the documents that RooQi lets us see. One approval."""
    prompt_person("approve in RooQi: list your documents")
    listing = session().queue.list_documents()
    rows = [
        (uuid, entry.get("title") or entry.get("name") or to_json(entry))
        for uuid, entry in listing.documents.items()
    ]
    report(listing, table(("document", "title"), rows))


@command()
@argument("document", help="A note's key, title or UUID.")
@json_option
def read_command(document: str) -> None:
    """Print a note's saved text, from RooQi. One approval."""
    prompt_person("approve in RooQi: read one note")
    reading = session().queue.read(document)
    if session().wants_json:
        print(to_json(reading))
    elif reading.text is None:
        warn("No text was found in RooQi's reply; set bridge.profile.text. The reply was:")
        print(to_json(reading.envelope))
    else:
        print_text(reading.text)
