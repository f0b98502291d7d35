"""Which columns of a table make a note, and how a row is laid out."""

import re
from collections.abc import Sequence
from typing import Final, NamedTuple

from rooqi_queue.config.sources import Columns, SourceSettings
from rooqi_queue.core.decoding import normalise_newlines
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.messages import msg
from rooqi_queue.sources.rows import Header

_FIELD = re.compile(r"\{\{|\}\}|\{([^{}\n]+)\}")
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|summe|gesamt|[合总總小][计計])[:：]?", re.I)
_UNIT_OR_TOTAL = re.compile(
    rf"\s*(?:[-–—]|[(\[（]\w{{1,12}}[)\]）]|text|{_TOTAL.pattern})?\s*", re.I
)
_READWISE_COLUMNS: Final = {"highlight", "book title"}
_READWISE_OPTIONAL: Final = ("book author", "note", "tags", "location", "location type")
_MOST_LISTED: Final = 30
_QUOTED: Final = 30  # characters


class Cells(NamedTuple):
    """A row, by the part that each cell plays."""

    title: str
    text: str
    key: str = ""
    group: str = ""
    byline: str = ""  # under its group's title


def rate(settings: SourceSettings, names: Sequence[str]) -> float:
    """The share of the columns that the settings need which are among these."""
    found, wanted = set(map(_plain, names)), set(map(_plain, _needed(settings)))
    return 1 if _is_readwise(settings, found) else len(wanted & found) / len(wanted)


class Layout:
    """Reads the rows under one header."""

    def __init__(self, settings: SourceSettings, header: Header) -> None:
        names = [_plain(name) for name in header]
        columns, self._is_readwise = settings.columns, _is_readwise(settings, set(names))
        self._template = settings.template and _with_line_breaks(settings.template)
        self._title, self._text = _plain(columns.title), _plain(columns.text)
        self._key, self._group = _plain(columns.key or "key"), _plain(settings.group_by or "")
        self.is_grouped = self._is_readwise or bool(self._group)
        needed = [*_READWISE_COLUMNS] if self._is_readwise else _needed(settings)
        if missing := [name for name in needed if _plain(name) not in names]:
            raise _missing(missing, header)
        optional = _READWISE_OPTIONAL if self._is_readwise else (self._title, self._key)
        self._indexes = {
            name: names.index(name) for name in (*map(_plain, needed), *optional) if name in names
        }
        for name in self._indexes:
            if names.count(name) > 1:
                raise InputError(msg("There is more than one column “{name}”.", name=name))
        self._width = 1 + max(names.index(_plain(name)) for name in needed if name != columns.key)

    def read(self, row: Sequence[object]) -> Cells | None:
        """None for a row of totals or units, which a spreadsheet adds to the data."""
        if len(row) < self._width:
            raise InputError(
                msg(
                    "The row has only {count} of the columns. A cell that holds a line break"
                    " needs quotation marks.",
                    count=len(row),
                )
            )
        cells = {}
        for name, index in self._indexes.items():
            cell = row[index] if index < len(row) else ""
            text = cell if type(cell) is str else self._as_text(name, cell)
            cells[name] = normalise_newlines(text) if "\r" in text else text
        if self._is_readwise:
            return _highlight(cells) if _is_highlight(cells) else None
        title = cells.get(self._title, "").strip()
        text = _filled(self._template, cells) if self._template else cells[self._text]
        group = cells[self._group].strip() if self._group else ""
        if _TOTAL.match(title or group or text) and _is_only_a_total(title, group, text):
            return None
        if not self._group:
            return Cells(title, text, cells.get(self._key, "").strip())
        is_shown = self._title == self._group or self._title in _fields(self._template)
        return Cells("" if is_shown else title, text, group=group)

    def _as_text(self, name: str, cell: object) -> str:
        if cell is None:
            return ""
        if name in _fields(self._template):
            if isinstance(cell, bool):
                return str(cell).lower()
            if isinstance(cell, list) and all(isinstance(part, str) for part in cell):
                return ", ".join(cell)
        raise InputError(msg("The cell under “{name}” is not text.", name=name))


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).strip('"\ufeff').casefold()


