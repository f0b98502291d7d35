"""`source add`, `source list` and `source remove`."""

import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final

from click import argument, group, option

from rooqi_queue.cli.ingest import findings
from rooqi_queue.cli.options import (
    PATH_OR_NAME,
    flag,
    json_option,
    pattern_options,
    several,
    yes_flag,
)
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import (
    Lines,
    agrees,
    counted,
    exit_unless,
    progress,
    report,
    say,
    table,
    warn,
)
from rooqi_queue.core.errors import InputError
from rooqi_queue.results.sources import SourceStatus
from rooqi_queue.setup import launchd

if TYPE_CHECKING:
    from rooqi_queue.setup.sources import Candidate

_TITLES_SHOWN: Final = 5

answer_options = several(
    option(
        "--from-now/--backlog",
        default=None,
        help="Leave out, or write, the entries that a feed has now. With --yes: --from-now.",
    ),
    yes_flag(help="Ask nothing; options give the answers."),
)


@group(no_args_is_help=False)
def source_command() -> None:
    """Add, list and remove what `work` keeps in sync."""


@source_command.command()
@argument(
    "target",
    type=PATH_OR_NAME,
    metavar="PATH_OR_URL",
    help="A folder, an export, a table, a feed, a page that links to one, or an OPML list.",
)
@option("--name", help="What other commands call it.")
@option("--every", metavar="TIME", help="How often to scan it. Default: 15m.")
@pattern_options
@flag("--hold", help="Hold its jobs for `review`.")
@option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="Any other key of a [[source]].")
@answer_options
def add_command(
    target: str, pairs: tuple[str, ...], from_now: bool | None, yes: bool, **named: Any
) -> None:
    """Add a folder, export, table or feed to keep in sync.

    It shows what the first run would write, asks, adds a [[source]] to the config and queues that
    run. A feed starts from now: its present entries that have no date become cancelled jobs.
    """
    from rooqi_queue.setup.sources import parse_settings

    options = parse_settings(pairs) | {key: value for key, value in named.items() if value}
    session().config = session().config_file.load()  # the file need not exist yet
    exit_unless(add_source(target, options, from_now=from_now, yes=yes))
    say(next_step())


def add_source(
    target: str, options: Mapping[str, Any], *, from_now: bool | None, yes: bool
) -> bool:
    """False if the person said no, or if some feeds of a list could not be read."""
    from rooqi_queue.setup import sources

    file = session().config_file
    found, known = sources.candidates(file.load(), target, options)
    for label in known:
        say(f"{label} is a source already, and keeps its settings.")
    _scan(found, dry_run=True)
    if len(found) == 1 and not known and found[0].error:
        raise InputError(f"{found[0].error} Nothing was added.")
    for failed in (source for source in found if source.error):
        warn(f"Not added: {failed.error}")
    if not (new := [source for source in found if not source.error]):
        return not found
    _show_first_run(new)
    backlog = [source for source in new if source.has_backlog]
    if backlog and from_now is None:
        from_now = yes or agrees("Start from now, and leave out the present entries?", default=True)
    if backlog and from_now:
        say("Only entries that appear from now on will be written. --backlog takes these too.")
    if not (yes or agrees(f"Add {'it' if len(new) == 1 else f'these {len(new)}'}?")):
        say("Nothing was added, and nothing was queued.")
        return False
    if from_now:
        with progress("Feeds read") as show:
            sources.skip_backlogs(session().queue, backlog, show)
    file.add_sources([source.fields for source in new])
    say(f"Added {counted(len(new), 'source')} to {file.path}.")
    _scan([source for source in new if source.report.jobs], dry_run=False)
    if jobs := sum(source.report.jobs for source in new):
        say(f"Queued {counted(jobs, 'job')}. `rooqi-queue drain` sends what waits.")
    if held := sum(source.report.held for source in new):
        say(f"{held:,} of them will wait until you have run `rooqi-queue review`.")
    for failed in (source for source in new if source.error):
        warn(f"Its first run failed, and `work` will try again: {failed.error}")
    return not any(source.error for source in found)


def _scan(candidates: Sequence["Candidate"], *, dry_run: bool) -> None:
    from rooqi_queue.setup import sources

    with progress("Feeds read" if len(candidates) > 1 else "Notes read") as show:
        sources.scan(session().queue, candidates, show, dry_run=dry_run)


def _show_first_run(candidates: Sequence["Candidate"]) -> None:
    for candidate in candidates:
        warn(*candidate.report.problems)
        say(*findings(candidate.report))
        if len(candidates) == 1:
            # A running note has a job for each item, and is named once.
            titles = list(dict.fromkeys(note.title for note in candidate.report.notes))
            say(*(f"  {title}" for title in titles[:_TITLES_SHOWN]))
            if (more := len(titles) - _TITLES_SHOWN) > 0:
                say(f"  … and {more:,} more, which `ingest --dry-run` shows.")
    say(_cost(candidates))


def _cost(candidates: Sequence["Candidate"]) -> str:
    if not (jobs := sum(candidate.report.jobs for candidate in candidates)):
        return "The first run would write nothing."
    # They were tried on one copy of the journal, so the last forecast covers them all.
    cost = counted(max(candidate.report.approvals_left for candidate in candidates), "approval")
    held = sum(candidate.report.held for candidate in candidates)
    holding = f" It would hold {held:,} for you to review." if held else ""
    return f"The first run would queue {counted(jobs, 'job')}, for about {cost}.{holding}"


def next_step() -> str:
    if session().queue.worker_status().running:
        return "The running worker keeps the sources in sync."
    command = "agent install" if launchd.is_available() else "work"
    return f"To keep the sources in sync, run `rooqi-queue {command}`."


@source_command.command()
@json_option
def list_command() -> None:
    """List the sources, with their last and next runs."""
    labels = {source.label for source in session().config.source}
    sources = [source for source in session().queue.sources() if source.label in labels]
    none = "There are no sources. Add one with `rooqi-queue source add PATH_OR_URL`."
    report(sources, _sources_in_words(sources) if sources else none)


def _sources_in_words(sources: list[SourceStatus]) -> Lines:
    is_running, rows = session().queue.worker_status().running, []
    for source in sources:
        next_run = source.next_run if is_running else ""
        rows.append((source.label, source.last_run or "never", next_run, _outcome(source)))
    yield from table(("SOURCE", "LAST RUN", "NEXT RUN", "RESULT"), rows)
    if not is_running:
        yield next_step()


def _outcome(source: SourceStatus) -> str:
    if unreadable := (source.last_result or {}).get("unreadable"):
        return source.last_error or f"{unreadable:,} unreadable"
    return source.last_error or ("ok" if source.last_run else "")


@source_command.command()
@argument("target", metavar="SOURCE", help="Its name, path or address.")
def remove_command(target: str) -> None:
    """Stop syncing a source.

    Its notes stay in RooQi, and adding it again doubles none.
    """
    from rooqi_queue.setup.sources import find

    file = session().config_file
    label = find(file.load(), target).label
    file.remove_source(label)
    say(f"Removed {label} from {file.path}. Its notes stay in RooQi.")
    say(f"To drop what it has queued, run `rooqi-queue cancel --source {shlex.quote(label)}`.")
