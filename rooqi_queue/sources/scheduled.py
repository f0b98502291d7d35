"""The status of every source: its last scan and, if `work` schedules it, the next."""

from rooqi_queue.config import Config, feed_urls
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.schedule import next_scan
from rooqi_queue.files import printable_name
from rooqi_queue.journal.queries.job_records import moment
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import worker_state
from rooqi_queue.results.sources import SourceStatus
from rooqi_queue.sources import registry
from rooqi_queue.sources.places import Places
from rooqi_queue.sources.scheduler import latest_config, schedule_of


def source_statuses(journal: Journal, config: Config) -> list[SourceStatus]:
    """The `[[source]]`s, and then whatever else has been ingested or synced."""
    places, config = Places(journal.namespace), latest_config(config)
    scanned = {found.key: found for found in registry.scanned(journal)}
    keys = [registry.key_of(places, config, source) for source in config.source]
    statuses = []
    for source, key in zip(config.source, keys, strict=True):
        run = worker_state.last_run(journal, source.label)
        status = _status(source, scanned[key].last if key in scanned else None)
        status.next_run = moment(next_scan(schedule_of(source), run, journal.now()))
        status.can_scan = True
        if run and (key not in scanned or scanned[key].last.at <= run.finished_at):
            status.last_run = moment(run.started_at)
            status.last_error = str(run.error) if run.error else None
            status.last_result, status.failures = None if run.failures else run.counts, run.failures
        statuses.append(status)
    labels = {source.label for source in config.source}
    others = (found for key, found in scanned.items() if key not in keys)
    plain = (
        _status(found.settings, found.last)
        for found in others
        if found.settings.label not in labels
    )
    return statuses + sorted(plain, key=lambda status: status.label)


def _status(source: SourceSettings, last: registry.LastScan | None) -> SourceStatus:
    target = printable_name(source.path or feed_urls.label(source.url or ""))
    status = SourceStatus(printable_name(source.label), None, None, None, 0, None, target)
    if last:
        status.last_run, status.last_result = moment(last.at), last.counts
        status.can_scan = last.can_repeat
        if source.path and not last.can_repeat:  # a Python caller's items are nowhere on disk
            status.target = status.label
        status.problems = [(place, str(message)) for place, message in last.problems]
        status.left_out, status.left_out_counts = last.left_out, last.left_out_counts
    return status
