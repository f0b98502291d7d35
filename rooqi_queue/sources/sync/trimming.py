"""Taking out of waiting jobs what a note got after the backup that was restored."""

from msgspec.structs import replace

from rooqi_queue.core.model import Operation
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.journal.queries import source_jobs
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.transitions import apply
from rooqi_queue.sources.sync.answers import queue_in_place_of
from rooqi_queue.sources.sync.blocks import Markdown
from rooqi_queue.sources.sync.memory import History, withdraw_job
from rooqi_queue.sources.sync.updates import update_prefix
from rooqi_queue.sources.sync.versions import UPDATED_LINE, Version


class Trimmer:
    """Takes out of a note's waiting jobs what its surplus, written since the backup, has."""

    def __init__(self, journal: Journal, uuid: str, surplus: str, note: Markdown) -> None:
        self._journal, self._uuid, self._rest = journal, uuid, surplus
        self._new_keys = Version(surplus).markdown.outline().keys()
        self._outline = note.outline()

    def trim(self, waiting: dict[int, list[Operation]]) -> list[int]:
        """Returns the jobs that now wait."""
        journal = self._journal
        texts: dict[int, str] = {}
        kept: list[int] = []
        for job, operations in waiting.items():
            writes = source_jobs.writes_of_job(journal, job)
            pieces = [write.body for write in writes if write.state in WAITING]
            while not (texts or kept) and pieces and self._strike_off(pieces[0]):
                apply(journal, "read_back", [(operations.pop(0), State.DONE, None)])
                del pieces[0]
            old = "".join(pieces)
            is_shared = is_collected(journal, job)
            text = rest_of_collected(old, self._new_keys) if is_shared else self._lacking(old)
            if pieces and (texts or text != old):
                texts[job] = text  # and so is each one after it, to keep their order
            elif pieces:
                kept.append(job)
        items = {job: source_jobs.job_row(journal, job).item_id for job in waiting}
        for item in set(items.values()):
            history = History(journal, item)
            history.keep_outline()
            if history.synced and self._rest.strip():
                history.save(replace(history.synced, in_step=False))
        for job in reversed(texts):
            withdraw_job(journal, job)
        return kept + [
            queue_in_place_of(journal, job, items[job], self._uuid, text)
            for job, text in texts.items()
            if text.strip()
        ]

    def _strike_off(self, piece: str) -> bool:
        rest, words = self._rest.lstrip(), piece.strip()
        if not (rest.startswith(words) and (piece[-1] != "\n" or rest[len(words) :][:1] in "\n")):
            return False
        self._rest = rest[len(words) :]
        return True

    def _lacking(self, text: str) -> str:
        if not (there := self._rest.strip()) or not text:
            return text
        ending, blanks = text.lstrip()[len(there) :], self._rest[len(self._rest.rstrip()) :]
        runs_on = bool(blanks and ending[:1].strip())  # its last line has changed, not grown
        if text.lstrip().startswith(there) and not runs_on:
            self._rest = ""
            return ending.removeprefix(blanks) if ending.startswith(blanks) else ending.lstrip("\n")
        markdown = Version(UPDATED_LINE.sub("", text)).markdown
        lacking = markdown.not_among(self._new_keys, by_line=True)
        # An update repeats headings and parents only to say where it belongs.
        parents, keys = {block.parent for block in markdown.blocks}, self._outline.keys()
        context = {block for block in lacking if block in parents and block.key in keys}
        excerpt = markdown.excerpt({block: lacking[block] for block in lacking.keys() - context})
        dated = UPDATED_LINE.search(text)
        day = dated[0].strip("*").split()[1] if dated else None
        return excerpt and update_prefix(self._outline, day) + excerpt


def rest_of_collected(text: str, keys: set[bytes]) -> str:
    """What running notes lack of an item's text. Without its title, what they have is another's."""
    markdown = Markdown(UPDATED_LINE.sub("", text))
    title = next((block for block in markdown.blocks if block.kind != "rule"), None)
    if title is None or title.key not in keys:
        return text
    if not (lacking := markdown.not_among(keys, by_line=True)):
        return ""
    lines = list(range(title.start, title.end))
    return "\n" + markdown.excerpt(lacking | {title: lines}).rstrip("\n") + "\n"


def is_collected(journal: Journal, job: int) -> bool:
    synced = History(journal, source_jobs.job_row(journal, job).item_id).synced
    return bool(synced and synced.is_collected)
