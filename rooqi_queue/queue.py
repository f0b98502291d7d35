"""The public `Queue`. Each method hands over to the module that does the work.

Those that are slow to load are imported where they are used, so that enqueueing starts quickly.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Self

from rooqi_queue import decisions, review
from rooqi_queue.audit.safekeeping import open_journal, start_afresh
from rooqi_queue.config import Config
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.jobs import MAX_SUBMISSION_BYTES, Job
from rooqi_queue.core.questions import Preview
from rooqi_queue.files import read_text
from rooqi_queue.journal.queries.review import question_counts
from rooqi_queue.journal.store import Journal
from rooqi_queue.queueing import intake
from rooqi_queue.queueing.records import list_jobs, load_job
from rooqi_queue.queueing.resolve_id import find_job, resolve_filter
from rooqi_queue.results.audit import (
    Backup,
    CommandFiles,
    Forgotten,
    PullCost,
    RemoteCheck,
    Replayed,
    Restored,
    SavedNotes,
    Verification,
)
from rooqi_queue.results.browsing import Found, Glance, Trail
from rooqi_queue.results.filters import EVERYTHING, Filter, check_count, check_page
from rooqi_queue.results.history import (
    Attempt,
    BatchSummary,
    Bucket,
    Detail,
    Excerpt,
    LogEntry,
    LogPage,
    SearchPage,
)
from rooqi_queue.results.jobs import Cancelled, JobRecord, Receipt, Status, wait_for_end
from rooqi_queue.results.sending import DrainPlan, DrainReport, Listing, Reading, WorkerStatus
from rooqi_queue.results.sources import IngestReport, SourceStatus

if TYPE_CHECKING:
    from rooqi_queue.bridge.base import Bridge
    from rooqi_queue.worker.narrator import Listener
    from rooqi_queue.worker.runner import BridgeRunner

AnyPath = str | os.PathLike[str]


class Queue:
    """A journal of jobs for RooQi. Threads may share one Queue, and processes one journal.

    with Queue("journal.db") as queue:
        queue.enqueue(Note(title="Reading notes", text="…", key="book-42"))
        report = queue.drain()
    """

    def __init__(
        self,
        journal: AnyPath | Journal | None = None,
        *,
        bridge: "Bridge | None" = None,
        config: Config | None = None,
    ) -> None:
        """Open a journal, creating it on first use. `journal` and `bridge` override `config`."""
        self.config = config or Config()
        if not isinstance(journal, Journal):
            journal = open_journal(journal or self.config.journal_path)
        self.journal = journal
        self._bridge = bridge

    @classmethod
    def from_config(cls, path: AnyPath | None = None) -> Self:
        """The queue that the command line would use."""
        return cls(config=Config.load(path))

    @property
    def bridge(self) -> "Bridge":
        from rooqi_queue.bridge.configured import configured_bridge

        if self._bridge is None:
            self._bridge = configured_bridge(self.config, self.journal.beside("spool"))
        return self._bridge

    def runner(self) -> "BridgeRunner":
        """For the worker and the audit: access to the bridge, one batch at a time."""
        from rooqi_queue.worker.runner import BridgeRunner

        return BridgeRunner(self.journal, self.bridge, self.config.bridge)

    def close(self) -> None:
        self.journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Adding jobs. None of this opens a window.

    def enqueue(self, job: Job, *, source: str | None = None) -> Receipt:
        """Journal a job durably. The same key and content returns the first job."""
        return intake.enqueue(self.journal, self.config.provenance, [("", job)], source=source)[0]

    def enqueue_many(self, jobs: Iterable[Job], *, key: str | None = None) -> list[Receipt]:
        """Journal all of the jobs in one commit or, if one is refused, none of them.

        A `key` K stands for this very list, and the nth job gets the key K/n unless it has one.
        """
        # Listed first, so that a slow generator does not keep other writers waiting.
        placed = [(f"item {number}: ", job) for number, job in enumerate(jobs, 1)]
        return intake.enqueue(self.journal, self.config.provenance, placed, key)

    def submit(self, path: AnyPath, *, hold: bool = False) -> list[Receipt]:
        """Enqueue the vendor's `commands.json` or `pdf-commands.json`, or JSON Lines of jobs."""
        name = os.fspath(path)
        return self.submit_text(read_text(name, MAX_SUBMISSION_BYTES), name, hold=hold)

    def submit_text(
        self, text: str, name: str = "the input", *, hold: bool = False
    ) -> list[Receipt]:
        from rooqi_queue.core.submission import placed_jobs

        jobs = placed_jobs(text, name, hold=hold)
        return intake.enqueue(self.journal, self.config.provenance, jobs)

    # Folders, feeds and tables.

    def ingest(
        self,
        target: AnyPath,
        *,
        dry_run: bool = False,
        progress: Callable[[int], None] | None = None,
        **options: Any,
    ) -> IngestReport:
        """Queue what is new or changed in a folder, file or feed, or a configured source.

        `options` are those of a `[[source]]`. Files are taken at once, however fresh.
        One that cannot be read is listed in the report's `problems`, and the rest go on.
        A dry run gives each note in `notes`. `progress` is told how many items have been read.
        """
        from rooqi_queue.scanning import ingest

        return ingest(self.journal, self.config, os.fspath(target), options, dry_run, progress)

    def scan(self, source: SourceSettings, stop: Event | None = None) -> IngestReport:
        """A scheduled scan: it leaves files that changed lately, and gives each problem once.

        Raises QueueError if the source as a whole fails; a FetchError may have `retry_after`.
        """
        from rooqi_queue.scanning import scan

        return scan(self.journal, self.config, source, stop)

    def scan_now(self, label: str) -> IngestReport:
        """Ingest one of `sources()`, with its settings or the options of its last `ingest`."""
        from rooqi_queue.scanning import scan_now

        return scan_now(self.journal, self.config, label)

    def sync(
        self,
        name: str,
        items: Iterable[tuple[str, str, str]],
        *,
        complete: bool = False,
        dry_run: bool = False,
        **options: Any,
    ) -> IngestReport:
        """Sync (key, title, text) items as a table's rows are. A key names an item for life.

        With `complete`, items of earlier calls that are missing now are recorded as deleted.
        """
        from rooqi_queue.scanning import sync_items

        return sync_items(
            self.journal, self.config, name, items, options, complete=complete, dry_run=dry_run
        )

    def cancel_source(self, target: AnyPath) -> list[Cancelled]:
        """Cancel all that waits from a source's name, a URL, or any folder or file ingested."""
        from rooqi_queue.scanning import cancel_source

        return cancel_source(self.journal, self.config, os.fspath(target))

    def retry_source(self, target: AnyPath) -> list[int]:
        """Free all that is cancelled or blocked of a source, named as for `cancel_source`."""
        from rooqi_queue.scanning import retry_source

        return retry_source(self.journal, self.config, os.fspath(target))

    def current_paths(self, jobs: Iterable[int]) -> dict[int, str]:
        """Where the file of each of these jobs is now. A job's `place` is where it was then."""
        from rooqi_queue.sources.registry import current_places

        return current_places(self.journal, list(jobs))

    def sources(self) -> list[SourceStatus]:
        """The last scan of each `[[source]]` and of all else ever ingested, and the next."""
        from rooqi_queue.sources.scheduled import source_statuses

        return source_statuses(self.journal, self.config)

    # Looking at jobs, and deciding about them.

    def status(self) -> Status:
        from rooqi_queue.worker.reports import status

        return status(self.journal, self.config.bridge)

    def job(self, job: int | str) -> JobRecord:
        with self.journal.reading():
            return load_job(self.journal, find_job(self.journal, job))

    def jobs(
        self,
        state: str | None = None,
        *,
        source: str | None = None,
        where: Filter = EVERYTHING,
        before: int | None = None,
        limit: int | None = 100,
    ) -> list[JobRecord]:
        """Newest first. For the next page, pass the last job's number as `before`."""
        check_count(limit)
        with self.journal.reading():
            where = resolve_filter(self.journal, where.narrowed(state, source))
            return list_jobs(self.journal, where, before, limit)

    def wait(self, job: int | str, timeout: float | None = None) -> JobRecord:
        """Wait until some worker has left the job done, blocked or cancelled.

        A PDF read's reply is then in `result`. Raises TimeoutError after `timeout` seconds.
        """
        return wait_for_end(lambda: self.job(job), timeout)

    def review(
        self,
        *jobs: int | str,
        state: str | None = None,
        source: str | None = None,
        question: str | None = None,
        after: int = 0,
        limit: int | None = None,
    ) -> list[Preview]:
        """What is held or waiting, oldest first. `after` takes a page's last job."""
        selection = {"state": state, "source": source, "question": question}
        return review.review(self.journal, self.config, jobs, **selection, after=after, limit=limit)

    def waiting(
        self, *, state: str = "held", source: str | None = None, question: str | None = None
    ) -> list[int]:
        """Only the numbers of the jobs that `review` would show."""
        with self.journal.reading():
            return review.select_jobs(self.journal, self.config, (), [state], source, question)

    def questions(self) -> dict[str, int]:
        """How many held jobs ask each kind of question."""
        with self.journal.reading():
            return question_counts(self.journal)

    def release(
        self,
        *jobs: int | str,
        source: str | None = None,
        question: str | None = None,
        everything: bool = False,
        same: bool = False,
    ) -> list[int]:
        """Let held jobs go as shown or, with `same`, to the notes that their questions name."""
        selection = {"source": source, "question": question}
        return review.release(
            self.journal, self.config, jobs, **selection, everything=everything, same=same
        )

    def retry(
        self, job: int | str | None = None, *more: int | str, out_of_order: bool = False
    ) -> list[int]:
        """Free blocked or cancelled jobs, or else every blocked one, under the same IDs.

        Raises OutOfOrderError if a job's text would land after text that was queued later.
        """
        names = [name for name in (job, *more) if name is not None]
        freed = decisions.retry(self.journal, names, out_of_order=out_of_order)
        return decisions.rescan_freed(self.journal, self.config, freed)

    def cancel(
        self,
        job: int | str | None = None,
        *more: int | str,
        question: str | None = None,
        dry_run: bool = False,
    ) -> list[Cancelled]:
        """Cancel what waits of these jobs, and the jobs that depend on them."""
        names = [name for name in (job, *more) if name is not None]
        return decisions.cancel(self.journal, names, question, dry_run=dry_run)

    def resolve(self, job: int | str, *, present: bool, seen: str | None = None) -> list[int]:
        """Say that a blocked or uncertain write is in RooQi, or is not and needs a new ID.

        With `seen`, the job's `unsettled_write` when you looked, it refuses if that has changed.
        """
        return decisions.resolve(self.journal, job, present=present, seen=seen)

    def recreate(self, job: int | str) -> Replayed:
        """Queue a deleted note again, whole. `job` is the one that its loss has blocked."""
        from rooqi_queue.audit.missing_notes import recreate

        return recreate(self.journal, job)

    def stop_syncing(self, job: int | str) -> list[Cancelled]:
        """Give up a deleted note: cancel what waits for it, and let no scan add to it."""
        from rooqi_queue.audit.missing_notes import stop_syncing

        return stop_syncing(self.journal, job)

    def pause(self) -> None:
        """No worker sends another batch until `resume`. Jobs are still accepted."""
        self.journal.set("paused", True)

    def resume(self) -> None:
        """Undo `pause`, and end the quiet that `work` keeps after a denial."""
        from rooqi_queue.journal.writes.worker_state import resume

        resume(self.journal)

    # Whatever opens RooQi's approval window, and what that would cost.

    def drain(
        self,
        max_approvals: int | None = None,
        *,
        listener: "Listener | None" = None,
        stop: Event | None = None,
    ) -> DrainReport:
        """Send, retry and reconcile until nothing more can be sent, or nobody approves.

        `listener` hears of each Window before it opens, and of any wait, in a sentence.
        Setting `stop` from another thread ends the drain cleanly.
        """
        from rooqi_queue.worker.drain import Drain

        def may_open(opened: int) -> bool:
            return max_approvals is None or opened < max_approvals

        return Drain(self.runner(), stop or Event(), may_open, listener).run()

    def plan(self, batches: int = 50) -> DrainPlan:
        """What a drain would cost, and its first batches. It opens no window."""
        from rooqi_queue.worker.reports import plan_drain

        check_page(batches)
        return plan_drain(self.journal, self.config.bridge, batches)

    def check_bridge(self) -> None:
        """Raise BridgeError if RooQi cannot be reached now. It opens no window."""
        self.runner().check_bridge()

    def list_documents(self) -> Listing:
        """Ask RooQi for the documents that it lets us see. It costs one approval."""
        from rooqi_queue.worker.asking import list_documents

        return list_documents(self.runner())

    def read(self, document: str) -> Reading:
        """Ask RooQi for a note's saved text, by its UUID or key. It costs one approval."""
        from rooqi_queue.worker.asking import read_note

        return read_note(self.runner(), document)

    def pull(
        self,
        folder: AnyPath,
        *,
        agree: Callable[[PullCost], bool] = lambda cost: True,
        stop: Event | None = None,
    ) -> SavedNotes:
        """Save the notes that RooQi shows us as Markdown files. `agree` hears the cost first."""
        from rooqi_queue.audit.pull import pull

        return pull(self.runner(), Path(folder), agree, stop or Event())

    def work(self, stop: Event | None = None, wake: Event | None = None) -> None:
        """Run the sources' schedules and drain under the approval policy, until `stop` is set.

        Setting `wake` drains at once, whatever the linger, hours, budget or quiet, though not
        while paused; it is cleared when seen. Raises StateError if another `work` is running.
        """
        from rooqi_queue.audit.backups import Rotation
        from rooqi_queue.sources.scheduler import Scheduler
        from rooqi_queue.worker.notifications import Notifier
        from rooqi_queue.worker.unattended import keep_sending, sole_worker
        from rooqi_queue.worker.worker import Worker

        journal, config, stop, wake = self.journal, self.config, stop or Event(), wake or Event()
        notify = Notifier(config.notify).notify_aside
        worker = Worker(self.runner(), config.worker, notify, stop, wake)
        rotation = Rotation(journal, config.journal.backups)

        def tidy() -> bool:
            rotation.back_up_if_due()
            return self.index(0.2) > 0  # a little at a time, so that a new job is not kept waiting

        with sole_worker(journal), Scheduler(journal, config, notify).running():
            keep_sending(journal, worker, stop, wake, tidy)

    def worker_status(self) -> WorkerStatus:
        """Whether `work` is running, and what holds it back or would, by these settings."""
        from rooqi_queue.worker.unattended import worker_status

        return worker_status(self.journal, self.config.worker)

    # What was written, when and by what.

    def show(self, id: int | str, *, at: datetime | None = None) -> Detail:
        """Everything about a job, operation, request, document or batch, by any of its IDs.

        With `at`, a document, or a job's document, as we had written it by then.
        """
        from rooqi_queue.audit.show import show

        with self.journal.reading():
            return show(self.journal, id, at)

    def log(
        self,
        where: Filter = EVERYTHING,
        *,
        before: str | None = None,
        after: str | None = None,
        limit: int = 50,
    ) -> LogPage:
        """The latest entries. `before` takes a page's `older`, and `after` its `newer`."""
        from rooqi_queue.audit.log import read_log

        return read_log(self.journal, where, before, after, limit)

    def follow(
        self, where: Filter = EVERYTHING, *, after: str | None = None, stop: Event | None = None
    ) -> Iterator[LogEntry]:
        """Entries as they happen, from now or from `after`, until `stop` is set."""
        from rooqi_queue.audit.log import follow

        return follow(self.journal, where, after or self.log(where, limit=1).newer, stop or Event())

    def search(
        self,
        query: str,
        where: Filter = EVERYTHING,
        *,
        phrase: bool = False,
        before: int | None = None,
        limit: int = 20,
    ) -> SearchPage:
        """Jobs whose title and text hold every word; with `phrase`, one after the other."""
        from rooqi_queue.audit.search import search

        check_page(limit, before)
        return search(self.journal, query, where, before, limit, phrase=phrase)

    def index(self, seconds: float | None = None) -> int:
        """Bring the search index up to date, for about `seconds` at most. Returns the jobs left.

        This only makes searches quicker. They are right without it.
        """
        from rooqi_queue.audit.search import update_index

        return update_index(self.journal, seconds)

    def attempts(self, where: Filter = EVERYTHING) -> Iterator[Attempt]:
        """All that was sent, oldest first, each with its request and envelope."""
        from rooqi_queue.audit.log import each_attempt

        return each_attempt(self.journal, where)

    def export(self, where: Filter = EVERYTHING, *, format: str = "jsonl") -> Iterator[bytes]:
        """`attempts` as the lines of a `jsonl` or `csv` file."""
        from rooqi_queue.audit.export import encoded

        return encoded(self.attempts(where), format)

    def export_file(
        self, path: AnyPath, where: Filter = EVERYTHING, *, format: str = "jsonl"
    ) -> int:
        """`export` into a file that only its owner can read. Returns the number of attempts."""
        from rooqi_queue.audit.export import save

        return save(self.journal, self.attempts(where), Path(path), format)

    def export_markdown(self, folder: AnyPath, where: Filter = EVERYTHING) -> SavedNotes:
        """Save what the journal says was written, a file for each note. It opens no window."""
        from rooqi_queue.audit.pull import export_markdown

        return export_markdown(self.journal, Path(folder), where)

    def batch_fill(self) -> float:
        """How full the last 100 batches were, as a share of 16 requests."""
        from rooqi_queue.journal.queries.activity import batch_fill

        return batch_fill(self.journal)

    def activity(
        self,
        since: datetime | None = None,
        until: datetime | None = None,
        bucket: timedelta = timedelta(hours=1),
    ) -> list[Bucket]:
        """Writes and approvals in each bucket from `since` on. By default, the last 24 buckets."""
        from rooqi_queue.journal.queries.activity import activity

        until = until or datetime.fromtimestamp(self.journal.now(), UTC)
        with self.journal.reading():
            return activity(self.journal, since or until - 24 * bucket, until, bucket)

    # For the dashboard: the same history, a screenful at a time.

    def glance(self) -> Glance:
        """The counts and the open batch, without the forecast that `status` works out."""
        from rooqi_queue.audit.browsing import glance

        return glance(self.journal)

    def waiting_by_source(self) -> dict[str, dict[str, int]]:
        """How many of each source's jobs are in each waiting state."""
        from rooqi_queue.audit.browsing import waiting_by_source

        return waiting_by_source(self.journal)

    def find(self, name: str) -> list[Found]:
        """Every job, batch and document that `name` may mean, where `show` wants just one."""
        from rooqi_queue.audit.browsing import find

        return find(self.journal, name)

    def batches(self, *, before: int | None = None, limit: int = 50) -> list[BatchSummary]:
        """Newest first."""
        from rooqi_queue.journal.queries.activity import latest_batches

        with self.journal.reading():
            return latest_batches(self.journal, before, limit)

    def trail(self, job: int | str, *, page: int | None = None) -> Trail:
        """A page of a job's timeline, by default the last."""
        from rooqi_queue.audit.browsing import trail

        return trail(self.journal, job, page)

    def excerpt(self, subject: int | str, *, start: int = 0, limit: int = 25) -> Excerpt:
        """Parts of a job, by its number, or of a document, by its UUID."""
        from rooqi_queue.audit.show import excerpt

        with self.journal.reading():
            return excerpt(self.journal, subject, start, limit)

    def note_end(self, document: str, before: int | None = None) -> str:
        """The last few appends to a note, written or waiting, from jobs before that one."""
        from rooqi_queue.audit.browsing import note_end

        return note_end(self.journal, document, before)

    def listed_titles(self) -> dict[str, str]:
        """By UUID, as the latest `list_documents` gave them. It opens no window."""
        from rooqi_queue.audit.browsing import listed_titles

        return listed_titles(self.journal)

    # Proof, replay, forget and backup. `ids` are whatever `show` takes: a key names its job,
    # and a document all of its jobs.

    def verify(self, head: str | None = None) -> Verification:
        """Check the journal against its history. The result's `ok` says how that went.

        `head` is one that an earlier check gave, and must still be in the chain.
        """
        from rooqi_queue.audit.verify import verify

        return verify(self.journal, head)

    def verify_remote(
        self,
        *ids: int | str,
        where: Filter | None = None,
        everything: bool = False,
        dry_run: bool = False,
        stop: Event | None = None,
    ) -> RemoteCheck:
        """Read notes back from RooQi. A dry run gives only the cost in approvals."""
        from rooqi_queue.audit.remote import plan_check, run_check
        from rooqi_queue.audit.replay import choose

        runner = self.runner()
        with self.journal.reading():
            check = plan_check(runner, choose(self.journal, ids, where, everything))
        if check.notes and not dry_run:
            run_check(runner, check, stop or Event())
        return check

    def replay(
        self, *ids: int | str, where: Filter | None = None, everything: bool = False
    ) -> Replayed:
        """Queue writes that are done again, under their own operation IDs. `drain` sends them."""
        from rooqi_queue.audit.replay import choose, queue_replay

        with self.journal.writing():
            return queue_replay(self.journal, choose(self.journal, ids, where, everything))

    def replay_commands(
        self,
        folder: AnyPath,
        *ids: int | str,
        where: Filter | None = None,
        everything: bool = False,
    ) -> CommandFiles:
        """Write the recorded batches as files for plain `rooqi`. Nothing is queued."""
        from rooqi_queue.audit.commands import write_commands
        from rooqi_queue.audit.replay import choose

        with self.journal.reading():
            choice = choose(self.journal, ids, where, everything)
            return write_commands(self.journal, choice, Path(folder).expanduser())

    def forget(
        self, *ids: int | str, before: datetime | None = None, dry_run: bool = False
    ) -> Forgotten:
        """Erase these documents' text, or that of the jobs which ended `before` a time.

        A job stands for its whole document. RooQi, and backups that you made, keep their copy.
        """
        from rooqi_queue.audit.forget import forget

        return forget(self.journal, ids, before, dry_run=dry_run)

    def backup(self, path: AnyPath, *, overwrite: bool = False) -> Backup:
        """Copy the journal, also while a worker runs. In a folder, the copy gets a dated name."""
        from rooqi_queue.audit.backups import back_up

        return back_up(self.journal, os.fspath(path), overwrite=overwrite)

    @staticmethod
    def restore(backup: AnyPath, journal: AnyPath | None = None) -> Restored:
        """Check a backup and make it the journal, which nothing may have open.

        A journal that is there is kept beside it, under another name.
        """
        from rooqi_queue.audit.backups import restore

        target = Path(journal or Config().journal_path)
        return restore(Path(backup).expanduser().resolve(), target.expanduser().resolve())

    @staticmethod
    def start_afresh(journal: AnyPath | None = None) -> None:
        """Give up a journal that is lost. What is queued or ingested again is written again."""
        start_afresh(Path(journal or Config().journal_path).expanduser().resolve())
