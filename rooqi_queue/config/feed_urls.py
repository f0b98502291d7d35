"""A private feed's URL holds a secret, which must not reach the journal, a log or a note."""

import hashlib
import re
from itertools import pairwise
from typing import Final

URL: Final = re.compile(r"(https?://)(?:([^/?#]*)@)?([^/?#@]+)([^?#]*)(\?[^#]*)?", re.I)

_CREDENTIAL_NAME = re.compile(
    r"(?:.*(?:token|secret|passw(?:or)?d|signature)|(?:.*[_-]|api|access|auth|pass|rss|feed)?key"
    r"|auth|authorization|sig|pwd|pass|jwt)=",
    re.I,
)
_CREDENTIAL_WORD = re.compile(r"token|secret|private|(?<![a-z])(?:auth|key)(?![a-z])", re.I)
_CREDENTIAL_LABEL = re.compile(
    r"(?:(?:api|access|auth|feed|rss)[-_]?)?(?:token|secret|private|auth|key)s?"
    r"(?:[-_]?(?:feeds?|rss|podcasts?))?",
    re.I,
)
# A secret can be any word, so a name shows only those that every site uses.
_COMMON_SEGMENT = re.compile(
    r"(?:[-_.]?(?:feeds?|rss(?:2\.0|20?)?|atom|index|all|default|main|latest|recent|blogs?|news"
    r"|posts?|articles?|comments|podcasts?|releases|videos?|en|zh|xml|rdf|json|php|aspx?))*+"
)
_PLAIN_SEGMENT = re.compile(
    r"(?:[@~]?[a-z]{1,11}(?:[-_.][a-z]{1,11})?|rss2(?:\.0|0)?|v?\d{1,4})?"
    r"(?:\.(?:xml|rss|atom|rdf|json|php|aspx?))?"
)
# Letters and digits that alternate, or more of them in a row than a name has.
_RANDOM = re.compile(r"[a-z]\d+[a-z]+\d|\d[a-z]+\d+[a-z]|[a-z\d]{20}|[\da-f]{8}-[\da-f]{4}", re.I)
_SHORTEST_SECRET: Final = 6


def address(url: str) -> str:
    """What tells one feed from another: a rotated `?token=` does not, and `?id=` does."""
    site, path, query = _split(url)
    kept = "&".join(pair for pair in query if not _CREDENTIAL_NAME.match(pair))
    return f"{site}{path}?{kept}" if kept else site + path


def label(url: str) -> str:
    """A name that is safe to store: any part of the path but common words may be a secret."""
    site, path, _ = _split(url)
    shown = site + "/".join(part if is_plain else "…" for part, is_plain in _segments(path))
    if shown == address(url):
        return shown
    digest = hashlib.blake2b(address(url).encode(errors="replace"), digest_size=3)
    return f"{shown}#{digest.hexdigest()}"


def public_base(url: str, home_page: str) -> str:
    """For a feed's relative links: the start of the URL that is common words, or its home page."""
    site, path, _ = _split(url)
    common = label(url).partition("#")[0].partition("…")[0]
    home = site + _split(home_page)[1].rstrip("/") + "/"
    if len(home) <= len(common) or not (site + path).startswith(home):
        return common
    return home + public_base(site + "/" + (site + path).removeprefix(home), "")[len(site) + 1 :]


def redact(text: str, url: str) -> str:
    """The text without the URL's secrets, which a private feed repeats in its links."""
    for secret in _secrets(url):
        text = text.replace(secret, "REDACTED")
    site, path, _ = _split(url)
    if path in text and "…" in (shown := label(url).partition("#")[0]):  # the feed names itself
        text = re.sub(re.escape(site + path) + r"(?![\w/?-])", lambda _: shown, text)
    return text


def credentials(url: str) -> set[str]:
    """The words that the URL itself marks as secret: as a password, or by a label."""
    _, path, query = _split(url)
    parts = URL.match(url)
    password = ((parts and parts[2]) or "").partition(":")[2]
    values = (pair.partition("=")[2] for pair in query if _CREDENTIAL_NAME.match(pair))
    return {password, *values, *(word for _, word in _labelled(path))} - {""}


def conceal(moved: str, url: str) -> str | None:
    """Where the feed at `url` has moved, with numbers for the private parts that both share.

    None if the new address has a secret of its own, and so cannot be stored.
    """
    site, path, query = _split(moved)
    numbers = {part: f"{{{number}}}" for number, part in enumerate(_private_parts(url))}
    query = [numbers.get(pair, pair) for pair in query]
    path = "/".join(numbers.get(part, part) for part in path.split("/"))
    concealed = f"{site}{path}?{'&'.join(query)}".rstrip("?")
    has_secret = _secrets(concealed) or redact(concealed, url) != concealed
    return None if has_secret or "{" in moved else concealed


def reveal(concealed: str, url: str) -> str:
    """The reverse of `conceal`. The user and password go along only to the same host."""
    parts = dict(enumerate(_private_parts(url)))
    moved = re.sub(r"\{(\d+)\}", lambda number: parts.get(int(number[1]), ""), concealed)
    old, new = URL.match(url), URL.match(moved)
    if old and new and old[2] and old[3] == new[3]:
        return moved.replace("://", f"://{old[2]}@", 1)
    return moved


def _split(url: str) -> tuple[str, str, list[str]]:
    parts = URL.match(url)
    if not parts:
        return "", "", []
    return parts[1] + parts[3], parts[4], parts[5][1:].split("&") if parts[5] else []


def _segments(path: str) -> list[tuple[str, bool]]:
    """Each part of the path, and whether it is a common word."""
    parts = path.split("/")
    return [
        (part, bool(_COMMON_SEGMENT.fullmatch(part)) and not _CREDENTIAL_WORD.search(before + part))
        for before, part in zip(["", *(f"{part} " for part in parts)], parts, strict=False)
    ]


def _private_parts(url: str) -> list[str]:
    _, path, query = _split(url)
    return [part for part, is_plain in _segments(path) if part and not is_plain] + query


def _stems(path: str) -> list[str]:
    return [re.sub(r"\.[a-z]{3,4}$", "", part) for part in path.split("/")]


def _labelled(path: str) -> list[tuple[str, str]]:
    return [
        (label, word)
        for label, word in pairwise(_stems(path))
        if _CREDENTIAL_LABEL.fullmatch(label) and not _COMMON_SEGMENT.fullmatch(word)
    ]


def _secrets(url: str) -> list[str]:
    """The parts that are surely secret, since a public name in a note's links must stay."""
    _, path, query = _split(url)
    parts = _stems(path)
    found = [
        part
        for before, part in zip(["", *parts], parts, strict=False)
        if not _PLAIN_SEGMENT.fullmatch(part)
        and (_RANDOM.search(part) or _CREDENTIAL_WORD.search(f"{before} {part}"))
    ]
    # A plain word only with its label, since the feed's prose may have it too.
    found += [f"{label}/{word}" for label, word in _labelled(path)]
    for pair in query:
        value = pair.partition("=")[2]
        if _CREDENTIAL_NAME.match(pair):
            found += [value] if _RANDOM.search(value) else [pair]
    return [secret for secret in found if len(secret) >= _SHORTEST_SECRET]
