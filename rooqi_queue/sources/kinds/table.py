"""A table: a note for each row, or for each group of rows. A malformed one is refused whole."""

import io
import re
import tempfile
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, BinaryIO, Final

import msgspec
from msgspec.structs import replace

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core import decoding
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.messages import msg
from rooqi_queue.files import MEGABYTE, about, open_file, over_the_limit
from rooqi_queue.sources import markup
from rooqi_queue.sources.items import MAX_NOTE_BYTES, Doubt, Entry, Item, LeftOut, Problem
from rooqi_queue.sources.kinds import earlier
from rooqi_queue.sources.rows import Row, delimited, fault_at, json_records
from rooqi_queue.sources.rows.layout import Cells, Layout, rate
from rooqi_queue.sources.titles import choose_title, opening_words

MAX_TABLE_BYTES: Final = 256 * MEGABYTE
_JSON_SUFFIXES: Final = (".jsonl", ".ndjson", ".json")
_SAMPLE_BYTES: Final = 256 * 1024
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
_BAD_BYTES = re.compile(r"[\udc80-\udcff]+")  # as "surrogateescape" spells them

_CheckedRow = tuple[str, Cells, Doubt | None]  # a row's place first


def read(path: Path, settings: SourceSettings) -> Iterator[Entry]:
    """The file is read twice, so that a fault is found before any row is given."""
    with open_file(path, MAX_TABLE_BYTES) as file:
        table = _Table(file, path, settings)
        try:
            if settings.since is not None:
                raise InputError(msg("Rows have no dates for `since`. Use `limit`."))
            rows = table.rows()
            rows = chain([*islice(rows, 1)], rows)  # the first shows whether they are grouped
            if table.is_grouped:
                yield from chain(_groups(rows, path), table.left_out)
                return
            _refuse_repeated_keys(rows)
        except InputError as error:
            raise InputError(msg("{cause} No row was queued.", cause=error.args[0])) from None
        earlier_rows = cache(partial(_earlier_rows, path, settings))
        for place, cells, doubt in table.rows():
            item = _item(place, cells, doubt)
            if doubt or (table.suffix == ".tsv" and '"' in "".join(cells)):
                item = replace(item, earlier=partial(lambda at: earlier_rows().get(at), place))
            yield item
        yield from table.left_out


def _item(place: str, cells: Cells, doubt: Doubt | None) -> Item:
    return Item(
        key=cells.key or cells.title,
        title=choose_title(cells.title or opening_words(cells.text)),
        text=cells.text,
        place=place,
        sure_id=cells.key or None,
        doubt=doubt,
    )


def _earlier_rows(path: Path, settings: SourceSettings) -> dict[str, Item]:
    """By place, as far as release 0.1.0 could read them."""
    rows: dict[str, Item] = {}
    with suppress(InputError), open_file(path, MAX_TABLE_BYTES) as file:
        settings = replace(settings, encoding=settings.encoding or earlier.encoding_of(file.read()))
        for place, cells, _ in _Table(file, path, settings, is_always_quoted=True).rows():
            rows[place] = _item(place, cells, None)
    return rows


def _refuse_repeated_keys(rows: Iterable[_CheckedRow]) -> None:
    """Either row could be taken for the other later, so neither is written."""
    used = set()  # of hashes, which take less memory than the keys
    for place, cells, _ in rows:
        key = cells.key
        if key and hash(key) in used:
            raise fault_at(place, msg("The key {key} is already used.", key=repr(key[:80])))
        used.add(hash(key))


