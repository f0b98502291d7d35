"""Scans as `Queue` offers them, with their dry runs and forecasts; and steering a whole source."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Event
from typing import Any

from rooqi_queue import decisions
from rooqi_queue.config import Config
from rooqi_queue.config.sources import SourceSettings, checked_settings
from rooqi_queue.core.errors import StateError
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.journal.queries import source_jobs
from rooqi_queue.journal.store import Journal
from rooqi_queue.queueing import steering
from rooqi_queue.results.jobs import Cancelled
from rooqi_queue.results.sources import IngestReport
from rooqi_queue.review import review
from rooqi_queue.sources.ingest import dry_run_copy, scan_items, scan_source
from rooqi_queue.sources.list_sources import checked_items
from rooqi_queue.sources.registry import jobs_from, settings_for, settings_of
from rooqi_queue.sources.scan import Occasion
from rooqi_queue.sources.sync.memory import start_afresh_if_forgotten
from rooqi_queue.worker.lanes import approvals_left


def ingest(
    journal: Journal,
    config: Config,
    target: str,
    options: dict[str, Any],
    dry_run: bool,
    progress: Callable[[int], None] | None,
) -> IngestReport:
    source = settings_for(config, target, options)
    return _scan(journal, config, source, Occasion(Event(), progress=progress), dry_run)


def scan(
    journal: Journal, config: Config, source: SourceSettings, stop: Event | None
) -> IngestReport:
    return _scan(journal, config, source, Occasion(stop or Event(), is_scheduled=True))


def scan_now(journal: Journal, config: Config, label: str) -> IngestReport:
    return _scan(journal, config, settings_of(journal, config, label), Occasion(Event()))


def sync_items(
    journal: Journal,
    config: Config,
    name: str,
    items: Iterable[tuple[str, str, str]],
    options: dict[str, Any],
    *,
    complete: bool,
    dry_run: bool,
) -> IngestReport:
    source = checked_settings(options | {"name": name, "path": "."}, "Nothing was queued.")
    checked = checked_items(items)
    return _run(
        journal, config, lambda to: scan_items(to, config, source, checked, complete), dry_run
    )


def cancel_source(journal: Journal, config: Config, target: str) -> list[Cancelled]:
    with journal.writing():
        return steering.cancel(journal, jobs_from(journal, config, target, list(WAITING)))


def retry_source(journal: Journal, config: Config, target: str) -> list[int]:
    """An update says where it belongs, so one may land after a later one."""
    with journal.writing():
        freed = set(steering.retry(journal, jobs_from(journal, config, target, [State.BLOCKED])))
        cancelled = jobs_from(journal, config, target, [State.CANCELLED])
        for job in cancelled:
            if start_afresh_if_forgotten(journal, job):
                freed.add(job)
            elif job not in freed:
                with suppress(StateError):  # a replay, or a running note that is forgotten
                    freed.update(decisions.revive(journal, job, out_of_order=True))
    return decisions.rescan_freed(journal, config, sorted(freed))


def _scan(
    journal: Journal,
    config: Config,
    source: SourceSettings,
    occasion: Occasion,
    dry_run: bool = False,
) -> IngestReport:
    return _run(journal, config, lambda to: scan_source(to, config, source, occasion), dry_run)


def _run(
    journal: Journal, config: Config, work: Callable[[Journal], IngestReport], dry_run: bool
) -> IngestReport:
    if not dry_run:
        report = work(journal)
        with journal.reading():
            report.approvals_left = approvals_left(journal, config.bridge)
        return report
    with dry_run_copy(journal) as copy:
        with copy.reading():
            last_job = source_jobs.last_job(copy)
        report = _run(copy, config, work, dry_run=False)
        report.notes = review(
            copy, config, [], state=None, source=None, question=None, after=last_job, limit=None
        )
    for note in report.notes:
        note.job = None
    return report
