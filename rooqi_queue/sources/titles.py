"""Choosing the title that a note's owner knows it by."""

import re
import unicodedata
from contextlib import suppress
from datetime import date
from typing import Final
from urllib.parse import unquote

from rooqi_queue.config.sources import TitleFrom
from rooqi_queue.core.text import shorten_title
from rooqi_queue.sources.markup import inline_parser

_LONGEST_LINE: Final = 1000  # more than this cannot be part of a title
_OPENING_WORDS: Final = 80  # characters of a text's start that stand for a missing title
_CUT_NAME: Final = 30  # an app may have cut a name as long as this

_NOT_FOR_A_TITLE = re.compile(r"(?:\x1b\[[\d;]*m|[\x00-\x20\x7f-\x9f\u2028\u2029\ud800-\udfff])+")
_HEADING = re.compile(
    r"(?:\s*+<!--(?s:.{,2000}?)-->)*+\s*+(?:#{1,6}[ \t\u3000]++(.*)|(.++)\n=+[ \t]*$)", re.M
)
_MAYBE_MARKUP = re.compile(r"[*_`~\[<&\\]")
_BLOCK_MARKS = re.compile(r"^(?:\s*(?:#{1,6}\s|>|[-*+]\s(?:\[[ xX]\]\s)?|\d+\.\s|```.*))*")
_WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]")
_SENTENCE_END = re.compile(r"(?<=\w{3}[.!?])\s|(?<=[。！？])")

# Notion's and Joplin's IDs, UUIDs, and SiYuan's.
_ID = r"(?:[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{14}-[0-9a-z]{7})"
_ID_IN_A_NAME = re.compile(rf"^{_ID}(?:[ _-]+|$)|[ _-]+{_ID}$", re.I)
_ZETTEL_ID = re.compile(r"^\d{8}T?\d{4,6}\b[ _-]*|[ _-]+\d{12,14}$")
_ESCAPE = re.compile(r"%[0-9A-F]{2}|%[0-9a-f]{2}%")
_NAMED_FOR_ITS_FOLDER = re.compile(r"_?index|readme", re.I)
_SAYS_NOTHING = re.compile(
    r"(?:untitled(?:[ _-](?:note|document))?|new[ _-](?:note|file|(?:text )?document)|note|text"
    r"|document|未命名(?:笔记|文档|文件)?|无标题(?:笔记|文档)?|無標題|新建?(?:笔记|文本文档|文档)"
    r"|無題(?:のファイル)?|무제(?: 파일)?|제목 없음|unbenannt|ohne titel|sans titre"
    r"|s(?:in|em) título|senza (?:nome|titolo)|naamloos|bez (?:nazwy|tytułu)|без названия)"
    r"(?:[ _-]*\(?\d+\)?)?|\d{1,3}|\d{10,}|\d{8}T\d{4,6}|(?=.*\d)(?=.*[a-f])[0-9a-f]{8,}",
    re.I,
)
_UNFILLED = re.compile(r"\{\{.*\}\}|<%.*%>|untitled(?: \d+)?", re.I)  # as a template left it
_LOGSEQ_JOURNAL = re.compile(r"(\d{4})_(\d\d)_(\d\d)")
_DATE_CODE = re.compile(r"yyyy|M{1,4}|do|dd?|E{1,4}")


def choose_title(*candidates: str) -> str:
    """The first candidate that is not blank, on one line and short enough for RooQi."""
    for candidate in candidates:
        if title := _NOT_FOR_A_TITLE.sub(" ", candidate).strip():
            return shorten_title(title)
    return "Untitled"


