"""Every source that was ever scanned, with its last scan; and which jobs are a source's.

A source's path is not stored, but followed down from its key. What names its files is erased when
any of its notes is forgotten.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from rooqi_queue.config import Config, feed_urls
from rooqi_queue.config.sources import SourceSettings, checked_settings, is_url
from rooqi_queue.core.errors import NotFoundError
from rooqi_queue.core.messages import Message, msg
from rooqi_queue.core.states import State
from rooqi_queue.files import printable_name
from rooqi_queue.journal.queries import source_jobs, sync_items
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import sync
from rooqi_queue.sources.places import CALLERS, FEEDS, LISTS, NOTES, Places, true_path


class LastScan(Struct, omit_defaults=True):
    at: float
    options: dict[str, Any] = {}  # the settings, but for the path or URL
    url: str | None = None  # without any secret
    can_repeat: bool = True  # not if its URL had a secret, or a Python caller gave its items
    counts: dict[str, int] = {}
    problems: list[tuple[str, Message]] = []
    left_out: list[tuple[str, str]] = []
    left_out_counts: dict[str, int] = {}


class Scanned(NamedTuple):
    key: bytes
    prefix: bytes
    last: LastScan
    settings: SourceSettings  # as it was last scanned


def typed_path(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (it raises for "~nobody")


def configured(config: Config, target: str) -> SourceSettings | None:
    """The `[[source]]` with that label, or else the only one with that URL or that path."""
    if named := [source for source in config.source if source.name == target]:
        return named[0]
    same = [source for source in config.source if target in (source.url, source.label)]
    if not same and target and "\0" not in target and not is_url(target):
        path = true_path(typed_path(target))
        same = [source for source in config.source if _path_of(config, source) == path]
    return same[0] if len(same) == 1 else None


def settings_for(config: Config, target: str, options: dict[str, Any]) -> SourceSettings:
    """Of a folder, a file, a feed or a configured source, with these options over its own."""
    fields: dict[str, Any]
    if source := configured(config, target):
        fields = msgspec.structs.asdict(source)
    elif is_url(target):
        fields = {"url": target}
    else:
        fields = {"path": target and str(typed_path(target))}
    return checked_settings(fields | options, "Nothing was queued.")


def settings_of(journal: Journal, config: Config, label: str) -> SourceSettings:
    """Of a configured source, or of any other as it was last ingested."""
    if source := configured(config.latest(), label):
        return source
    for found in scanned(journal):
        if printable_name(found.settings.label) == label and found.last.can_repeat:
            return found.settings
    raise NotFoundError(
        msg("{source} cannot be scanned from here. Run `rooqi-queue ingest`.", source=label)
    )


def _path_of(config: Config, source: SourceSettings) -> Path | None:
    return true_path(config.locate(source.path)) if source.path else None


def key_of(places: Places, config: Config, source: SourceSettings) -> bytes:
    path = _path_of(config, source)
    return places.of_path(NOTES, path) if path else places.key(FEEDS, [source.address])


def _plain(option: Any) -> Any:
    """A caller's option may be of a subclass, as the values that tomlkit reads are."""
    kinds: list[type] = [str, int, float, list, dict]
    return next(kind(option) for kind in kinds if isinstance(option, kind))


def remember(
    journal: Journal, key: bytes, prefix: bytes, source: SourceSettings, last: LastScan
) -> None:
    defaults = SourceSettings(path=".")
    last.options = {
        name: value
        for name, value in msgspec.structs.asdict(source).items()
        if value != getattr(defaults, name) and name not in ("path", "url")
    }
    last.url = source.url and feed_urls.label(source.url)
    last.can_repeat = last.url == source.url and key[:1] != CALLERS
    with journal.writing():
        sync.put_source(journal, key, prefix, msgspec.json.encode(last, enc_hook=_plain).decode())
        label = printable_name(source.label)
        if sync.memo(journal, memo := source_jobs.label_key(label)) is None:
            is_renamed = source_jobs.has_jobs_otherwise_named(journal, label, prefix)
            sync.put_memo(journal, memo, prefix.hex() if is_renamed else "")


def scanned(journal: Journal) -> Iterator[Scanned]:
    """All but the files and folders that are no longer there."""
    places = Places(journal.namespace)
    with journal.reading():
        rows = sync_items.sources(journal)
    for row in rows:
        last = msgspec.json.decode(row.last_scan, type=LastScan)
        path = "." if row.key[:1] == CALLERS else places.path_of(row.key)
        if path or last.url:
            fields = last.options | {"path": path, "url": last.url}
            yield Scanned(row.key, row.prefix, last, msgspec.convert(fields, SourceSettings))


def scope_of(journal: Journal, config: Config, target: str) -> tuple[str, list[bytes]]:
    """The label and the items' prefixes of a source's name, a URL, or any folder or file."""
    places, label = Places(journal.namespace), printable_name(target)
    source = next((source for source in config.latest().source if source.label == target), None)
    with journal.reading():
        is_label = source_jobs.has_jobs_from(journal, label)
        prefixes = [places.key(CALLERS, [target])]
        if url := source.url if source else target if is_url(target) else None:
            prefixes = [places.key(FEEDS, [SourceSettings(url=url).address])]
        elif source or Path(target).is_absolute() or (target and not is_label):
            # A name goes before a folder here that is called so too.
            path = (source and _path_of(config, source)) or true_path(typed_path(target))
            key = places.of_path(NOTES, path)
            exports = [row.prefix for row in sync_items.sources(journal) if row.key == key]
            prefixes = [key, places.of_path(LISTS, path), *exports]
        prefixes = [key for key in set(prefixes) if sync_items.has_records_under(journal, key)]
    if not (source or is_label or prefixes):
        raise NotFoundError(
            msg(
                "Nothing was ever ingested from {source}. `rooqi-queue log` shows the sources.",
                source=repr(feed_urls.label(target) if is_url(target) else target),
            )
        )
    return label, prefixes


def jobs_from(journal: Journal, config: Config, target: str, states: list[State]) -> list[int]:
    with journal.reading():
        return source_jobs.jobs_from(journal, *scope_of(journal, config, target), states)


def current_places(journal: Journal, job_ids: list[int]) -> dict[int, str]:
    """For each of these jobs whose file is still there, the path that it has now."""
    places = Places(journal.namespace)
    with journal.reading():
        items = source_jobs.items_of(journal, job_ids)
    paths = {item.job: places.path_of(item.key) for item in items if item.key[:1] == NOTES}
    return {job: printable_name(path) for job, path in paths.items() if path}
