"""Bringing a file, a feed or a Python caller's tuples to `scan_list`.

A file or a feed that is as it was at its last whole scan is not read again.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Final

import msgspec

from rooqi_queue.config import feed_urls
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.decoding import normalise_newlines
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.jobs import MAX_KEY_LENGTH, Note, check_name
from rooqi_queue.core.messages import msg
from rooqi_queue.files import about, printable_name
from rooqi_queue.journal.queries import sync_items
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import sync
from rooqi_queue.sources.items import FeedState, Fetched, Item, short_digest
from rooqi_queue.sources.kinds import FEED, Kind
from rooqi_queue.sources.list_scan import scan_list
from rooqi_queue.sources.places import FEEDS, MEMOS
from rooqi_queue.sources.scan import Scan
from rooqi_queue.sources.sync.stamps import is_stamp_reliable, stamp_of
from rooqi_queue.sources.titles import choose_title

_READING_SETTINGS: Final = (  # those that decide what is read
    "since",
    "encoding",
    "columns",
    "group_by",
    "template",
    "title_from",
    "include",
    "exclude",
)


class _WholeScan(msgspec.Struct):
    """A scan of a file or a feed that left nothing to be queued later."""

    settings: str = ""  # as `_settings_digest` gives them; empty if there was no such scan
    stamp: str = ""
    feed: FeedState = FeedState()
    items: int = 0
    left_out: dict[str, int] = {}


def scan_file(scan: Scan, kind: Kind, path: Path) -> None:
    """A table, an export, or a feed saved in a file."""
    # An export may be a folder, whose own stamp says nothing of changes within its files.
    statuses = [path.stat(), *(file.stat() for file in sorted(path.rglob("*")) if file.exists())]
    stamp = short_digest(*(stamp_of(status, scan.source.encoding) for status in statuses))
    key = scan.places.of_listing(path)
    last = _last_whole_scan(scan.journal, scan.source, key)
    if last.stamp == stamp:
        _count_as_unchanged(scan, last)
        return
    if any(scan.may_be_changing(status.st_mtime) for status in statuses):
        scan.report.unsettled += 1
        return
    is_reliable = all(map(is_stamp_reliable, statuses))
    scan.is_feed = kind is FEED
    sync.put_memo(scan.journal, key, None)
    read = partial(kind.read, path, scan.source)
    scan_list(scan, printable_name(path), read, is_complete=kind.is_complete)
    if is_reliable:
        _remember(scan, key, stamp, FeedState())


def download_feed(
    journal: Journal, source: SourceSettings, key: bytes, is_scheduled: bool
) -> Fetched:
    from rooqi_queue.sources.kinds.feed import fetch

    state = _last_whole_scan(journal, source, key).feed
    return Fetched(None, state) if state.is_gone and is_scheduled else fetch(source, state)


def scan_feed(scan: Scan, fetched: Fetched) -> None:
    state, name = fetched.state, feed_urls.label(scan.source.url or "")
    _follow_address(scan)
    last = _last_whole_scan(scan.journal, scan.source, scan.prefix)
    if fetched.entries is None and last.settings and not state.is_gone:
        _count_as_unchanged(scan, last)
        return
    sync.put_memo(scan.journal, scan.prefix, _no_whole_scan(state))
    if state.is_gone:
        cause = msg(
            "The server says that this feed is gone for good (410), so `work` no longer fetches "
            "it. Remove the source, or run `rooqi-queue ingest` on it to ask again."
        )
        raise InputError(about(name, cause))
    scan.is_feed, entries = True, list(fetched.entries or ())
    scan_list(scan, name, lambda: entries, is_complete=False)
    _remember(scan, scan.prefix, "", state)


def _follow_address(scan: Scan) -> None:
    """A named feed stays the same feed at another address. Format 0001 counted a token in it."""
    journal, source, earlier = scan.journal, scan.source, []
    if source.name:
        key = scan.places.key(MEMOS, ("address", source.name))
        earlier = [bytes.fromhex(sync.memo(journal, key) or scan.prefix.hex())]
        sync.put_memo(journal, key, scan.prefix.hex())
    for prefix in {*earlier, scan.places.key(FEEDS, [source.full_address])} - {scan.prefix}:
        with journal.writing():
            is_new = not sync_items.has_records_under(journal, scan.prefix)
            for record in list(sync_items.records_under(journal, prefix)) if is_new else ():
                record.key = scan.prefix + record.key[len(prefix) :]
                sync.save_record(journal, record)


def _settings_digest(source: SourceSettings) -> str:
    return short_digest(*(repr(getattr(source, name)) for name in _READING_SETTINGS))


def _last_whole_scan(journal: Journal, source: SourceSettings, key: bytes) -> _WholeScan:
    """One that was made with other settings does not count."""
    last = sync.memo(journal, key, _WholeScan | None) or _WholeScan()
    return last if last.settings == _settings_digest(source) else _no_whole_scan(last.feed)


def _no_whole_scan(feed: FeedState) -> _WholeScan:
    """Without its validators, a feed is fetched in full."""
    return _WholeScan(feed=FeedState(moved_to=feed.moved_to, is_gone=feed.is_gone))


def _count_as_unchanged(scan: Scan, last: _WholeScan) -> None:
    scan.report.unchanged, scan.report.left_out = last.items, last.left_out


def _remember(scan: Scan, key: bytes, stamp: str, feed: FeedState) -> None:
    report = scan.report
    if not (report.held_back or report.unreadable or report.kept_out or scan.stop.is_set()):
        items = scan.items_read - report.too_old
        last = _WholeScan(_settings_digest(scan.source), stamp, feed, items, report.left_out)
        sync.put_memo(scan.journal, key, last)


def checked_items(tuples: Iterable[tuple[str, str, str]]) -> list[Item]:
    """A caller's items or, if one is wrong, an error and none of them."""
    items: dict[str, Item] = {}
    for number, entry in enumerate(tuples, 1):
        try:
            if not isinstance(entry, tuple | list) or [*map(type, entry)] != [str] * 3:
                raise InputError("it must be (key, title, text), all three of them text")
            key, title, text = entry
            check_name("key", key, MAX_KEY_LENGTH)
            if key in items:
                raise InputError(f"the key {key!r:.80} is used twice")
            note = Note(choose_title(title, key), normalise_newlines(text))
        except InputError as error:
            raise InputError(f"item {number}: {error}. Nothing was queued.") from None
        items[key] = Item(key=key, title=note.title, text=note.text, place=key, sure_id=key)
    return list(items.values())
