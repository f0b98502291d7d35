"""Working out what `source add` would add, and what its first run would write."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from rooqi_queue.config import Config
from rooqi_queue.config.sources import SourceSettings, checked_settings, is_url
from rooqi_queue.core.errors import InputError, NotFoundError
from rooqi_queue.queue import Queue
from rooqi_queue.results.sources import IngestReport
from rooqi_queue.setup.discovery import Discovered, canonical_location, discover, unused_name
from rooqi_queue.sources.ingest import dry_run_copy
from rooqi_queue.sources.registry import typed_path

_AT_ONCE = 8
Progress = Callable[[int], None]


@dataclass
class Candidate:
    """A source that is not in the config yet, with the outcome of its latest scan."""

    fields: dict[str, Any]  # Its [[source]] table.
    report: IngestReport = field(default_factory=lambda: IngestReport(""))
    error: str | None = None

    @property
    def label(self) -> str:
        return _settings(self.fields).label

    @property
    def has_backlog(self) -> bool:
        has_entries = self.report.jobs + self.report.copies > 0
        return "url" in self.fields and "since" not in self.fields and has_entries


def candidates(
    config: Config, target: str, options: Mapping[str, Any]
) -> tuple[list[Candidate], list[str]]:
    """The new sources that `target` stands for, and the labels of those already configured."""
    known = {canonical_location(config, source): source for source in config.source}
    labels, new, old = {source.label for source in config.source}, [], []
    found, seen = discover(target), set(known)
    if "name" in options and len(found) > 1:
        raise InputError("A list of feeds cannot share one name. Leave out --name.")
    for place in found:
        fields = place.fields | dict(options)
        source = _settings(fields)
        if (key := canonical_location(config, source)) in known:
            if len(found) == 1:
                _refuse_other_settings(known[key], source, options)
            old.append(known[key].label)
        if key in seen:
            continue
        if source.name in labels:
            raise InputError(f"Another source is called {source.name!r}. Choose another --name.")
        if source.name is None and (place.title.strip() or source.label in labels):
            fields = {"name": unused_name(place.title.strip() or source.label, labels)} | fields
        new.append(candidate := Candidate(fields))
        seen.add(key)
        labels.add(candidate.label)
    return new, old


def _refuse_other_settings(old: SourceSettings, new: SourceSettings, keys: Iterable[str]) -> None:
    """Passing over `--hold` or `--exclude` would write what the person meant to keep back."""
    if changed := [key for key in keys if getattr(old, key) != getattr(new, key)]:
        raise InputError(
            f"{old.label} is a source already, and differs in: {', '.join(changed)}. Nothing was "
            f"changed. Edit it in the config, or run `rooqi-queue source remove "
            f"{shlex.quote(old.label)}` and add it again, which doubles no note."
        )


def scan(
    queue: Queue,
    sources: Sequence[Candidate],
    progress: Progress,
    *,
    dry_run: bool,
    **options: Any,
) -> None:
    """Run each once, and keep its report or its error. `progress` counts notes, or sources."""
    if dry_run and len(sources) > 1:  # Each dry run of its own would copy the journal.
        with dry_run_copy(queue.journal) as copy:
            scan(Queue(copy, config=queue.config), sources, progress, dry_run=False, **options)
        return

    def run(source: Candidate, progress: Progress | None = None) -> None:
        settings = source.fields | options
        target = settings.pop("url", None) or settings.pop("path")
        try:
            source.report = report = queue.ingest(
                target, dry_run=dry_run, progress=progress, **settings
            )
            if report.problems and not (report.jobs or report.unchanged or report.copies):
                source.error = "\n".join(report.problems)
        except InputError as error:
            source.report, source.error = IngestReport(""), str(error)

    if len(sources) == 1:
        run(sources[0], progress)  # In this thread, where Ctrl-C can stop it.
        return
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for done, _ in enumerate(threads.map(run, sources), 1):
            progress(done)


def skip_backlogs(queue: Queue, feeds: Sequence[Candidate], progress: Progress) -> None:
    """Have these feeds start from now."""
    for feed in feeds:
        feed.fields["since"] = datetime.now().astimezone().replace(microsecond=0)
    # `since` lets in entries that have no date. A cancel keeps those out for good.
    scan(queue, feeds, progress, dry_run=False, hold=True)
    for feed in feeds:
        if feed.report.jobs:
            queue.cancel_source(feed.fields["url"])
        feed.report = IngestReport("")


def find(config: Config, target: str) -> SourceSettings:
    """The configured source with that name, path or address."""
    matches = [source for source in config.source if source.label == target]
    if not matches and target:
        place = Discovered(target if is_url(target) else str(typed_path(target)))
        key = canonical_location(config, _settings(place.fields))
        matches = [source for source in config.source if canonical_location(config, source) == key]
    if len(matches) != 1:
        raise NotFoundError(
            f"{'Several sources match' if matches else 'No source matches'} that. Nothing was "
            "removed. Give a name that `rooqi-queue source list` shows."
        )
    return matches[0]


def parse_settings(pairs: Sequence[str]) -> dict[str, Any]:
    """Keys of a [[source]] from KEY=VALUE. A value that is not TOML is text."""
    settings: dict[str, Any] = {}
    for pair in pairs:
        path, has_value, text = pair.partition("=")
        table, _, key = path.strip().rpartition(".")
        holder = settings.setdefault(table, {}) if table else settings
        if not has_value or key in ("path", "url") or not isinstance(holder, dict) or key in holder:
            raise InputError(f"--set {pair}: Write each setting once, like --set limit=20.")
        try:
            holder[key] = tomlkit.value(text).unwrap()
        except TOMLKitError:
            holder[key] = text
    return settings


def _settings(fields: Mapping[str, Any]) -> SourceSettings:
    return checked_settings(fields, "Nothing was added.")
