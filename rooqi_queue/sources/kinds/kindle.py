"""A Kindle's `My Clippings.txt`: a note for each book, with its highlights and comments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.messages import msg
from rooqi_queue.files import MEGABYTE
from rooqi_queue.sources import markup
from rooqi_queue.sources.archives import file_member
from rooqi_queue.sources.items import Entry, Item, LeftOut
from rooqi_queue.sources.titles import choose_title

MAX_FILE_BYTES: Final = 64 * MEGABYTE

# The line under a book's title is in the Kindle's language.
_BOOKMARK = re.compile(
    r"bookmark|书签|書籤|ブックマーク|lesezeichen|signet|marcador|segnalibro|bladwijzer|закладка",
    re.I,
)
_COMMENT = re.compile(r"\b(note|notiz|nota|notitie|заметка)\b|笔记|筆記|备注|メモ", re.I)
_SPAN = r"(\d{1,9})(?:\s*[-–]\s*(\d{1,9}))?"
_LOCATION = re.compile(
    r"(?:\b(?:loc|pos|emplacement|мест)[^\W\d]*|位置)[\s.#:]*(?:No\.\s*)?" + _SPAN, re.I
)
_PAGE = re.compile(
    r"\b(?:p[aá]g[a-z]*|seite|страниц\w)\s+([\divxlc]{1,9})\b|(\d{1,9})(?:-\d+)?\s*(?:页|頁|ページ)",
    re.I,
)
_SEPARATOR = re.compile(r"^[^\S\n]*={10}[^\S\n]*$", re.MULTILINE)
_CLIPPING = re.compile(r"\s*+([^\n]++)\n\s*+[-–] ?([^\n]++)(.*)", re.DOTALL)
_AUTHOR = re.compile(r"(.*\S)\s*\(((?:[^()]|\([^()]*\))+)\)")
_OVER_THE_LIMIT = re.compile(r"<[^<>]*(clipping limit|剪贴|剪貼)[^<>]*>")
_ENGLISH = {"page": "page {}", "location": "location {}", "comment": "**Note** ({}): "}
_CHINESE = {"page": "第 {} 页", "location": "位置 {}", "comment": "**笔记**（{}）："}
_SAME_WORDS: Final = 20  # Characters by which two highlights overlap if one replaced the other.


@dataclass(frozen=True, slots=True)
class _Clipping:
    text: str
    is_comment: bool
    is_chinese: bool
    page: str
    location: tuple[int, int] | None

    @property
    def span(self) -> tuple[int, int]:
        """Where it is. A PDF has pages and no locations."""
        return self.location or (int(self.page) if self.page.isdecimal() else 0,) * 2


@dataclass
class _Book:
    clippings: dict[int, _Clipping] = field(default_factory=dict)  # By their order in the file.
    nearby: defaultdict[int, list[int]] = field(default_factory=lambda: defaultdict(list))

    def add(self, number: int, new: _Clipping) -> None:
        """A Kindle keeps each earlier form of a highlight or a comment that was changed."""
        area = new.span[0] // 50
        for other in [*self.nearby[area - 1], *self.nearby[area], *self.nearby[area + 1]][-200:]:
            old = self.clippings.get(other)
            if not old or old.is_comment != new.is_comment or not _overlap(old, new):
                continue
            if new.text in old.text:
                return
            if old.text in new.text or (not new.is_comment and _was_moved(old.text, new.text)):
                del self.clippings[other]
        self.clippings[number] = new
        self.nearby[area].append(number)


def read(path: Path, settings: SourceSettings) -> Iterator[Entry]:
    member = file_member(path)
    try:
        content, doubt = member.decoded(MAX_FILE_BYTES, settings.encoding)
    except InputError as error:
        yield member.problem(error)
        return
    # Each clipping may start with a byte order mark of its own.
    *records, unfinished = _SEPARATOR.split(content.replace("\ufeff", ""))
    books = defaultdict[str, _Book](_Book)
    for number, record in enumerate(records, 1):
        if parts := _CLIPPING.match(record):
            clipping = _clipping(parts[2], parts[3].strip())
            if isinstance(clipping, str):
                yield LeftOut(f"clipping {number}", clipping)
            else:
                books[" ".join(parts[1].split())].add(number, clipping)
        elif record.strip():
            yield member.problem(msg("Clipping {number} names no book or place.", number=number))
    if unfinished.strip():
        yield member.problem(msg("Its last clipping is cut short. Copy the file again."))
    for name, book in books.items():
        named = _AUTHOR.fullmatch(name[:500])
        title, author = named.groups() if named else (name, "")
        # A comment is filed at the end of its highlight.
        clippings = sorted(book.clippings.values(), key=lambda c: (c.span[1], c.is_comment))
        blocks = [f"# {markup.escape(title)}", markup.escape(author), *map(_block, clippings)]
        text = "\n\n".join(filter(None, blocks)) + "\n"
        yield Item(
            key=name,
            sure_id=f"kindle:{name}",
            title=choose_title(title),
            text=text,
            place=name,
            modified=member.modified,
            doubt=doubt,
        )


def _clipping(about: str, text: str) -> _Clipping | str:
    """The clipping, or the reason to leave it out."""
    about = about[:300].rpartition("|")[0] or about[:300]  # The date is last.
    if _BOOKMARK.search(about):
        return "bookmark"
    if not text or _OVER_THE_LIMIT.fullmatch(text):
        return "empty"
    location = None
    if found := _LOCATION.search(about):
        start, end = found[1], found[2] or found[1]
        # Early Kindles write 1234-36 for 1234-1236.
        location = int(start), int(start[: max(len(start) - len(end), 0)] + end)
    page = _PAGE.search(about)
    is_comment, is_chinese = bool(_COMMENT.search(about)), bool(re.search("[您的]", about))
    return _Clipping(text, is_comment, is_chinese, page[1] or page[2] if page else "", location)


def _overlap(first: _Clipping, second: _Clipping) -> bool:
    return first.span[0] <= second.span[1] and second.span[0] <= first.span[1]


def _was_moved(old: str, new: str) -> bool:
    """Whether one ends with the words that the other starts with, and those are most of `old`."""
    for first, second in ((old, new), (new, old)):
        start = first.find(second[:_SAME_WORDS])
        shared = first[start:] if start >= 0 else ""
        if len(shared) >= max(_SAME_WORDS, len(old) * 0.8) and second.startswith(shared):
            return True
    return False


def _block(clipping: _Clipping) -> str:
    words = _CHINESE if clipping.is_chinese else _ENGLISH
    places = [words["page"].format(clipping.page)] if clipping.page else []
    if clipping.location:
        places.append(words["location"].format("–".join(map(str, dict.fromkeys(clipping.span)))))
    place, text = ", ".join(places), markup.escape(clipping.text)
    if clipping.is_comment:
        return words["comment"].format(place or "?") + text
    return markup.quoted(f"{text}\n\n— {place}" if place else text)
