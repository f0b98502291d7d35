"""An RSS, Atom or JSON feed, at a URL or in a file: a note for each entry."""

import html
import inspect
import re
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

from rooqi_queue.config import feed_urls
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.decoding import normalise_newlines
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.messages import Message, msg
from rooqi_queue.files import about, over_the_limit, printable_name, read_bytes
from rooqi_queue.sources import charsets, fetching, markup
from rooqi_queue.sources.dates import parse_date
from rooqi_queue.sources.html import to_markdown
from rooqi_queue.sources.items import (
    MAX_NOTE_BYTES,
    Doubt,
    Entry,
    FeedState,
    Fetched,
    Item,
    LeftOut,
    Problem,
    short_digest,
)
from rooqi_queue.sources.posts import Feed, Post, json_feed, rss
from rooqi_queue.sources.posts.private import link_redactor
from rooqi_queue.sources.posts.volatile import steady_link, steady_text
from rooqi_queue.sources.titles import choose_title, opening_words

_NOT_TEXT = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]"
)
_HAN = re.compile(r"[\u4e00-\u9fff]")
_AVATAR = re.compile(r"https?://[^/]*avatar")
_HAS_TAGS = re.compile(r"<[a-zA-Z/!]")


def read(path: Path, settings: SourceSettings) -> Iterator[Entry]:
    data = read_bytes(path, fetching.MAX_FEED_BYTES)
    return iter(_entries(data, None, printable_name(path), None, settings))


def fetch(settings: SourceSettings, state: FeedState) -> Fetched:
    url = settings.url or ""
    moved_to = state.moved_to
    try:
        try:
            target = feed_urls.reveal(moved_to, url) if moved_to else url
            download = fetching.fetch(target, state.etag, state.last_modified)
        except fetching.FetchError as error:
            if not moved_to or error.retry_after or error.status == HTTPStatus.GONE:
                raise
            moved_to, download = None, fetching.fetch(url)  # the move may have been a mistake
    except fetching.FetchError as error:
        if error.status != HTTPStatus.GONE:
            raise
        return Fetched(None, FeedState(is_gone=True))
    if download is None:
        return Fetched(None, FeedState(state.etag, state.last_modified, moved_to))
    name = feed_urls.label(url)
    entries = _entries(download.body, download.content_type, name, download.url, settings)
    if download.moved_to:
        moved_to = feed_urls.conceal(download.moved_to, url)
    return Fetched(entries, FeedState(download.etag, download.last_modified, moved_to))


def _entries(
    data: bytes, content_type: str | None, name: str, url: str | None, settings: SourceSettings
) -> list[Entry]:
    """In the feed's order. An entry that is repeated exactly is given once."""
    encoding = settings.encoding or charsets.encoding_of(data, content_type or "")
    text = data.decode(encoding, "replace")
    is_damaged = "\ufffd" in text and text != data.decode(encoding, "ignore")
    text = _NOT_TEXT.sub("", text).lstrip()
    try:
        feed = json_feed.parse(text) if text[:1] == "{" else rss.parse(text, data, content_type)
    except InputError as error:
        raise InputError(about(name, error.args[0])) from None
    if len(_HAN.findall(text, 0, 20_000)) > 1 and not feed.language.startswith(("ja", "ko")):
        feed.language = "zh"  # blog engines say "en" unless they are told otherwise
    layout = _Layout(feed, name, url, settings, is_damaged)
    entries = (layout.entry(post, number) for number, post in enumerate(feed.posts, 1))
    unique = {(e.clues, e.fingerprint) if isinstance(e, Item) else e.place: e for e in entries}
    return list(unique.values())


