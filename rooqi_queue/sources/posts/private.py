"""A feed's credential may be a plain word, which its links repeat without its label."""

import re
from collections.abc import Callable

from rooqi_queue.config import feed_urls

_LINK = re.compile(r"https?://[^\s<>()]++", re.I)
_WORD = re.compile(r"(?<=[/=:])[a-z][\w-]*+(?!=)", re.I)  # a folder, a file's stem or a value


def link_redactor(url: str) -> Callable[[str], str]:
    """Only links change, since the feed's prose may have the same words.

    A word that the URL does not mark as a credential stays: it is nearly always a public folder.
    """
    credentials = feed_urls.credentials(url)

    def redacted(link: re.Match[str]) -> str:
        scheme, _, rest = link[0].partition("//")
        rest = _WORD.sub(lambda word: "REDACTED" if word[0] in credentials else word[0], rest)
        return f"{scheme}//{rest}"

    return lambda text: _LINK.sub(redacted, text) if credentials else text
