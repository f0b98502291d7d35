"""A private feed's token may be a plain word, which its links repeat in any position."""

import re
from typing import Final

from rooqi_queue.config import feed_urls
from rooqi_queue.sources.posts import Feed

_SHORTEST_TOKEN: Final = 6
_LINK = re.compile(r"https?://[^\s<>()]++", re.I)
_WORD = re.compile(r"(?<=[/=:])[a-z][\w-]*+(?!=)", re.I)  # a folder, a file's stem or a value
# What public sites call the folder that holds both a feed and its pages.
_SECTION = re.compile(
    r"(?:announcement|archive|artikel|author|categor(?:y|ie)|changelog|channel|collection|column"
    r"|commit|communit(?:y|ie)|content|default|discussion|download|engineering|english|entr(?:y|ie)"
    r"|episode|essay|event|forum|insight|issue|journal|librar(?:y|ie)|link|magazine|newsletter"
    r"|newsroom|people|photo|playlist|press|private|product|profile|project|public|publication"
    r"|question|research|resource|review|search|section|series|stor(?:y|ie)|thought|thread|topic"
    r"|tutorial|update|weblog|weekly|wordpress|writing)s?",
    re.I,
)


class PrivateWords:
    """The words of a feed's URL that its links must not show.

    A credential is private in any link. Another word is private in links to the feed's own site,
    unless it is a usual name of a section, or the feed has it in its title or its home page.
    """

    def __init__(self, url: str, feed: Feed) -> None:
        address = feed_urls.address(url).partition("//")[2]  # which has no credentials
        words = set(_WORD.findall(url.partition("//")[2]))
        self._credentials = words - {*_WORD.findall(feed_urls.redact(address, url)), "private"}
        is_own_address = feed_urls.address(feed.link).endswith(address)  # as some home pages are
        home = "" if is_own_address else feed_urls.redact(feed.link, url)
        public = _letters(feed_urls.label(url).partition("#")[0] + feed.title + home)
        self._site = _site(url)
        self._on_site = self._credentials | {
            word
            for word in words
            if len(word) >= _SHORTEST_TOKEN
            and not (_SECTION.fullmatch(word) or _letters(word) in public)
        }

    def redact(self, text: str) -> str:
        """Only links change, since the feed's prose may have the same words."""
        return _LINK.sub(lambda link: self._redacted(link[0]), text) if self._on_site else text

    def _redacted(self, link: str) -> str:
        private = self._on_site if _site(link) == self._site else self._credentials
        scheme, _, rest = link.partition("//")
        rest = _WORD.sub(lambda word: "REDACTED" if word[0] in private else word[0], rest)
        return f"{scheme}//{rest}"


def _site(url: str) -> list[str]:
    """The end of its host's name, which is the same for feeds.a.org and cdn.a.org."""
    parts = feed_urls.URL.match(url)
    return parts[3].lower().split(".")[-2:] if parts else []


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
