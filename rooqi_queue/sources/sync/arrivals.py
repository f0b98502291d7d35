"""An item as a scan finds it, with the digests by which sync knows it."""

import posixpath
from functools import cached_property

import msgspec

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.journal.queries.sync_items import Record
from rooqi_queue.sources.items import Item, NoteFile
from rooqi_queue.sources.places import Places
from rooqi_queue.sources.sync import format_0001
from rooqi_queue.sources.sync.versions import Version, digest
from rooqi_queue.sources.titles import says_nothing

_decode_traits = msgspec.msgpack.Decoder(dict[str, bytes]).decode


class Arrival:
    key: bytes  # its kind of scan sets this
    file: NoteFile | None = None
    stamp = ""
    # A file that may be changing is matched, so that no other takes its note, but not written.
    is_still = True
    known: Record | None = None  # the item that was last at its key

    def __init__(self, item: Item, place: str, places: Places, source: SourceSettings) -> None:
        self.item, self.place, self._places = item, place, places
        self.version = Version(item.text, drops_front_matter=source.front_matter == "drop")
        self.title = places.part(item.title)
        is_whole = item.fingerprint is None and self.version.text is item.text
        content = item.fingerprint or item.text
        self.digest = self.version.whole.digest if is_whole else digest(content.encode())

    @cached_property
    def _lasting_traits(self) -> dict[str, bytes]:
        item, part = self.item, self._places.part
        traits = {clue.partition(":")[0]: part(clue) for clue in item.clues}
        if item.sure_id:
            traits["id"] = part(item.sure_id)
        elif not (self.file or traits) and item.key not in ("", item.title):
            traits["key"] = part(item.key)
        return traits

    @cached_property
    def traits(self) -> dict[str, bytes]:
        """Digests of whatever may tell which item it is, by name."""
        raw = format_0001.entry_traits(self.raw_stamp) if self.raw_stamp else {}
        return self._lasting_traits | raw | {"title": self.title}

    @property
    def stored_traits(self) -> bytes | None:
        item = self.item
        has_none = not (item.sure_id or item.clues) and (self.file or item.key == item.title)
        return None if has_none else msgspec.msgpack.encode(self._lasting_traits)

    @cached_property
    def raw_stamp(self) -> str | None:
        return format_0001.entry_stamp(self.item) if self.item.raw_entry else None

    @property
    def date(self) -> bytes | None:
        return self.traits.get("date")

    @property
    def name(self) -> str:
        return stem(self.file.key) if self.file else self.item.title

    @property
    def has_no_name(self) -> bool:
        """As "Untitled 2" has none: the next note will be called so too."""
        return bool(self.file) and says_nothing(self.name)

    def is_unchanged_since(self, old: Record) -> bool:
        is_current = not (old.is_behind or old.deleted_at or self.item.is_conflict_copy)
        return is_current and (self.digest, self.title) == (old.digest, old.title)


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def traits_of(record: Record) -> dict[str, bytes]:
    return (_decode_traits(record.traits) if record.traits else {}) | {"title": record.title}