class _Table:
    def __init__(
        self, file: BinaryIO, path: Path, settings: SourceSettings, is_always_quoted: bool = False
    ) -> None:
        self._is_always_quoted = is_always_quoted
        self._file, self.suffix, self._settings = file, path.suffix.lower(), settings
        self._name, self._guess = path.name, decoding.Guess(settings.encoding or "utf-8", True)
        if not settings.encoding and self.suffix != ".xlsx":
            self._guess = decoding.guess_encoding(_sample(file))
        self.is_grouped = False
        self.left_out: list[LeftOut] = []

    def rows(self) -> Iterator[_CheckedRow]:
        """Each row that has a title or a text."""
        layout_for = lru_cache(64)(partial(Layout, self._settings))
        self.left_out.clear()
        for place, header, row in self._cells():
            try:
                layout = layout_for(header)
                if not row:
                    continue
                if (cells := layout.read(row)) is None:
                    self.left_out.append(LeftOut(place, "summary"))
                    continue
                cells, doubt = self._checked(cells)
            except InputError as error:
                cause = error.args[0]
                if not self._guess.is_sure:
                    unsure = decoding.unsure_of(self._guess.encoding)
                    cause = msg("{first} {second}", first=cause, second=unsure)
                raise fault_at(place, cause) from None
            self.is_grouped = layout.is_grouped
            if cells.title or cells.text.strip():
                yield place, cells, doubt

    def _cells(self) -> Iterator[Row]:
        self._file.seek(0)
        rating = partial(rate, self._settings)
        if self.suffix == ".xlsx":
            from rooqi_queue.sources.rows import workbook

            yield from workbook.rows(self._file, rating)
            return
        errors = "strict" if self._settings.encoding else "surrogateescape"
        text = io.TextIOWrapper(self._file, self._guess.encoding, errors)
        try:
            if self.suffix in _JSON_SUFFIXES:
                yield from json_records.rows(text)
            else:
                yield from delimited.rows(text, rating, is_always_quoted=self._is_always_quoted)
        except UnicodeError:
            raise InputError(decoding.not_valid_as(self._guess.encoding)) from None
        finally:
            if not text.closed:
                text.detach()  # or it would close the file

    def _checked(self, cells: Cells) -> tuple[Cells, Doubt | None]:
        whole, seen = "".join(cells), None
        if not (self._guess.is_sure or whole.isascii()):
            seen = decoding.unsure_of(self._guess.encoding)
        if _NOT_TEXT.search(whole):
            cells = Cells(*(_BAD_BYTES.sub("\ufffd", cell) for cell in cells))
            whole, seen = "".join(cells), decoding.damaged_as(self._guess.encoding)
            if _NOT_TEXT.search(whole):
                raise InputError(msg("A cell holds a NUL or half a character, and is not text."))
        if len(whole) > MAX_NOTE_BYTES // 4 and len(cells.text.encode()) > MAX_NOTE_BYTES:
            raise InputError(over_the_limit(MAX_NOTE_BYTES))
        return cells, Doubt("encoding", about(self._name, seen)) if seen else None


def _sample(file: BinaryIO) -> bytes:
    """The first piece of the file that can show its encoding."""
    for piece in iter(partial(file.read, _SAMPLE_BYTES), b""):
        if not piece.isascii() or b"\0" in piece:
            return piece
    return b""


@dataclass(slots=True)
class _Group:
    title: str
    byline: str
    spans: "array[int]"  # where each of its rows starts in the spool, and its size
    doubt: Doubt | None = None


def _groups(rows: Iterable[_CheckedRow], path: Path) -> Iterator[Entry]:
    """A group's rows may be anywhere in the table, so they wait in a file that has no name."""
    groups: dict[str, _Group] = {}
    with tempfile.SpooledTemporaryFile(16 * MEGABYTE) as spool:
        for _, cells, doubt in rows:
            key = f"{_folded(cells.group)}\n{_folded(cells.byline)}"
            if not (group := groups.get(key)):
                group = groups[key] = _Group(choose_title(cells.group), cells.byline, array("q"))
            group.spans.append(spool.tell())
            group.spans.append(spool.write(msgspec.msgpack.encode((cells.title, cells.text))))
            group.doubt = group.doubt or doubt
        for key, group in groups.items():
            title = group.title
            fits = sum(group.spans[1::2]) <= MAX_NOTE_BYTES
            if fits and len((text := _group_text(group, spool)).encode()) <= MAX_NOTE_BYTES:
                yield Item(key=key, title=title, text=text, place=title, doubt=group.doubt)
            else:
                yield Problem(title, about(f"{path}, {title}", over_the_limit(MAX_NOTE_BYTES)))


@lru_cache(1024)
def _folded(name: str) -> str:
    """The same for a name however it was typed, as in a spreadsheet's own filters."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _group_text(group: _Group, spool: IO[bytes]) -> str:
    byline = group.byline and choose_title(group.byline)
    parts, last_heading = [f"# {markup.escape(group.title)}", markup.escape(byline)], ""
    for start, size in zip(group.spans[::2], group.spans[1::2], strict=True):
        spool.seek(start)
        heading, text = msgspec.msgpack.decode(spool.read(size))
        if heading and heading != last_heading:
            parts.append(f"## {markup.escape(choose_title(heading))}")
        last_heading = heading
        parts.append(text.strip("\n"))
    return "\n\n".join(filter(None, parts)) + "\n"
