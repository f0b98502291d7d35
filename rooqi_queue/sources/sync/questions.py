"""What a person is asked about an arrival, and what each answer would write."""

from typing import Final

from msgspec.structs import replace

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.messages import Message, msg
from rooqi_queue.core.questions import Question
from rooqi_queue.core.states import State
from rooqi_queue.sources.items import Doubt
from rooqi_queue.sources.sync.arrivals import Arrival
from rooqi_queue.sources.sync.likeness import word_pairs
from rooqi_queue.sources.sync.memory import History
from rooqi_queue.sources.sync.updates import Write, update_prefix, write_changes

_SEEN: Final = {
    "renamed": msg("“{new}” is new and is like “{old}”, which is gone. It may be the same note."),
    "rewritten": msg("“{new}” has little or none of its earlier text. It may be another note now."),
    "copy": msg("“{new}” has the title and the text of “{old}”, which is already a note."),
    "conflict": msg("“{new}” is a conflict copy. It has text that “{old}” lacks."),
}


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
        write = write_changes(rival, new, source, day)
        same_text = "" if write.is_whole else write.text
    return Question(kind, seen, rival.synced.document, same_text)


def lacking_from(original: History, copy: Arrival, day: str) -> str:
    """The update that gives a note what only its conflict copy has."""
    markdown = copy.version.markdown
    text = markdown.excerpt(markdown.not_among(original.written_keys(copy.version.text)))
    return text and update_prefix(original.outline(), day) + text


def about_cancelled(history: History, write: Write) -> Question | None:
    """If the write would bring back some of what a person cancelled, as an edit of it does."""
    if not (write.text and (jobs := history.jobs_in(State.CANCELLED))):
        return None
    written = word_pairs(history.text_where(is_cancelled=False))
    coming = word_pairs(write.text.replace(write.ending, ""))
    for line in history.text_where(is_cancelled=True).split("\n"):
        unwritten = set() if line.startswith("#") else word_pairs(line) - written
        if 2 * len(unwritten & coming) > len(unwritten):
            seen = msg("This repeats some of job {job}, which was cancelled.", job=jobs[-1])
            return Question("cancelled", seen)
    return None


def with_doubt(question: Question | None, doubt: Doubt | None) -> Question | None:
    if doubt is None:
        return question
    if question is None:
        return Question(doubt.kind, doubt.seen)
    return replace(question, seen=msg("{first} {second}", first=question.seen, second=doubt.seen))
