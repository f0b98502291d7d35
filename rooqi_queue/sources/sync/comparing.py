"""What an arrival is compared with, and what a person is asked about the result."""

import re
from functools import cache
from typing import Final

from msgspec.structs import replace

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.messages import Message, msg
from rooqi_queue.core.questions import Question
from rooqi_queue.core.states import State
from rooqi_queue.sources.posts.volatile import steady_text
from rooqi_queue.sources.sync.arrivals import Arrival
from rooqi_queue.sources.sync.blocks import Markdown, Selection
from rooqi_queue.sources.sync.likeness import word_pairs
from rooqi_queue.sources.sync.memory import History
from rooqi_queue.sources.sync.updates import (
    UPDATED_LINE,
    Baseline,
    Version,
    Write,
    update_prefix,
    write_changes,
)

_TELLING_LETTERS: Final = 20
_BYLINE: Final = re.compile(r"\*.+\*  \n<\S+>|\*(\d{4}-\d\d-\d\d|.+ · ).*\*")

_SEEN: Final = {
    "renamed": msg("“{new}” is new and is like “{old}”, which is gone. It may be the same note."),
    "rewritten": msg("“{new}” has little or none of its earlier text. It may be another note now."),
    "copy": msg("“{new}” has the title and the text of “{old}”, which is already a note."),
    "conflict": msg("“{new}” is a conflict copy. It has text that “{old}” lacks."),
}


def update_for(
    history: History, new: Arrival, source: SourceSettings, day: str, *, is_own: bool = True
) -> Write:
    """`is_own`: the last synced version came from this same file, row or entry.

    If not, the two may only be of different ages, so whatever the note has is not written again.
    """
    version = Version(new.item.continued(history.text)) if new.item.continued else new.version
    synced, text = history.synced, version.text
    assert synced is not None
    outline = cache(lambda: history.outline(text))

    def select(markdown: Markdown) -> Selection:
        selection = markdown.new_since(outline())
        if not is_own or _has_our_update(markdown, selection, history):
            return markdown.not_among(history.written_keys(text))
        return _real_edits(markdown, selection, history) if new.item.raw_entry else selection

    cancelled = [state is State.CANCELLED for _, state in history.steps]
    if cancelled[-1:] == [True]:
        synced = replace(synced, in_step=False)
    withheld = _withheld_headings(history) if any(cancelled) else set()
    baseline = Baseline(synced, outline, select, withheld, is_own)
    return write_changes(baseline, new.item, version, source, day)


def about_rival(
    kind: str, new: Arrival, rival: History, name: str, source: SourceSettings, day: str
) -> Question:
    """Whether the arrival is the note of this other item, and what it would add to that."""
    seen = Message(_SEEN[kind].template, {"new": new.item.place, "old": name or "…"})
    if rival.synced is None:
        return Question(kind, seen)
    same_text = ""
    if kind == "conflict":
        same_text = lacking_from(rival, new, day)
    elif kind != "copy" and not rival.is_kept_out:
        source = replace(source, on_edit="append")
        write = update_for(rival, new, source, day)
        same_text = "" if write.is_whole else write.text
    return Question(kind, seen, rival.synced.document, same_text)


def lacking_from(original: History, copy: Arrival, day: str) -> str:
    """The update that gives a note what only its conflict copy has."""
    markdown = copy.version.markdown
    text = markdown.excerpt(markdown.not_among(original.written_keys(copy.version.text)))
    return text and update_prefix(original.outline(), day) + text


def about_cancelled(history: History, write: Write) -> Question | None:
    """If the write would bring back some of what a person cancelled, as an edit of it does."""
    jobs = [step.job_id for step, state in history.steps if state is State.CANCELLED]
    if not jobs:
        return None
    written = word_pairs(history.text_where(is_cancelled=False))
    coming = word_pairs(write.text.replace(write.ending, ""))
    for line in history.text_where(is_cancelled=True).split("\n"):
        unwritten = set() if line.startswith("#") else word_pairs(line) - written
        if 2 * len(unwritten & coming) > len(unwritten):
            seen = msg("This repeats some of job {job}, which was cancelled.", job=jobs[-1])
            return Question("cancelled", seen)
    return None


def _has_our_update(markdown: Markdown, selection: Selection, history: History) -> bool:
    """Then the note's own text has been put in the file's place, with its old versions."""
    texts = map(markdown.text_of, selection)
    return any(UPDATED_LINE.fullmatch(text) and text in history.text for text in texts)


def _withheld_headings(history: History) -> set[bytes]:
    cancelled = Markdown(history.text_where(is_cancelled=True)).blocks
    written = Markdown(history.text_where(is_cancelled=False)).outline().keys()
    headings = {block.key for block in cancelled if block.kind == "heading"}
    return set() if history.is_forgotten else headings - written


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
