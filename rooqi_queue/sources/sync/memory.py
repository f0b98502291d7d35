"""What an item's note already has, and taking back the writes that can still be replaced.

A first import keeps no digests of blocks, since the item's jobs spell its text. They are worked
out at its first edit, or when that text is about to be forgotten.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Final

import msgspec
from msgspec.structs import replace

from rooqi_queue.core.states import State
from rooqi_queue.journal.queries import source_jobs, sync_items
from rooqi_queue.journal.queries.operations import operations_of
from rooqi_queue.journal.queries.recorded import is_given_up
from rooqi_queue.journal.queries.sync_items import Record, SyncStep
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import holds, sync
from rooqi_queue.queueing import steering
from rooqi_queue.sources.places import LISTS
from rooqi_queue.sources.sync import format_0001
from rooqi_queue.sources.sync.blocks import Markdown, Outline
from rooqi_queue.sources.sync.versions import UPDATED_LINE, Synced, Version

_PARSED_FOR_LIKENESS: Final = 200_000  # characters

encode: Final = msgspec.msgpack.Encoder().encode
_decode: Final = msgspec.msgpack.Decoder(Synced).decode


class History:
    """Of one item and its copies. Each part is loaded when it is first used."""

    def __init__(self, journal: Journal, item: int) -> None:
        self._journal, self.item = journal, item

    @cached_property
    def synced(self) -> Synced | None:
        with self._journal.reading():
            stored = sync_items.synced_of(self._journal, self.item)
        return _decode(stored) if stored else None

    @cached_property
    def steps(self) -> list[tuple[SyncStep, State]]:
        with self._journal.reading():
            return sync_items.steps_of(self._journal, self.item)

    def jobs_in(self, state: State) -> list[int]:
        return [step.job_id for step, own in self.steps if own is state]

    @property
    def is_of_0001(self) -> bool:
        """Whether it is still remembered as a journal of format 0001 had it."""
        return bool(self.synced and self.synced.paragraphs is not None)

    @cached_property
    def _appends(self) -> list[Any]:
        with self._journal.reading():
            return source_jobs.appends_of_item(self._journal, self.item)

    @cached_property
    def text(self) -> str:
        """All that its jobs have written or will, or would have but for a person's cancel."""
        return "".join(append.body or "" for append in self._appends)

    @property
    def is_forgotten(self) -> bool:
        return any(append.body is None for append in self._appends)

    def text_where(self, *, is_cancelled: bool) -> str:
        chosen = (row for row in self._appends if (row.state == State.CANCELLED) == is_cancelled)
        return UPDATED_LINE.sub("", "".join(append.body or "" for append in chosen))

    @cached_property
    def _markdown(self) -> Markdown:
        return Version(self.text).markdown

    @property
    def is_kept_out(self) -> bool:
        """Whether a person has cancelled its note, or stopped syncing it."""
        if any(step.is_whole and state is State.CANCELLED for step, state in self.steps):
            return True
        return bool(self.synced and is_given_up(self._journal, self.synced.document))

    def outline(self, new_text: str = "") -> Outline:
        """Of the last synced version. `new_text` may stand in for what format 0001 forgot."""
        if self.synced and self.synced.outline:
            return self.synced.outline
        if self.synced and self.synced.paragraphs is not None:
            text = format_0001.last_version(self.synced.paragraphs, self.text, new_text)
            marks = Version(text).markdown.outline().marks
            return Outline(marks, self._markdown.outline().missing_fence)
        return self._markdown.outline()

    def written_keys(self, new_text: str) -> set[bytes]:
        """Of every block that the note has, from whichever version."""
        return self._markdown.outline().keys() | self.outline(new_text).keys()

    def last_version(self, new: Version) -> tuple[str, float]:
        """Its body, and how much of it that is. Where it is forgotten, `new` may spell it."""
        if not (self.synced and self.synced.whole.size):
            return "", 1
        if self.synced.is_spelled or len(self.text) > _PARSED_FOR_LIKENESS:
            return Version(self.text).body, 1
        keys, found = self.outline(new.text).keys(), {}
        for markdown in [self._markdown, *([new.markdown] if self.is_forgotten else [])]:
            for block in markdown.blocks:
                if block.key in keys or keys.intersection(block.line_keys):
                    found[block.key] = markdown.text_of(block)
        text = "\n\n".join(found.values())
        size = (self.synced.body or self.synced.whole).size
        return text, min(len(text.encode()) / (size or 1), 1) if self.is_forgotten else 1

    def save(self, synced: Synced | None) -> None:
        sync.save_synced(self._journal, self.item, encode(synced) if synced else None)
        self.synced = synced

    def keep_outline(self) -> None:
        """Call this before its jobs cease to spell its text."""
        synced = self.synced
        if synced and synced.outline is None and not self.is_forgotten:
            is_exact = synced.is_spelled or synced.whole.rest_of(self.text) == ""
            if is_exact:
                self.save(replace(synced, outline=self.outline(), paragraphs=None))
        sync.fix_steps(self._journal, self.item)

    def replaceable_steps(self) -> list[SyncStep]:
        """Its last steps, newest first, while no batch may have sent their jobs."""
        steps = []
        for step, state in reversed(self.steps):
            if step.before is None or state not in (State.PENDING, State.HELD):
                break
            operations = operations_of(self._journal, step.job_id)
            # A backup may send what it holds, but not without a release.
            is_sealed = state is State.PENDING and any(part.sealed for part in operations)
            if is_sealed or any(part.state != state or part.retry_state for part in operations):
                break
            is_own_note = not step.before and not (self.synced and self.synced.is_collected)
            last = self.steps[-1][0].job_id
            if is_own_note and source_jobs.is_followed(
                self._journal, operations[0].document_id, last
            ):
                break
            steps.append(step)
        return steps

    def withdraw(self, steps: list[SyncStep]) -> "History":
        """Cancel their jobs, and give the history as it was before them."""
        for step in steps:
            withdraw_job(self._journal, step.job_id)
        sync.save_synced(self._journal, self.item, steps[-1].before or None)
        return History(self._journal, self.item)


def withdraw_job(journal: Journal, job: int) -> None:
    """Cancel a job that another stands in for. Without its step, nobody can retry it."""
    steering.cancel(journal, [job], reason="replaced")
    sync.drop_steps(journal, [job])
    holds.drop_questions(journal, [job])


def start_afresh_if_forgotten(journal: Journal, job: int) -> bool:
    """A cancelled note whose text is forgotten cannot be revived, so the next scan queues it."""
    step, writes = sync_items.step_of(journal, job), source_jobs.writes_of_job(journal, job)
    is_lost = all(write.state == State.CANCELLED and write.body is None for write in writes)
    if not (step and step.is_whole and is_lost):
        return False
    history, record = History(journal, step.item_id), sync_items.record_of(journal, step.item_id)
    sync.drop_steps(journal, [other.job_id for other, _ in history.steps])
    history.save(None)
    have_read_again(journal, record)
    return True


def have_read_again(journal: Journal, record: Record) -> None:
    """By the next scan, even if it is a row of a table that has not changed."""
    record.fall_behind()
    sync.save_record(journal, record)
    sync.drop_memos(journal, LISTS)


def before_forgetting(journal: Journal, job_ids: Iterable[int]) -> None:
    """Keep the outlines that these jobs stand for, and erase what names their sources' files."""
    items = {item.id: item.key for item in source_jobs.items_of(journal, list(job_ids))}
    for item in items:
        History(journal, item).keep_outline()
    for source in sync_items.sources(journal):
        if any(key.startswith(source.prefix) for key in items.values()):
            sync.drop_source(journal, source.key)