def note_title(stem: str, folder: str, declared: str, body: str, title_from: TitleFrom) -> str:
    """A file's title. `declared` is its front matter's, and `body` is what follows that."""
    if title_from == "filename":
        return choose_title(stem)
    if declared.strip() and not _UNFILLED.fullmatch(declared.strip()):
        return choose_title(declared)
    heading = _leading_heading(body)
    if title_from == "heading":
        return choose_title(heading, stem)
    name, heading = _shown_name(stem), plain_words(heading)
    if not name:
        return choose_title(heading, opening_words(body), stem)
    if _NAMED_FOR_ITS_FOLDER.fullmatch(name):
        return choose_title(heading, _shown_name(folder), name)
    if heading and (_SAYS_NOTHING.fullmatch(name) or _spells_better(heading, name)):
        return choose_title(heading)
    return choose_title(name)


def logseq_name(stem: str, date_format: str) -> str:
    """A page's name as Logseq shows it. `date_format` is its own, such as "MMM do, yyyy"."""
    if journal := _LOGSEQ_JOURNAL.fullmatch(stem):
        with suppress(ValueError):
            day = date(*map(int, journal.groups()))
            return _DATE_CODE.sub(lambda code: _date_part(day, code[0]), date_format)
    return stem.replace("___", "/")


def says_nothing(stem: str) -> bool:
    """Whether a file's name is one that an app gives every new note, such as "Untitled 2"."""
    return bool(_SAYS_NOTHING.fullmatch(stem)) and not stem[0].isdigit()


def plain_words(line: str) -> str:
    """A line of Markdown without its marks, pictures and addresses."""
    if not _MAYBE_MARKUP.search(line):
        return line
    line = _WIKI_LINK.sub(r"\1", line[:_LONGEST_LINE])
    tokens = inline_parser().parseInline(line)[0].children or []
    # What looks like a tag in a heading is more often a word, as in "Vec<T>".
    words = [t.content for t in tokens if t.type != "image" and not _is_layout_tag(t.content)]
    return "".join(words).strip()


def opening_words(text: str) -> str:
    """The first line of Markdown that has words, or the start of it, to stand for a title."""
    for line in text[: 20 * _LONGEST_LINE].split("\n"):
        words = plain_words(_BLOCK_MARKS.sub("", line)).strip()
        if not any(map(str.isalnum, words)):
            continue
        if len(words) > _OPENING_WORDS:
            words = _SENTENCE_END.split(words, maxsplit=1)[0]
        if len(words) <= _OPENING_WORDS:
            return words
        start = words[:_OPENING_WORDS]
        whole_words = start.rpartition(" ")[0]
        return (whole_words if len(whole_words) > _OPENING_WORDS / 2 else start) + "…"
    return ""


def _is_layout_tag(content: str) -> bool:
    return bool(re.match(r"<(/|!--|(a|b|i|u|br|em|img|font|span|mark|center|strong)\b)", content))


def _leading_heading(text: str) -> str:
    match = _HEADING.match(text)
    if not match:
        return ""
    heading = (match[1] or match[2] or "").rstrip()
    unclosed = heading.rstrip("#")
    return unclosed.rstrip() if unclosed.endswith((" ", "\t")) else heading


def _shown_name(stem: str) -> str:
    """Without the ID that an app padded it with, and the escapes that a file's name needs."""
    if _ESCAPE.search(stem):
        with suppress(UnicodeError):
            stem = unquote(stem, errors="strict")
    return _ID_IN_A_NAME.sub("", stem).strip()


def _spells_better(heading: str, name: str) -> bool:
    """Whether the name is the heading as a file must spell it: a slug, cut, or with an ID."""
    if heading.casefold() == name.casefold():
        return name.islower()
    if any(sign in name and sign not in heading for sign in "+#&"):  # "C++" is not "C"
        return False
    spelled, letters = _letters(heading), _letters(name)
    if len(name) >= _CUT_NAME and letters and spelled.startswith(letters):
        return True
    return bool(spelled) and spelled in (letters, _letters(_ZETTEL_ID.sub("", name)))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _date_part(day: date, code: str) -> str:
    from babel.dates import format_date

    if code != "do":
        return format_date(day, code, "en")
    ending = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
    return f"{day.day}{ending.get(day.day, 'th')}"
