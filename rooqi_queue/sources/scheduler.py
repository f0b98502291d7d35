"""Running sources on their schedules, beside the sending and beside each other."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Semaphore, Thread
from typing import Final

from rooqi_queue.config import Config
from rooqi_queue.config.sources import DEFAULT_INTERVAL, SourceSettings
from rooqi_queue.core.errors import InputError, JournalError, QueueError
from rooqi_queue.core.messages import Message, msg
from rooqi_queue.core.schedule import Schedule, SourceRun, next_scan, parse_cron, parse_interval
from rooqi_queue.files import printable_name
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import worker_state
from rooqi_queue.sources.places import true_path

log = logging.getLogger(__name__)

FAILURES_TO_TELL: Final = 3
_AT_ONCE: Final = 8  # each scan needs a connection, and launchd allows 256 open files
_TICK: Final = 0.5  # a long sleep would not count the time that the laptop slept
_GRACE: Final = 5.0
# For the log file, from which `forget` could not erase a name.
_UNNAMED_PROBLEM: Final = "A file or entry cannot be read. `rooqi-queue ingest` names it."
_UNNAMED_FAILURE: Final = "`rooqi-queue status` says why."
_QUOTED = re.compile(r"""(?<!\w)(['"]).*?(?<!\\)\1(?!\w)""")

Notify = Callable[[str, str], None]  # an event's kind, and a sentence


def schedule_of(source: SourceSettings) -> Schedule:
    if source.cron is not None:
        return parse_cron(source.cron, source.timezone)
    return parse_interval(source.every or DEFAULT_INTERVAL)


def latest_config(config: Config) -> Config:
    try:
        return config.latest()
    except InputError as error:
        log.error("The sources stay as they were, since the config is not valid. %s", error)
        return latest_config(config)  # which raises only once for each change of the file


def _without_names(cause: Message | str, names: list[str]) -> Message | str:
    """Without the source's names or any quotation, which `forget` could not erase."""
    if isinstance(cause, str):
        cause = re.sub(r"https?://\S+", "", cause)
        for name in sorted(names, key=len, reverse=True):
            cause = cause.replace(name, "")
        return _QUOTED.sub("'…'", cause).lstrip(":, ")
    values = dict(cause.values)
    for key, value in cause.values.items():
        if not isinstance(value, int):
            is_quoted = f"“{{{key}}}”" in cause.template
            values[key] = "…" if is_quoted else _without_names(value, names)
    if values.get("name") == "" and isinstance(rest := values.get("cause"), Message | str):
        return rest  # as `about` puts them together
    return Message(cause.template, values)


class Scheduler:
    """It follows the config file, so sources can be added and removed while it runs."""

    def __init__(self, journal: Journal, config: Config, notify: Notify) -> None:
        self._journal, self._first_config, self._notify = journal, config, notify
        self._config = latest_config(config)
        self._last: dict[str, SourceRun | None] = {}
        self._next: dict[str, float] = {}
        self._running: set[str] = set()
        self._seen = journal.now()

    def due(self) -> list[SourceSettings]:
        """The sources to scan now. Each is left out from here on until `run` has returned."""
        config, now = latest_config(self._first_config), self._journal.now()
        if config is not self._config:
            log.info("The config changed. Sources in it now: %d.", len(config.source))
        if config is not self._config or now < self._seen:  # or the clock was set back
            self._next.clear()
        self._config, self._seen, found = config, now, []
        try:
            for source in config.source:
                if source.label not in self._running and self._next_scan(source, now) <= now:
                    del self._next[source.label]
                    self._running.add(source.label)
                    found.append(source)
        except JournalError as error:
            log.error("%s", error)
        return found

    def _next_scan(self, source: SourceSettings, now: float) -> float:
        if (label := source.label) not in self._last:
            self._last[label] = worker_state.last_run(self._journal, label)
        if label not in self._next:
            self._next[label] = next_scan(schedule_of(source), self._last[label], now)
        return self._next[label]

    def run(self, source: SourceSettings, stop: Event) -> None:
        try:
            if stop.is_set() or source not in self._config.source:  # while it waited for its turn
                return
            run = self._scan(source, stop)
            if not stop.is_set():  # one that was cut short is still due at the next start
                self._last[source.label] = run
                worker_state.save_run(self._journal, source.label, run)
        except JournalError as error:
            log.error("%s", error)
        finally:
            self._running.discard(source.label)

    def _scan(self, source: SourceSettings, stop: Event) -> SourceRun:
        from rooqi_queue.sources.ingest import scan_source  # `status` needs none of the readers
        from rooqi_queue.sources.scan import Occasion

        label, config, started = source.label, self._config, self._journal.now()
        try:
            report = scan_source(self._journal, config, source, Occasion(stop, is_scheduled=True))
            for problem in report.problems:
                log.warning("%s", problem, extra={"without_names": _UNNAMED_PROBLEM})
            if report.jobs:
                log.info("Jobs queued from the source %s: %d.", label, report.jobs)
            if report.questions:
                asking = f"A scan has held notes that it is not sure of: {report.questions:,}."
                log.warning("%s Run `rooqi-queue review`.", asking)
                self._notify("held", f"{asking} Run `rooqi-queue review`.")
            return SourceRun(started, self._journal.now(), report.changes())
        except QueueError as error:
            unnamed = {"without_names": f"The source {label} failed. {_UNNAMED_FAILURE}"}
            log.warning("The source %s failed. %s", label, error, extra=unnamed)
            path = config.locate(source.path) if source.path else None
            names = [printable_name(path), printable_name(true_path(path))] if path else []
            summary = _without_names(error.args[0], names)
            retry_after = getattr(error, "retry_after", None) or 0.0
        except Exception as error:  # a fault of ours in one source must not end the others
            log.exception("The source %s failed unexpectedly.", label)
            summary = msg("An unexpected {fault}; see the log.", fault=type(error).__name__)
            retry_after = 0.0
        failures = last.failures + 1 if (last := self._last[label]) else 1
        if failures == FAILURES_TO_TELL and source in (sources := self._config.source):
            place = sources.index(source) + 1  # its label may be a URL with a secret in it
            self._notify(
                "source",
                f"Source {place} has failed {failures} times in a row. Run `rooqi-queue status`.",
            )
        return SourceRun(started, self._journal.now(), {}, summary, failures, retry_after)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the schedules in the background for as long as the block lasts."""
        stop, turns = Event(), Semaphore(_AT_ONCE)

        def scan(source: SourceSettings) -> None:
            with turns:
                self.run(source, stop)

        def watch() -> None:
            while not stop.is_set():
                for source in self.due():
                    Thread(target=scan, args=[source], name="sources", daemon=True).start()
                stop.wait(_TICK)

        watcher = Thread(target=watch, name="sources", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            stop.set()
            deadline = time.monotonic() + _GRACE  # a scan is safe to abandon at any moment
            watcher.join(_GRACE)
            while self._running and time.monotonic() < deadline:
                time.sleep(0.01)
