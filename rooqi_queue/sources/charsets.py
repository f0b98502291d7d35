"""The encoding of a feed or a page, which names one itself, often wrongly."""

import codecs
import re
from contextlib import suppress
from typing import Final

from rooqi_queue.core.decoding import guess_encoding
from rooqi_queue.core.errors import InputError

_XML_DECLARATION = re.compile(rb"<\?xml[^<>]*encoding=[\"']([\w.-]+)")
_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w.-]+)", re.I)
_AS_BROWSERS_READ: Final = {
    **{"ascii": "utf-8", "iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030"},
    **{"big5": "big5hkscs", "shift_jis": "cp932", "euc_kr": "cp949"},
}


def encoding_of(data: bytes, header: str) -> str:
    """What the bytes surely are, or else what they or `header`, which may have a charset, say."""
    in_xml, in_header = _XML_DECLARATION.search(data, 0, 200), _CHARSET.search(header)
    label = in_xml[1].decode() if in_xml else in_header[1] if in_header else "utf-8"
    named = detected = "utf-8"
    with suppress(LookupError, UnicodeError):
        if b"<\xff".decode(label, "replace")[0] == "<":  # UTF-16 would not have matched
            named = _AS_BROWSERS_READ.get(codec := codecs.lookup(label).name, codec)
    with suppress(InputError):  # one NUL makes it binary
        guess = guess_encoding(data[in_xml.end() :] if in_xml else data)
        detected = guess.encoding if guess.is_sure else "utf-8"
    if detected.startswith(("utf-16", "utf-32")):
        return detected
    # Text in any other encoding is mostly invalid as UTF-8, and torn UTF-8 mostly valid.
    as_utf8 = data.decode(errors="replace")
    beyond_ascii = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    if beyond_ascii and beyond_ascii >= 2 * as_utf8.count("\ufffd"):
        return "utf-8"
    is_chinese = not detected.startswith("utf")
    return detected if is_chinese and named in ("utf-8", "cp1252") else named
