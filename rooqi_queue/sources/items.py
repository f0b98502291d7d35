"""What every kind of source yields. A kind knows nothing of the journal."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from typing import Final

from msgspec import Struct

from rooqi_queue.core.messages import Message
from rooqi_queue.files import MEGABYTE

MAX_NOTE_BYTES: Final = 16 * MEGABYTE


class Doubt(Struct, frozen=True):
    """Why a reader is unsure of an item. Its job is held with this question."""

    kind: str  # alike doubts take one answer: "encoding", "date"
    seen: Message


class Item(Struct, frozen=True, kw_only=True, gc=False):
    """One note's worth of a source."""

    key: str
    """A file's relative path, an app's ID, a GUID, or a row's title. Items may share one."""
    title: str
    text: str
    """Markdown, with LF line ends."""
    place: str
    """For people, within the source: "trips/Kyoto.md", "row 12"."""
    sure_id: str | None = None
    """Names it for life: a key column, an ID in the front matter, an app's ID."""
    clues: tuple[str, ...] = ()
    """Weaker evidence of identity, as "guid:…", "link:…", "date:…" or "created:…"."""
    modified: float | None = None
    fingerprint: str | None = None
    """Of the raw entry without its volatile parts. While it stays, nothing is written."""
    doubt: Doubt | None = None
    is_conflict_copy: bool = False
    """It is written only as a question, and only if it has something new."""
    attachments: int = 0
    """Local attachments that it names, which RooQi cannot take."""
    raw_entry: tuple[str, str, str, str, str] | None = None
    """A feed entry's GUID, link, title, date and body as the feed gave them. A journal of
    format 0001 knows its entries by digests of these."""
    earlier: "Callable[[], Item | None] | None" = None
    """Gives it as release 0.1.0 read it, where that may differ."""


class LeftOut(Struct, frozen=True):
    """Something that is no note. The report counts these by reason."""

    place: str
    reason: str  # "empty", "template", "backup", "trash", "encrypted", "unsupported"


class Problem(Struct, frozen=True):
    """Something that cannot be read now. It is named in the report, and not taken for deleted."""

    place: str
    message: Message  # it names the file or entry


Entry = Item | LeftOut | Problem


class NoteFile(Struct, frozen=True, gc=False):
    """A file that is one note. The scan calls `read` only if its `stat` has changed."""

    key: str  # the path from the source's folder, in NFC, with forward slashes
    path: str
    stat: os.stat_result
    read: Callable[["NoteFile"], Entry]
    is_link: bool = False


class FeedState(Struct, frozen=True):
    """What the journal keeps between the fetches of a feed."""

    etag: str | None = None
    last_modified: str | None = None
    moved_to: str | None = None  # after a 301; without the configured URL's credentials
    is_gone: bool = False  # after a 410


class Fetched(Struct, frozen=True):
    entries: Iterable[Entry] | None  # None: unchanged since the validators were given, or gone
    state: FeedState


def short_digest(*parts: str) -> str:
    """Sixteen hex digits that stand for these strings in a key or a fingerprint."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=8).hexdigest()
