"""A Word document as HTML, with its footnotes and comments."""

import io
import mimetypes
import re
import zipfile
from typing import Any, Final
from urllib.parse import quote

import mammoth
from selectolax.lexbor import LexborHTMLParser

from rooqi_queue.core.errors import InputError
from rooqi_queue.core.messages import msg
from rooqi_queue.files import MEGABYTE, over_the_limit
from rooqi_queue.sources import html
from rooqi_queue.sources.archives import Member, open_zip

MAX_FILE_BYTES: Final = 256 * MEGABYTE
MAX_TEXT_BYTES: Final = 32 * MEGABYTE
_OLD_CONTAINER: Final = b"\xd0\xcf\x11\xe0"
_EQUATION = re.compile(rb"<m:(oMathPara|oMath)\b(?:[^<]++|<(?!/?m:\1\b))*+</m:\1>")
_EQUATION_MARKS: Final = {
    **{b"m:sup": b"^(", b"m:sub": b"_(", b"m:num": b"(", b"m:den": b"/(", b"m:rad": "√(".encode()},
    b"m:d": b"(",
    **dict.fromkeys((b"/m:sup", b"/m:sub", b"/m:num", b"/m:den", b"/m:rad", b"/m:d"), b")"),
}
_STYLES: Final = """
p[style-name='Title'] => h1.title:fresh
p[style-name='Quote'] => blockquote > p:fresh
p[style-name='Intense Quote'] => blockquote > p:fresh
p[style-name='Block Text'] => blockquote > p:fresh
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
r[style-name='Verbatim Char'] => code
p[style-name='List Bullet'] => ul > li:fresh
p[style-name='List Number'] => ol > li:fresh
comment-reference => sup
"""


def load(member: Member) -> LexborHTMLParser:
    parts = _text_parts(member.read(MAX_FILE_BYTES))
    try:
        converted = mammoth.convert_to_html(
            parts,
            style_map=_STYLES,
            include_embedded_style_map=False,
            convert_image=mammoth.images.img_element(_named),
        )
    except Exception:  # mammoth raises whatever its XML and zip readers do.
        raise InputError(msg("It is not a Word document, or it is damaged.")) from None
    page = html.parse(converted.value)
    for link_back in page.css('li a[href*="note-ref-"], dd a[href*="comment-ref-"]'):
        link_back.decompose()
    return page


def _text_parts(data: bytes) -> io.BytesIO:
    """A copy of the document with only its XML, checked, and its equations as text."""
    if data.startswith(_OLD_CONTAINER):
        raise InputError(msg("It is encrypted, or an old .doc. Save it as .docx with no password."))
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as archive:
        for part in open_zip(data).values():
            if part.path.name.endswith((".xml", ".rels")):
                xml = part.read(MAX_TEXT_BYTES)
                if b"<!ENTITY" in xml.replace(b"\0", b""):
                    raise InputError(msg("It declares XML entities, which are never expanded."))
                if copy.tell() + len(xml) > MAX_TEXT_BYTES:
                    raise InputError(over_the_limit(MAX_TEXT_BYTES))
                archive.writestr(zipfile.ZipInfo(str(part.path)), _EQUATION.sub(_as_text, xml))
    return copy


def _as_text(equation: re.Match[bytes]) -> bytes:
    """mammoth drops equations without a word."""
    pieces = re.findall(rb'<m:t\b[^<>]*>([^<]*)|<m:chr m:val="([^"<]*)|<(/?m:\w+)>', equation[0])
    words = b"".join(text or sign or _EQUATION_MARKS.get(tag, b"") for text, sign, tag in pieces)
    return b"<w:r><w:t>[Equation: " + words + b"]</w:t></w:r>"


def _named(image: Any) -> dict[str, str]:
    """A local address, which becomes an attachment's name. The picture itself is never read."""
    words = " ".join((image.alt_text or "").replace("/", " ").split())[:100]
    suffix = mimetypes.guess_extension(image.content_type or "") or ""
    return {"src": quote(words or f"picture{suffix}")}
