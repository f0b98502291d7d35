"""From an item and its last synced version, the one write that brings its note up to date."""

import re
from typing import Final, Literal

from msgspec import Struct
from msgspec.structs import replace

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.states import State
from rooqi_queue.sources.items import Item
from rooqi_queue.sources.markup import fenced
from rooqi_queue.sources.posts.volatile import steady_text
from rooqi_queue.sources.sync.arrivals import Arrival
from rooqi_queue.sources.sync.blocks import Markdown, Outline, Selection
from rooqi_queue.sources.sync.memory import History
from rooqi_queue.sources.sync.versions import UPDATED_LINE, Synced, Version, digest
from rooqi_queue.sources.titles import opening_words

Change = Literal["new", "grown", "edited", "skipped", "unchanged"]

_HEADING: Final = re.compile("#{1,6} ")
_TELLING_LETTERS: Final = 20
_BYLINE: Final = re.compile(r"\*.+\*  \n<\S+>|\*(\d{4}-\d\d-\d\d|.+ · ).*\*")


class Write(Struct, frozen=True):
    change: Change
    after: Synced  # its document is filled in once the job is queued
    text: str = ""
    is_whole: bool = False
    ending: str = ""  # the part of `text` that the item grew by


def write_whole(chain: bytes, item: Item, version: Version, *, collects: bool) -> Write:
    after = version.synced(digest(chain + version.whole.digest))
    if not collects:
        return Write("new", after, version.text, True)
    outline = version.markdown.outline()
    text = _as_lines(version.text) + (outline.missing_fence and outline.missing_fence + "\n")
    heading = f"## {item.title}\n\n"
    if opening_words(text) == item.title:
        heading = "" if _HEADING.match(text) else "---\n\n"
    after = replace(after, in_step=False, is_collected=True, outline=Outline(outline.marks))
    return Write("new", after, f"\n{heading}{text}", True)


def write_changes(
    history: History, new: Arrival, source: SourceSettings, day: str, *, is_own: bool = True
) -> Write:
    """`is_own`: the last synced version came from this same file, row or entry."""
    before, item = history.synced, new.item
    assert before is not None
    if history.steps and history.steps[-1][1] is State.CANCELLED:
        before = replace(before, in_step=False)
    version = new.version
    after = replace(
        version.synced(before.chain, before.document),
        is_collected=before.is_collected,
        is_often_rewritten=before.is_often_rewritten,
    )
    ending, fields = version.ending_after(before), ""
    if source.front_matter == "sync" and after.front_matter not in (b"", before.front_matter):
        fields = "" if ending and before.whole.rest_of(version.text) else _fields(version)
    if ending is not None and not fields:
        if not ending.strip():  # blanks go out with the next real text
            return Write("unchanged", before)
        if before.in_step:
            outline = None if before.is_spelled else version.markdown.outline()
            return _appending("grown", replace(after, outline=outline), ending, ending)

    growth = ending if ending and is_own and not fields else ""
    markdown, old_outline = version.markdown, history.outline(version.text)
    if growth:
        selection = _grown_part(version, growth)
    else:
        selection = _edited_part(history, old_outline, item, version, is_own=is_own)
    after = replace(after, in_step=False, outline=Outline(markdown.outline().marks))
    if not (selection or fields) or (source.on_edit == "skip" and not growth):
        outline = Outline(markdown.outline().marks, old_outline.missing_fence)
        return Write("skipped" if selection else "unchanged", replace(after, outline=outline))
    change: Change = "grown" if growth else "edited"
    if (source.on_edit == "new" and not growth) or (before.is_collected and not source.collect):
        write = write_whole(before.chain, item, version, collects=bool(source.collect))
        outline = write.after.outline or markdown.outline()
        return replace(write, change=change, after=replace(write.after, outline=outline))

    excerpt = markdown.excerpt(selection, _withheld_headings(history))
    text = "\n".join(filter(None, [fields, excerpt]))
    if before.is_collected:
        text = f"\n## {item.title}\n\n*Updated {day}*\n\n{_without_title(text, item.title)}"
    else:
        after = replace(after, in_step=bool(selection) and markdown.ends_with(selection))
        text = update_prefix(old_outline, None if growth else day) + text
    return _appending(change, after, text, growth)


def update_prefix(note: Outline, day: str | None) -> str:
    """What sets an update apart from the end of its note."""
    fence = note.missing_fence and f"\n{note.missing_fence}"
    return f"{fence}\n\n*Updated {day}*\n\n" if day else f"{fence}\n\n"


def _appending(change: Change, after: Synced, text: str, ending: str) -> Write:
    after = replace(after, chain=digest(after.chain + text.encode()))
    return Write(change, after, text, ending=ending.strip())


def _grown_part(version: Version, ending: str) -> Selection:
    unchanged = version.body[: max(len(version.body) - len(ending.lstrip()), 0)]
    return version.markdown.from_line(unchanged.count("\n"))


def _edited_part(
    history: History, old: Outline, item: Item, version: Version, *, is_own: bool
) -> Selection:
    markdown = version.markdown
    selection = markdown.new_since(old)
    # A file with an update of ours in it holds the note's own text, with its old versions.
    has_our_update = any(
        UPDATED_LINE.fullmatch(text) and text in history.text
        for text in map(markdown.text_of, selection)
    )
    if has_our_update or not is_own:  # a copy may only be older, so nothing is written again
        return markdown.not_among(history.written_keys(version.text))
    return _real_edits(markdown, selection, history) if item.raw_entry else selection


def _withheld_headings(history: History) -> set[bytes]:
    """Those that only cancelled jobs have."""
    if not history.jobs_in(State.CANCELLED) or history.is_forgotten:
        return set()
    cancelled = Markdown(history.text_where(is_cancelled=True)).blocks
    written = Markdown(history.text_where(is_cancelled=False)).outline().keys()
    return {block.key for block in cancelled if block.kind == "heading"} - written


def _real_edits(markdown: Markdown, selection: Selection, history: History) -> Selection:
    """Of a feed's entry: not its byline, nor what differs only in tokens, counts or marks."""
    written = _letters(history.text)
    lines = {_letters(line) for line in history.text.split("\n")}

    def is_edit(text: str) -> bool:
        letters = _letters(text)
        is_there = letters in lines or (len(letters) >= _TELLING_LETTERS and letters in written)
        is_change_back = text in history.text
        return not _BYLINE.fullmatch(text) and (is_change_back or not is_there)

    return {block: new for block, new in selection.items() if is_edit(markdown.text_of(block))}


def _letters(markdown: str) -> str:
    return "".join(filter(str.isalnum, steady_text(markdown)))


def _fields(version: Version) -> str:
    """In a fence, since a rule under a line of text would make that a heading."""
    opening, *lines, _ = version.front_matter.strip().split("\n")
    return fenced("\n".join(lines), "toml" if "+" in opening else "yaml") + "\n"


def _as_lines(text: str) -> str:
    return text.strip("\n") + "\n"


def _without_title(text: str, title: str) -> str:
    first, _, rest = text.partition("\n")
    return _as_lines(rest if first.strip("# ") == title and rest.strip() else text)
