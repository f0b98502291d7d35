"""Running one scan of any source."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event

from rooqi_queue.config import Config
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.errors import InputError, QueueError
from rooqi_queue.core.messages import msg
from rooqi_queue.files import about, printable_name, why_unreadable
from rooqi_queue.journal import copying
from rooqi_queue.journal.database import connect
from rooqi_queue.journal.queries import sync_items
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import sync
from rooqi_queue.locks import lock_file, wait_for_lock
from rooqi_queue.results.sources import IngestReport
from rooqi_queue.sources import list_sources, registry
from rooqi_queue.sources.folder_scan import FolderScan
from rooqi_queue.sources.items import Item
from rooqi_queue.sources.kinds import FOLDER, KINDS, kind_of
from rooqi_queue.sources.list_scan import scan_list
from rooqi_queue.sources.places import CALLERS, EXPORTS, FEEDS, MEMOS, NOTES, Places, true_path
from rooqi_queue.sources.scan import PLACES_KEPT, Occasion, Scan, Target


def scan_source(
    journal: Journal, config: Config, source: SourceSettings, occasion: Occasion
) -> IngestReport:
    if source.path:
        target = _on_disk(journal, source, config.locate(source.path))
    else:
        key = Places(journal.namespace).key(FEEDS, [source.address])
        fetched = list_sources.download_feed(journal, source, key, occasion.is_scheduled)
        target = Target(key, key, source.label, partial(list_sources.scan_feed, fetched=fetched))
    return _run(journal, config, source, occasion, target)


def scan_items(
    journal: Journal, config: Config, source: SourceSettings, items: list[Item], complete: bool
) -> IngestReport:
    """Those that a Python caller hands over."""
    key = Places(journal.namespace).key(CALLERS, [source.label])
    work = partial(scan_list, name=source.label, read=lambda: items, is_complete=complete)
    return _run(journal, config, source, Occasion(Event()), Target(key, key, source.label, work))


def scan_sources_of(journal: Journal, config: Config, keys: list[bytes]) -> None:
    for found in list(registry.scanned(journal)):
        if any(key.startswith(found.prefix) for key in keys):
            with suppress(QueueError):  # the next scan of that source will say what is wrong
                source = registry.settings_of(journal, config, printable_name(found.settings.label))
                scan_source(journal, config, source, Occasion(Event()))


@contextmanager
def dry_run_copy(journal: Journal) -> Iterator[Journal]:
    """A dry run is a real scan of a copy of the journal, so it is exact and holds up no writer."""
    with copying.draft_beside(journal.path) as draft:
        with journal.explained(), closing(connect(journal.path)) as source:
            copying.copy_open(source, draft)
        with closing(Journal(draft, journal.clock)) as copy:
            copy.connection.execute("PRAGMA synchronous=OFF")  # it need not outlast a power cut
            yield copy


def _on_disk(journal: Journal, source: SourceSettings, named: Path) -> Target:
    try:
        named.stat()
    except OSError as error:
        raise InputError(about(named, why_unreadable(error))) from None
    places, path = Places(journal.namespace), true_path(named)
    if (kind := kind_of(path) or kind_of(named)) is None:
        cause = msg(
            "Only folders and these files can be ingested: {suffixes}. "
            "`rooqi-queue add --file` takes any other text.",
            suffixes=" ".join(suffix for known in KINDS for suffix in known.suffixes),
        )
        raise InputError(about(named, cause))
    # A file's name may be its title, and a job's source cannot be forgotten.
    origin = printable_name(source.label if path.is_dir() else source.name or path.parent)
    key = places.of_path(NOTES, path)
    with journal.reading():
        is_synced_as_notes = sync_items.has_records_under(journal, key)
    # Reading it as an export now would write its text again.
    if kind is FOLDER or (kind.is_export and is_synced_as_notes):
        return Target(key, key, origin, lambda scan: FolderScan(scan, path).run())
    prefix = places.key(EXPORTS, [kind.module]) if kind.is_export else places.of_listing(path)
    return Target(key, prefix, origin, partial(list_sources.scan_file, kind=kind, path=path))


def _run(
    journal: Journal, config: Config, source: SourceSettings, occasion: Occasion, target: Target
) -> IngestReport:
    with journal.explained():
        lock = lock_file(journal.beside("scan"))
    with lock:  # scans take turns, since two sources may hold the same file
        if not wait_for_lock(lock, occasion.stop) or occasion.stop.is_set():
            return IngestReport(printable_name(source.label))
        scan = Scan(journal, config, source, occasion, target)
        target.work(scan)
        report = scan.report
        report.problems = [str(problem.message) for problem in scan.problems]
        if occasion.is_scheduled:
            report.problems = _not_yet_reported(scan, report.problems)
        if not occasion.stop.is_set():
            last = registry.LastScan(
                journal.now(),
                counts=report.changes(),
                problems=[(found.place, found.message) for found in scan.problems[:PLACES_KEPT]],
                left_out=[(found.place, found.reason) for found in scan.left_out],
                left_out_counts=report.left_out,
            )
            registry.remember(journal, target.key, target.prefix, source, last)
    return report


def _not_yet_reported(scan: Scan, problems: list[str]) -> list[str]:
    key = scan.places.key(MEMOS, ("problems", scan.source.label))
    by_digest = {scan.places.part(problem).hex(): problem for problem in problems}
    reported = set(sync.memo(scan.journal, key) or ())
    sync.put_memo(scan.journal, key, sorted(by_digest) or None)
    return [problem for digest, problem in by_digest.items() if digest not in reported]
