"""A saved web page, any HTML file or a Word document, as one note."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from selectolax.lexbor import LexborHTMLParser

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.errors import InputError
from rooqi_queue.files import MEGABYTE
from rooqi_queue.sources import charsets, html, markup
from rooqi_queue.sources.archives import Member, file_member
from rooqi_queue.sources.items import Doubt, Entry, Item, LeftOut
from rooqi_queue.sources.titles import choose_title

MAX_PAGE_BYTES: Final = 64 * MEGABYTE
_CHARSET_TAG = re.compile(r"<meta[^<>]*charset[^<>]*", re.IGNORECASE)


def read(path: Path, settings: SourceSettings) -> Iterator[Entry]:
    yield from_member(file_member(path), settings)


def from_member(member: Member, settings: SourceSettings) -> Entry:
    try:
        return _from_word(member) if member.suffix == ".docx" else _from_html(member, settings)
    except InputError as error:
        return member.problem(error)


def _from_word(member: Member) -> Entry:
    from rooqi_queue.sources import docx

    page = docx.load(member)
    title = page.css_first("h1.title")
    name = choose_title(title.text() if title else "", member.path.stem)
    return document(member, name, html.render(page.body))


def _from_html(member: Member, settings: SourceSettings) -> Entry:
    page, doubt = load(member, settings)
    for menu in reversed(page.css('nav, [role="navigation"]')):
        menu.decompose()
    base = page.css_first('base[href^="http"]')
    text = html.render(page.body, base.attributes["href"] if base else None)
    names = [node.text() for tag in ("head title", "h1") if (node := page.css_first(tag))]
    return document(member, choose_title(*names, member.path.stem), text, doubt)


def load(member: Member, settings: SourceSettings) -> tuple[LexborHTMLParser, Doubt | None]:
    text, doubt = member.decoded(MAX_PAGE_BYTES, settings.encoding)
    # Only in doubt is the page's own word taken, since editors convert a file and leave its tag.
    if doubt and (tag := _CHARSET_TAG.search(text[:4096])):
        with suppress(InputError):
            encoding = charsets.encoding_of(member.read(MAX_PAGE_BYTES), tag[0])
            text, doubt = member.decoded(MAX_PAGE_BYTES, encoding)
    return html.parse(text), doubt


def document(member: Member, title: str, text: str, doubt: Doubt | None = None) -> Item | LeftOut:
    """The note of a file that was converted to Markdown."""
    place = str(member.path)
    if not text.strip():
        return LeftOut(place, "empty")
    return Item(
        key=place,
        title=title,
        text=text.rstrip("\n") + "\n",
        place=place,
        modified=member.modified,
        doubt=doubt,
        attachments=markup.count_attachments(text),
    )
