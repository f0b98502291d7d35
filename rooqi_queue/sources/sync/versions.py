"""An item's text as it is now, and what is remembered of the version that was last synced."""

import hashlib
import re
from functools import cached_property
from typing import Final

from msgspec import Struct

from rooqi_queue.sources.front_matter import FrontMatter
from rooqi_queue.sources.sync.blocks import Markdown, Outline, parse

UPDATED_LINE: Final = re.compile(r"^\*Updated \d{4}-\d\d-\d\d\*$", re.M)
# Prose between two rules is no front matter, and its changes must be written.
_OPENS_WITH_A_FIELD: Final = re.compile(
    r"\s*+[-+]{3}\s*+(?:#.*+\s*+)*+(?:[^\n:：=]{1,40}[:：=]|[-+.]{3})"
)


class Prefix(Struct, frozen=True, array_like=True):
    """Enough of a text to see that another starts with it."""

    size: int
    digest: bytes

    def rest_of(self, text: str) -> str | None:
        data = text.encode()
        return data[self.size :].decode() if digest(data[: self.size]) == self.digest else None


class Synced(Struct, frozen=True, array_like=True, omit_defaults=True):
    """An item's last synced version, counting writes that wait or that a person cancelled."""

    chain: bytes  # a digest of its id_seed and each write since, which seeds the next one's IDs
    document: str
    whole: Prefix
    in_step: bool = True  # the note ends as the text does, so a new ending can simply follow
    is_collected: bool = False
    body: Prefix | None = None  # what follows the front matter, if it has any
    front_matter: bytes = b""
    outline: Outline | None = None  # None while the item's jobs spell exactly this version
    paragraphs: bytes | None = None  # in place of an outline, from a journal of format 0001
    writer: int | None = None  # the copy that this version came from, if not the item itself
    is_often_rewritten: bool = False  # a person has said that a wholly new text is the same note

    @property
    def is_spelled(self) -> bool:
        """Whether the texts of the item's jobs, put together, are exactly this version."""
        return self.outline is None and self.paragraphs is None


class Version:
    """An item's text as it is now. It is parsed only if that is needed."""

    def __init__(self, text: str, *, drops_front_matter: bool = False) -> None:
        end = FrontMatter(text).end if _OPENS_WITH_A_FIELD.match(text) else 0
        self.front_matter, self.body = text[:end], text[end:].lstrip("\n") if end else text
        if drops_front_matter:
            text, self.front_matter = self.body, ""
        self.text, self.whole = text, _prefix(text)

    @cached_property
    def markdown(self) -> Markdown:
        return parse(self.body)

    def synced(self, chain: bytes, document: str = "") -> Synced:
        if not self.front_matter:
            return Synced(chain, document, self.whole)
        front_matter = digest(self.front_matter.encode())
        return Synced(chain, document, self.whole, True, False, _prefix(self.body), front_matter)

    def ending_after(self, old: Synced) -> str | None:
        """What was added at the end, if nothing else changed but the front matter."""
        ending, old_body = old.whole.rest_of(self.text), old.body or old.whole
        if ending is None and (old.body or self.front_matter):
            ending = old_body.rest_of(self.body)
            return None if ending and not old_body.size else ending
        return ending


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def _prefix(text: str) -> Prefix:
    data = text.encode()
    return Prefix(len(data), digest(data))