def _needed(settings: SourceSettings) -> list[str]:
    columns = settings.columns
    text = _fields(settings.template, as_typed=True) if settings.template else [columns.text]
    has_title = not settings.group_by or columns.title != Columns().title
    names = [columns.title if has_title else None, settings.group_by, *text, columns.key]
    return list(dict.fromkeys(filter(None, names)))


def _fields(template: str | None, *, as_typed: bool = False) -> list[str]:
    names = filter(None, _FIELD.findall(template or ""))
    return list(names if as_typed else map(_plain, names))


def _with_line_breaks(template: str) -> str:
    """A shell leaves \\n as it is typed."""
    return normalise_newlines(template if "\n" in template else template.replace("\\n", "\n"))


def _filled(template: str, cells: dict[str, str]) -> str:
    """A line whose cells are all empty is left out, and a quotation goes on through a cell."""
    lines: list[str] = []
    for line in template.split("\n"):
        names = _fields(line)
        if names and not any(cells[name].strip() for name in names):
            continue
        text = _FIELD.sub(lambda f: cells[_plain(f[1])].strip() if f[1] else f[0][0], line)
        if line.startswith(">"):
            text = re.sub(r"\n(?=(.?))", lambda start: "\n> " if start[1] else "\n>", text)
        if text or (lines and lines[-1]):
            lines.append(text)
    text = "\n".join(lines).rstrip("\n")
    return text + "\n" if any(cells[name].strip() for name in _fields(template)) else ""


def _is_readwise(settings: SourceSettings, names: set[str]) -> bool:
    is_default = settings.columns == Columns() and not (settings.template or settings.group_by)
    return is_default and names >= _READWISE_COLUMNS and not names >= {"title", "text"}


def _is_only_a_total(*parts: str) -> bool:
    """Whether the note would say nothing but "Total"."""
    words = {part.strip() for part in parts} - {""}
    return len(words) == 1 and bool(_TOTAL.fullmatch(words.pop()))


def _is_highlight(cells: dict[str, str]) -> bool:
    """A highlight has a book, or else words of its own."""
    words = (cells["highlight"], cells.get("note", ""))
    has_words = not all(_UNIT_OR_TOTAL.fullmatch(cell) or cell.isdecimal() for cell in words)
    return has_words or not _UNIT_OR_TOTAL.fullmatch(cells["book title"])


def _highlight(cells: dict[str, str]) -> Cells:
    cells = dict.fromkeys(_READWISE_OPTIONAL, "") | cells
    # Its other kinds of location are positions in a web page, which mean nothing to a reader.
    unit = cells["location type"].strip().capitalize()
    is_useful = unit in ("Page", "Location", "") and cells["location"].strip()
    cells["place"] = f"({unit or 'Location'} {cells['location'].strip()})" if is_useful else ""
    # One that is added later arrives without its highlight, so it says which that is.
    words = " ".join(cells["highlight"].split())
    which = cells["place"] or f"on “{words[:_QUOTED]}{'…' * (len(words) > _QUOTED)}”"
    for name in ("note", "tags"):
        cells[name] = cells[name].strip() and f"{name.capitalize()} {which}: {cells[name].strip()}"
    template = "> {highlight}\n> {place}\n\n{note}\n\n{tags}"
    book, author = cells["book title"].strip(), cells["book author"].strip()
    return Cells("", _filled(template, cells), group=book, byline=author)


def _missing(missing: list[str], header: Header) -> InputError:
    found = [name.strip()[:40] for name in header if name.strip()][:_MOST_LISTED]
    return InputError(
        msg(
            "There is no column {missing}. The columns found are {found}. Name yours with"
            " --title-column, --text-column, --group-by or --template, or in the [[source]].",
            missing=" or ".join(f"“{name}”" for name in missing),
            found=", ".join(f"“{name}”" for name in found),
        )
    )
