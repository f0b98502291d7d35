"""A zip or a bundle of notes: an export of Notion or Bear, or any notes that were zipped."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.errors import InputError
from rooqi_queue.files import normal_name
from rooqi_queue.sources import clutter, markup
from rooqi_queue.sources.archives import Listing, Member, listings
from rooqi_queue.sources.items import MAX_NOTE_BYTES, Entry, Item, LeftOut, Problem
from rooqi_queue.sources.kinds import (
    EVERNOTE,
    FOLDER,
    PAGE,
    evernote,
    note,
    notion,
    page,
    textbundle,
)
from rooqi_queue.sources.patterns import Patterns

_WORD_LOCK = re.compile(r"~\$.*\.docx", re.I)
_UNIQUE_ID = re.compile(r"(notion|bear|evernote):.+|.{32,}")


def read(path: Path, settings: SourceSettings) -> Iterator[Entry]:
    for listing in listings(path):
        if isinstance(listing, Problem):
            yield listing
        elif listing:
            for entry in _Export(listing, settings, normal_name(path.stem)).entries():
                yield _finished(entry, path) if isinstance(entry, Item) else entry


class _Export:
    """The files of one zip or folder."""

    def __init__(self, listing: Listing, settings: SourceSettings, name: str) -> None:
        self.listing, self.settings, self.name = listing, settings, name
        self.patterns = Patterns(settings)
        self.is_notion = any(notion.is_page(path) and path.suffix != ".csv" for path in listing)
        # A folder that holds everything is often named for the day of the export.
        tops = {path.parts[0] for path in listing}
        self.skipped_parts = int(len(tops) == 1 and PurePosixPath(*tops) not in listing)
        self.bundles = {path.parent for path in listing if textbundle.is_text(path, listing)}
        self.apps = self._apps()

    def entries(self) -> Iterator[Entry]:
        for path, member in self.listing.items():
            key = "/".join(path.parts[self.skipped_parts :])
            if not self.patterns.is_chosen(key):
                continue
            try:
                yield from self._read(member, key)
            except InputError as error:
                yield member.problem(error)

    def _read(self, member: Member, key: str) -> Iterator[Entry]:
        path, settings = member.path, self.settings
        if reason := self._clutter(path):
            if member.suffix in FOLDER.suffixes:
                yield LeftOut(key, reason)
        elif any(part.startswith(".") for part in PurePosixPath(key).parts):
            return
        elif textbundle.is_text(path, self.listing):
            yield textbundle.from_member(member, self.listing, settings, self.name)
        elif notion.is_page(path):
            if not notion.is_repeat(path, self.listing):
                yield notion.from_member(member, settings)
        elif self._belongs_to_a_note(path):
            return
        elif member.suffix in EVERNOTE.suffixes:
            yield from evernote.from_member(member)
        elif member.suffix in FOLDER.suffixes:
            data = member.read(MAX_NOTE_BYTES)
            yield note.from_bytes(
                data, key, settings, member.modified, apps=self.apps, path=str(path)
            )
        elif member.suffix in PAGE.suffixes and not _WORD_LOCK.fullmatch(path.name):
            entry = page.from_member(member, settings)
            yield replace(entry, key=key) if isinstance(entry, Item) else entry
        else:
            yield LeftOut(key, "unsupported")

    def _belongs_to_a_note(self, path: PurePosixPath) -> bool:
        """Whether it is an attachment, which its note names, or an export's own index."""
        return self.is_notion or any(map(self._is_a_notes_folder, path.parents))

    def _is_a_notes_folder(self, folder: PurePosixPath) -> bool:
        saved_page = re.sub(r"([_ ]files|\.resources)$", ".html", str(folder))
        return (
            folder.suffix.lower() in (".textbundle", ".bear2bk")
            or PurePosixPath(saved_page) in self.listing
            or folder in self.bundles
        )

    def _apps(self) -> clutter.Apps:
        """What the settings of a zipped vault say is not a note."""
        names: dict[PurePosixPath, set[str]] = {}
        for path in self.listing:
            for child in (path, *path.parents[:-1]):
                names.setdefault(child.parent, set()).add(child.name)
        apps = clutter.Apps()
        for folder, inside in names.items():
            apps = apps.entering(_prefix(folder), inside, partial(self._settings_file, folder))
        return apps

    def _settings_file(self, folder: PurePosixPath, name: str) -> bytes:
        member = self.listing.get(folder / name)
        return member.read(MAX_NOTE_BYTES) if member else b""

    def _clutter(self, path: PurePosixPath) -> str | None:
        steps = (path, *path.parents[:-1])
        reasons = (self.apps.reason(_prefix(step.parent), step.name) for step in steps)
        return next(filter(None, reasons), None)


def _prefix(folder: PurePosixPath) -> str:
    return "".join(f"{part}/" for part in folder.parts)


def _finished(item: Item, archive: Path) -> Item:
    text = markup.name_attachments(item.text)
    return replace(
        item,
        text=text,
        attachments=max(item.attachments, markup.count_attachments(text)),
        # All archives share one memory. A title, or an ID such as "intro", must not be enough
        # to join a note to one from another archive: their texts must be alike too.
        sure_id=item.sure_id if _UNIQUE_ID.fullmatch(item.sure_id or "") else None,
        clues=item.clues or (f"file:{normal_name(str(archive))}/{item.key}",),
    )
