"""One Markdown or text file as a note, wherever its bytes came from."""

import posixpath
import re
from typing import Final

from msgspec.structs import replace

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.decoding import decode, normalise_newlines
from rooqi_queue.core.errors import InputError
from rooqi_queue.files import about, over_the_limit
from rooqi_queue.sources import clutter, titles
from rooqi_queue.sources.front_matter import FrontMatter
from rooqi_queue.sources.items import MAX_NOTE_BYTES, Doubt, Entry, Item, LeftOut, Problem
from rooqi_queue.sources.kinds import earlier

_ID_FIELDS: Final = ("id", "uid", "uuid", "guid")
_UNFILLED_ID = re.compile(r"\{\{|<%|\$\{|^(?:0|none|false|todo|tbd)$", re.I)
_LOGSEQ_TITLE = re.compile(r"\s*+(?:(?!title::)[\w-]+:: .*\n)*+title:: (.*)")
_JOPLIN_FIELDS = re.compile(r"^id: [0-9a-f]{32}\n(?:\w+: ?.*\n)*type_: \d+\s*\Z", re.M)
_LINKED_FILE = re.compile(r"\]\(<?([^()<>\n]++)|\[\[([^\[\]|#\n]++)|<img [^<>]*?src=\"([^\"]++)")
_LOCAL_ATTACHMENT = re.compile(
    r"(?!https?:|//|www\.)(?::/[0-9a-f]{32}|.*\.(?:png|jpe?g|gif|webp|svg|heic|avif|bmp|tiff?|pdf"
    r"|mp[34]|m4a|wav|ogg|mov|webm|zip|epub|docx?|xlsx?|pptx?|excalidraw)(?:$|[\s#?]))",
    re.I,
)


def from_bytes(
    data: bytes,
    key: str,
    settings: SourceSettings,
    modified: float | None = None,
    *,
    apps: clutter.Apps = clutter.Apps(),  # noqa: B008 - never changed
    path: str | None = None,
    is_named: bool = False,
) -> Entry:
    """`key` is its relative path, and `path` its whole one if it has one.

    A note that `is_named` by the user is taken even if it is clutter.
    """
    try:
        text, doubt, encoding = decode(data, settings.encoding)
        text = normalise_newlines(text)
        if len(data) > MAX_NOTE_BYTES // 3 and len(text.encode()) > MAX_NOTE_BYTES:
            raise InputError(over_the_limit(MAX_NOTE_BYTES))  # it has grown, as UTF-8
    except InputError as error:
        return Problem(key, about(path or key, error.args[0]))
    if not text or text.isspace() or (len(text) < 5 and text.strip() == "-"):  # Logseq's blank page
        return LeftOut(key, "empty")
    front_matter = FrontMatter(text)
    declared, sure_id = front_matter.get("title"), _sure_id(front_matter)
    reason, is_conflict_copy = _left_out_for(front_matter), False
    if "\ntype_: " in text[-20:] and (joplin := _JOPLIN_FIELDS.search(text)):
        # Joplin's own files are a title, a body, and fields that change at every save.
        fields = dict(re.findall(r"(\w+): ?(.*)", joplin[0]))
        declared, _, body = text[: joplin.start()].partition("\n")
        text, sure_id = (body.strip("\n") or declared) + "\n", fields["id"]
        reason, is_conflict_copy = _left_out_by_joplin(fields), fields.get("is_conflict") == "1"
    if reason and not is_named:
        return LeftOut(key, reason)
    folder, stem = _folder_and_stem(path or key)
    name = stem if is_named else clutter.without_conflict_mark(stem)
    is_conflict_copy |= name != stem
    body, title_from = text[front_matter.end :], settings.title_from
    if title_from == "app":
        if apps.logseq_date_format:
            name = titles.logseq_name(name, apps.logseq_date_format)
        if page_title := _LOGSEQ_TITLE.match(text):
            declared = page_title[1]
        if apps.is_zettlr and body.lstrip().startswith("# "):
            title_from = "heading"
    item = Item(
        key=key,
        title=titles.note_title(name, folder, declared, body, title_from),
        text=text,
        place=key,
        sure_id=None if is_conflict_copy else sure_id,  # a copy has its original's
        modified=modified,
        doubt=Doubt("encoding", about(key, doubt)) if doubt else None,
        is_conflict_copy=is_conflict_copy,
        attachments=_count_linked_files(body),
    )
    if settings.encoding or (encoding.startswith("utf-8") and not doubt):
        return item
    return replace(item, earlier=lambda: replace(item, text=earlier.text_of(data), doubt=None))


def _count_linked_files(text: str) -> int:
    """How many pictures and other files on this disk the Markdown names."""
    targets = {"".join(groups) for groups in _LINKED_FILE.findall(text)}
    return sum(1 for target in targets if _LOCAL_ATTACHMENT.match(target))


def _folder_and_stem(path: str) -> tuple[str, str]:
    *_, above, folder, name = ("", "", *path.split("/"))
    if folder.lower().endswith(".textbundle") and name.startswith("text."):
        folder, name = above, folder
    return folder, posixpath.splitext(name)[0]


def _sure_id(front_matter: FrontMatter) -> str | None:
    ids = (front_matter.get(name).strip() for name in _ID_FIELDS if name in front_matter)
    return next((found for found in ids if found and not _UNFILLED_ID.search(found)), None)


def _left_out_for(front_matter: FrontMatter) -> str | None:
    if "excalidraw-plugin" in front_matter:
        return "drawing"
    if "foam_template" in front_matter:
        return "template"
    return "trash" if front_matter.get("deleted") == "true" else None  # Notable


def _left_out_by_joplin(fields: dict[str, str]) -> str | None:
    if fields["type_"] != "1":
        return "backup" if fields["type_"] == "13" else "unsupported"  # a revision; a tag or folder
    if fields.get("encryption_applied") == "1":
        return "encrypted"
    return "trash" if fields.get("deleted_time", "0") not in ("", "0") else None
