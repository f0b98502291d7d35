"""The kinds of source: one module each, imported only when it is needed.

Each has `read(path, settings)`, which streams `Item`, `LeftOut` and `Problem`, and raises
InputError only when nothing can be read. `folder.read` takes a folder or a single note, and
yields `NoteFile` in place of `Item`. `feed` also has `fetch(settings, state) -> Fetched`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Final, NamedTuple

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.sources.items import Entry, NoteFile


class Kind(NamedTuple):
    module: str
    suffixes: tuple[str, ...]
    is_complete: bool = True
    """An item that is missing was deleted. A feed's entries only roll off."""
    is_export: bool = False
    """Each export continues the earlier ones of its kind, whatever its file is called."""

    def read(self, path: Path, settings: SourceSettings) -> Iterator[Entry | NoteFile]:
        module = import_module(f"{__name__}.{self.module}")
        entries: Iterator[Entry | NoteFile] = module.read(path, settings)
        return entries


FOLDER: Final = Kind("folder", (".md", ".markdown", ".txt"))
TABLE: Final = Kind("table", (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx"))
FEED: Final = Kind("feed", (".xml", ".rss", ".atom", ".rdf"), is_complete=False)
PAGE: Final = Kind("page", (".html", ".htm", ".xhtml", ".docx"))
EVERNOTE: Final = Kind("evernote", (".enex", ".notes"), is_complete=False, is_export=True)
KINDLE: Final = Kind("kindle", (), is_complete=False, is_export=True)
ARCHIVE: Final = Kind(
    "archive",
    (".zip", ".textbundle", ".textpack", ".bear2bk", ".bearbk", ".bearnote"),
    is_complete=False,
    is_export=True,
)
KINDS: Final = (FOLDER, TABLE, FEED, PAGE, EVERNOTE, KINDLE, ARCHIVE)

# Near the top, a line such as "- Your Highlight … | Added on 1 May 2023", and then the rule.
_CLIPPING = re.compile(rb"(?:.*+\n){1,6}?\s*+- [^|\n]*+\|.*?20\d\d.*+\n(?:.*+\n)*?[ \t]*={10}(?!=)")
_JSON_FEED = re.compile(rb'"version"\s*:\s*"https?:[\\/]+jsonfeed\.org')


def kind_of(path: Path) -> Kind | None:
    if path.is_dir():
        return _kind_of_folder(path)
    if path.suffix.lower() == ".txt" and _starts_with_a_clipping(path):
        return KINDLE
    if path.suffix.lower() == ".json" and _JSON_FEED.search(_head(path)):
        return FEED
    return next((kind for kind in KINDS if path.name.lower().endswith(kind.suffixes)), None)


def _kind_of_folder(path: Path) -> Kind:
    """A folder that holds any Markdown or text is a folder of notes, whatever else is in it."""
    if path.suffix.lower() in ARCHIVE.suffixes[1:]:  # a bundle; a folder "x.zip" is only a folder
        return ARCHIVE
    has_enex = False
    for _, _, names in os.walk(path):
        for name in (name.lower().removesuffix(".icloud") for name in names):
            if name.endswith(FOLDER.suffixes):
                return FOLDER
            has_enex |= name.endswith(EVERNOTE.suffixes)
    # Safari unpacks the outer zip of a Notion export as it downloads it.
    is_notion = re.search(r"Export(Block)?-[0-9a-f]{8}-", path.name)
    return ARCHIVE if is_notion else EVERNOTE if has_enex else FOLDER


def _starts_with_a_clipping(path: Path) -> bool:
    return bool(_CLIPPING.match(re.sub(rb"[\r\n]+", b"\n", _head(path))))


def _head(path: Path) -> bytes:
    """The file's start, without the NULs of UTF-16."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(32 * 1024).replace(b"\0", b"")
    return b""
