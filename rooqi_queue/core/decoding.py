"""Turning the bytes of a user's file into text."""

from rooqi_queue.core.errors import InputError

# No editor saves these, and plain text such as LaTeX's "~{ab~}" would pass for them.
_LOOK_LIKE_ASCII = ("hz", "utf-7")


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Decode with the named encoding, or else the detected one. Line ends are left alone.

    The result has no BOM. The caller adds the file's name to an error.
    chardet takes ASCII with over 1% control characters for binary; naming the encoding reads it.
    """
    if not data:
        return ""
    if encoding is None:
        import chardet

        # Without max_bytes, only the first 200 KB would be looked at.
        guess = chardet.detect(data, max_bytes=len(data), exclude_encodings=_LOOK_LIKE_ASCII)
        encoding = guess["encoding"]
        if encoding is None:
            raise InputError("It holds binary data, not text.")
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is not a text encoding. Try utf-8 or gb18030.") from None
    except UnicodeError as error:
        raise InputError(
            f"It is not valid {encoding} text ({error}). Save it as UTF-8, or name its encoding."
        ) from None
    if "\0" in text:
        raise InputError("It holds binary data (NUL characters), not text.")
    return text.removeprefix("\ufeff")


def normalise_newlines(text: str) -> str:
    """The text with every CRLF or CR turned into LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
