"""Fitting text to RooQi's limits: 6,000 bytes an append, 200 characters a title.

`regex` is imported only past the fast paths, so that queueing a short note starts quickly.
"""

import re
from collections import deque

from rooqi_queue.core.errors import InputError

APPEND_BYTES = 6000
TITLE_CHARACTERS = 200

# What ends a paragraph, a line, a sentence and a word: the best place to cut first.
_BREAKS = (
    r"\n(?:[ \t\r]*+\n)++",
    r"\n|\r(?!\n)",
    r"[.!?…][\"')\]”’]?[ \t]|[。！？；][”’」』）]?",
    r"[ \t\u3000，、]",
)
# Clusters can only be read forwards, so search back (?r) for a place where one surely starts.
_CERTAIN_START = (
    r"(?r)(?<=\n)[\s\S]|(?<!\p{GCB=Prepend})[ -~]"
    r"|(?<![\p{GCB=Prepend}\p{GCB=ZWJ}\p{GCB=Extend}])\p{GCB=Other}"
)
# \X alone is quadratic on a run of flags.
_CLUSTER = r"\p{GCB=RI}{2}(?=\p{GCB=RI})|\X"


def split_text(text: str, limit: int = APPEND_BYTES) -> list[str]:
    """Cut text into pieces of 1 to `limit` UTF-8 bytes that join to give it back.

    A paragraph that fits in one piece is never cut. One that must be cut anyway first fills
    the piece before it, and the same rule goes for its lines, sentences and words. A grapheme
    cluster is cut only if it is longer than `limit`.
    """
    if limit < 4:
        raise ValueError("A piece must have room for one character, which takes up to 4 bytes.")
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise InputError(
            f"The text is not valid Unicode: character {error.start + 1} is a lone surrogate."
        ) from None
    if size <= limit:
        return [text] if text else []
    pieces = []
    start = 0
    while start < len(text):
        # Looking two pieces ahead, and no further, keeps the time linear.
        piece = _first_piece(text[start : start + 2 * limit + 1], limit)
        pieces.append(piece)
        start += len(piece)
    return pieces


def title_fits(title: str) -> bool:
    """Whether it has 1 to 200 graphemes, code points and UTF-16 units, the last being the most."""
    return 0 < len(title.encode("utf-16-le", "surrogatepass")) <= 2 * TITLE_CHARACTERS


def shorten_title(title: str) -> str:
    """The title itself if it fits, else its first whole graphemes and an ellipsis."""
    if not title or title_fits(title):
        return title
    head = title[: TITLE_CHARACTERS + 1]
    end = TITLE_CHARACTERS
    while not title_fits(head[:end] + "…"):
        end -= 1
    return head[: _cluster_start(head, end) or end].rstrip() + "…"


def _first_piece(text: str, limit: int) -> str:
    room = len(_clip(text, limit))
    if room == len(text):
        return text
    indent = len(text) - len(text.lstrip())
    if indent >= room:
        return text[: _cluster_start(text, room) or room]
    cut = _best_cut(text, indent, room, limit)
    if _clip(text[cut:], limit).isspace():
        # RooQi might refuse a blank append, so leave the next piece some text.
        last_cluster = _cluster_start(text, len(text[:cut].rstrip()) - 1)
        if last_cluster > indent:
            cut = _best_cut(text, indent, last_cluster, limit)
            if len(text[cut:].encode()) > limit:
                cut = last_cluster
    return text[:cut]


def _best_cut(text: str, after: int, room: int, limit: int) -> int:
    cut = after
    for pattern in map(re.compile, _BREAKS):
        # A break can lie inside a cluster (a space under an accent), so try the last few.
        ends = [match.end() for match in deque(pattern.finditer(text, cut, room), maxlen=4)]
        cut = next((end for end in reversed(ends) if _cluster_start(text, end) == end), cut)
        following = pattern.search(text, cut)
        unit = text[cut : following.end() if following else None]
        if cut > after and len(unit.encode()) <= limit:
            return cut
    last_cluster = _cluster_start(text, room)
    return last_cluster if last_cluster > after else room


def _clip(text: str, limit: int) -> str:
    return text[:limit].encode()[:limit].decode(errors="ignore")


def _cluster_start(text: str, index: int) -> int:
    """Where the grapheme cluster that holds `text[index]` begins."""
    import regex

    anchor = regex.compile(_CERTAIN_START).search(text, 0, index + 1)
    clusters = regex.compile(_CLUSTER).findall(text[anchor.start() if anchor else 0 : index + 1])
    return index + 1 - len(clusters[-1])
