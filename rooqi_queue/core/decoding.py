"""Turning the bytes of a user's file into text."""

from typing import Final, NamedTuple

from rooqi_queue.core.errors import InputError
from rooqi_queue.core.messages import Message, msg

# Offered every encoding, chardet reads short Chinese texts as Korean, Thai or Cyrillic.
_CANDIDATES: Final = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5hkscs", "cp1252"),
)
# Measured: wrong readings as Chinese scored up to 0.11, and whole Chinese notes from 0.48.
_SURE_CONFIDENCE: Final = 0.15


class Guess(NamedTuple):
    encoding: str
    is_sure: bool


class Decoded(NamedTuple):
    text: str
    doubt: Message | None  # why the text may be wrong
    encoding: str


def guess_encoding(data: bytes) -> Guess:
    """chardet takes ASCII with over 1% control characters for binary, which is an error."""
    import chardet

    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,  # or else only the first 200 KB would be looked at
        include_encodings=_CANDIDATES,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    encoding = found["encoding"]
    if encoding is None:
        raise InputError(msg("It holds binary data, not text."))
    if encoding == "ascii" or encoding.startswith("utf"):  # a wrong one fails to decode
        return Guess("utf-8" if encoding == "ascii" else encoding, True)
    # Any English UTF-8 with one bad byte passes for cp1252, however long it is.
    return Guess(encoding, encoding != "cp1252" and found["confidence"] >= _SURE_CONFIDENCE)


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """Decode with the named encoding, or else the likeliest. Line ends are left alone.

    The text has no BOM. The caller adds the file's name to an error.
    """
    guess = Guess(encoding, True) if encoding else guess_encoding(data)
    doubt = None if guess.is_sure else unsure_of(guess.encoding)
    try:
        text = data.decode(guess.encoding)
    except LookupError:
        raise InputError(
            msg("“{name}” is not a text encoding. Try utf-8 or gb18030.", name=guess.encoding)
        ) from None
    except UnicodeError:
        if encoding:
            raise InputError(not_valid_as(encoding)) from None
        text, doubt = data.decode(guess.encoding, "replace"), damaged_as(guess.encoding)
    if "\0" in text:
        raise InputError(msg("It holds binary data (NUL characters), not text."))
    return Decoded(text.removeprefix("\ufeff"), doubt, guess.encoding)


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """As `decode`, for a caller that cannot hold a job: a doubt is an error."""
    text, doubt, _ = decode(data, encoding)
    if doubt:
        raise InputError(doubt)
    return text


def unsure_of(encoding: str) -> Message:
    return msg(
        "It is not UTF-8. It may be {encoding}, but that is a guess. Save it as UTF-8, or name"
        " its encoding, as in `--encoding {encoding}`.",
        encoding=encoding,
    )


def damaged_as(encoding: str) -> Message:
    return msg(
        "Some of its bytes are not valid {encoding}, and would be written as �. Mend them and"
        " save it as UTF-8, or name its encoding with `--encoding`.",
        encoding=encoding,
    )


def not_valid_as(encoding: str) -> Message:
    return msg(
        "It is not valid {encoding} text. Save it as UTF-8, or name its encoding.",
        encoding=encoding,
    )


def normalise_newlines(text: str) -> str:
    """The text with every CRLF or CR turned into LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