class _Layout:
    """Makes notes of one feed's posts."""

    def __init__(
        self, feed: Feed, name: str, url: str | None, settings: SourceSettings, is_damaged: bool
    ) -> None:
        self._feed, self._name, self._settings, self._is_damaged = feed, name, settings, is_damaged
        self._urls = [address for address in (settings.url, url) if address]
        self._base = feed_urls.public_base(url, feed.link) if url else feed.link
        self._redact_links = link_redactor(settings.url or "")

    def entry(self, post: Post | Message, number: int) -> Entry:
        place = f"entry {number}"
        if isinstance(post, Message):
            return Problem(place, about(self._name, post))
        link = markup.absolute_url(self._base, post.link)
        heading, body = self._clean(" ".join(post.title.split())), self._body(post, link)
        if not (heading or body or link):
            return LeftOut(place, "empty")
        hide = self._redact_links
        title = choose_title(hide(heading), opening_words(hide(body)), hide(self._clean(link)))
        date = post.published or post.updated
        moment = parse_date(date, self._feed.language) if date else None
        byline = self._byline(post, f"{moment:%Y-%m-%d}" if moment else date, link)
        parts = [f"# {markup.escape(heading)}", byline, body] if heading else [body, byline]
        text = hide("\n\n".join(filter(None, parts))) + "\n"
        if len(text.encode()) > MAX_NOTE_BYTES:
            return Problem(place, about(f"{self._name}, {place}", over_the_limit(MAX_NOTE_BYTES)))
        clues = {"guid": steady_link(post.guid), "link": steady_link(link), "date": post.published}
        clues = {name: self._clean(value) for name, value in clues.items()}
        contents = (heading, post.body, post.caption, " ".join(file.url for file in post.media))
        return Item(
            key=clues["guid"] or clues["link"] or title,
            title=title,
            text=text,
            place=title,
            clues=tuple(f"{name}:{value}" for name, value in clues.items() if value),
            modified=moment.timestamp() if moment else None,
            fingerprint=short_digest(*(steady_text(self._clean(part)) for part in contents)),
            doubt=self._doubt(text, "" if moment else date),
            raw_entry=post.raw_entry,
        )

    def _body(self, post: Post, link: str) -> str:
        base = markup.absolute_url(link or self._base, post.base) or link or self._base
        parts = [_markdown(post.body, base, is_html=post.is_html)]
        if (caption := _markdown(post.caption, base, is_html=True)) not in parts[0]:
            parts.append(caption)
        shown = {link.partition("?")[0]}
        for file in post.media:
            url = markup.absolute_url(base, file.url)
            name = url.partition("?")[0] if file.is_picture else url  # its query is only its size
            if url and name not in shown and name not in parts[0] and not _AVATAR.match(url):
                shown.add(name)
                parts.append(f"![]({url})" if file.is_picture else f"<{url}>")
        return self._clean("\n\n".join(filter(None, parts)))

    def _byline(self, post: Post, date: str, link: str) -> str:
        authors = ", ".join(dict.fromkeys(filter(None, post.authors)))
        facts = dict.fromkeys(" ".join(fact.split()) for fact in (date, authors, self._feed.title))
        line = markup.escape(" · ".join(filter(None, facts)))
        return self._clean("  \n".join(filter(None, [line and f"*{line}*", link and f"<{link}>"])))

    def _doubt(self, text: str, unread_date: str) -> Doubt | None:
        if self._is_damaged and "\ufffd" in text:
            seen = msg("The feed has damaged characters here, which would be written as �.")
            return Doubt("encoding", seen)
        if unread_date and self._settings.since is not None:
            seen = msg(
                "Its date, “{date}”, cannot be read, so it may be older than `since`.",
                date=self._clean(unread_date[:80]),
            )
            return Doubt("date", seen)
        return None

    def _clean(self, text: str) -> str:
        for url in self._urls:
            text = feed_urls.redact(text, url)
        return _NOT_TEXT.sub("", normalise_newlines(text))


def _markdown(source: str, base: str, *, is_html: bool) -> str:
    source = _NOT_TEXT.sub("", source)
    if is_html and _HAS_TAGS.search(source):
        return to_markdown(source, base)
    # With no tags, its line breaks are all the layout that it has.
    if is_html:
        lines = html.unescape(source).splitlines()
        source = "\n".join(markup.escape(line.strip()) for line in lines)
    return re.sub(r"\n{3,}", "\n\n", inspect.cleandoc(normalise_newlines(source))).strip()
