"""After a restore, RooQi's notes are the truth, and sync writes only what they lack.

An item's IDs come from its key, so most items find their notes again, and `after_read` trims
their jobs. One that was renamed, or collected in an earlier running note, looks new. Before
such a job is sent, `note_to_read` has the drain read the notes that no item has claimed.
"""

from collections import defaultdict
from typing import Any, Final

from msgspec import Struct
from msgspec.structs import replace

from rooqi_queue.core.messages import msg
from rooqi_queue.core.model import Operation, ReadbackReason, RetryState, resting_state
from rooqi_queue.core.protocol import CREATE
from rooqi_queue.core.questions import Question
from rooqi_queue.core.settling.readback import Readback
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.journal.queries import chains, job_records, source_jobs
from rooqi_queue.journal.queries.operations import operations_of
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import holds, sync
from rooqi_queue.journal.writes.sync import RESTORE, Restore
from rooqi_queue.journal.writes.transitions import apply
from rooqi_queue.journal.writes.versions import set_readback_reasons
from rooqi_queue.sources.sync.answers import move_to_note, queue_in_place_of
from rooqi_queue.sources.sync.blocks import Markdown, Outline, Selection
from rooqi_queue.sources.sync.memory import History, withdraw_job
from rooqi_queue.sources.sync.trimming import Trimmer, is_collected, rest_of_collected
from rooqi_queue.sources.sync.versions import Version

_READS: Final = 2  # a refusal may also be a denial, so one is not enough to call a note unreadable
_SURELY_THERE: Final = 0.75  # of a text's bytes
_MAYBE_THERE: Final = 0.4
_TELLING_BYTES: Final = 60


class _Reading(Struct, frozen=True):
    """What is remembered of a note from reading it."""

    failures: int = 0
    marks: bytes | None = None  # its outline's, once it has been read
    surplus: bytes = b""  # the marks of what it got after the backup


def note_to_read(journal: Journal) -> str | None:
    """The note that must be read before anything is written. Inside a transaction."""
    state: Restore | None = sync.memo(journal, RESTORE, Restore)
    if state is None or not (jobs := source_jobs.unsent(journal, state.judged)):
        return None
    new_notes = [job for job in jobs if job.creates and not job.is_unread]
    collected = [job for job in jobs if not job.creates and is_collected(journal, job.id)]
    notes = _worth_reading(journal, state, new_notes, collected)
    outlines, has_unreadable = {}, False
    for note in notes:
        if (reading := _reading(journal, note)).marks is not None:
            outlines[note] = Outline(reading.marks).keys()
        elif reading.failures < _READS:
            return note
        else:
            has_unreadable = True
    unfound = [job for job in new_notes if not _find(journal, job.id, outlines)]
    unfound += _trim_collected(journal, state, collected)
    first_sources = {job.source for job in new_notes + collected} - set(state.sources)
    for job in unfound:
        if has_unreadable and job.source in first_sources:
            seen = msg(
                "The journal was restored, and RooQi has a note of ours that cannot be read. "
                "It may hold this text already, under another title."
            )
            _hold(journal, job.id, Question("restored", seen))
    state.judged = source_jobs.last_job(journal)
    state.sources += sorted(first_sources)
    sync.put_memo(journal, RESTORE, state)
    return None


def after_read(journal: Journal, uuid: str, text: str | None) -> None:
    """`text` is None if the read failed. Inside the transaction that closes it."""
    state: Restore | None = sync.memo(journal, RESTORE, Restore)
    note = chains.find_note(journal, uuid)
    if state is None or note is None or not note.readback_reasons & ReadbackReason.RESTORED:
        return None
    reading = _reading(journal, uuid)
    if text is None:
        return _remember(journal, uuid, replace(reading, failures=reading.failures + 1))
    job_ids = source_jobs.waiting_for_note(journal, note.id)
    readback = Readback(text, is_ours=note.is_ours)
    for write in chains.written_to(journal, note):
        readback.account_for(write.text)
    markdown = Version(text).markdown
    surplus = reading.surplus + Markdown(readback.surplus).outline().marks
    _remember(journal, uuid, _Reading(marks=markdown.outline().marks, surplus=surplus))
    if surplus and uuid not in state.notes_with_surplus:
        state.notes_with_surplus.append(uuid)
        sync.put_memo(journal, RESTORE, state)
    waiting = {job: _waiting(journal, job) for job in job_ids}
    operations = [operation for own in waiting.values() for operation in own]
    is_settled_by_id = any(part.method == CREATE or part.merged_as for part in operations)
    if not operations or is_settled_by_id or not readback.surplus.strip():
        return None
    kept = Trimmer(journal, uuid, readback.surplus, markdown).trim(waiting)
    if len(operations) < note.remaining:  # others' jobs still need the flags
        absent = [part for job in kept for part in _waiting(journal, job)]
        moves = [(part, State(part.state), _known_absent(part)) for part in absent]
        return apply(journal, "read_back", list(moves))
    # A job from before the backup says nothing of what a later scan will find.
    is_shared = any(is_collected(journal, job) for job in job_ids)
    is_open = is_shared or max(job_ids) <= state.last_job
    set_readback_reasons(journal, [note.id], off=ReadbackReason.RESTORED | ReadbackReason.SURPLUS)
    return set_readback_reasons(journal, [note.id] if is_open else [], on=ReadbackReason.SURPLUS)


def _worth_reading(
    journal: Journal, state: Restore, new_notes: list[Any], collected: list[Any]
) -> list[str]:
    """The notes that may hold these jobs' texts."""
    notes = source_jobs.stray_notes(journal) if new_notes or collected else []
    if any(job.source not in state.sources for job in new_notes):  # later, a deletion is just that
        notes += source_jobs.notes_of_lost_items(journal, state.event)
    for source in sorted({job.source for job in collected}):
        notes += source_jobs.last_running_note(journal, source, state.last_job)
    notes += [job.document for job in collected if job.is_unread]
    return list(dict.fromkeys(notes))


def _trim_collected(journal: Journal, state: Restore, jobs: list[Any]) -> list[Any]:
    """An item's blocks may be spread over several running notes. Returns the untouched jobs."""
    if not jobs:
        return []
    surpluses = (_reading(journal, note).surplus for note in state.notes_with_surplus)
    keys = Outline(b"".join(surpluses)).keys()
    by_item, untouched = defaultdict(list), []
    for job in jobs:
        by_item[job.item_id].append(job)
    for item, own in by_item.items():
        texts = [_text_of(journal, job.id) for job in own]
        rests = [rest_of_collected(text, keys) for text in texts]
        if rests == texts:
            untouched += own
            continue
        History(journal, item).keep_outline()
        for job in reversed(own):
            withdraw_job(journal, job.id)
        for job, rest in zip(own, rests, strict=True):
            if rest:
                queue_in_place_of(journal, job.id, item, job.document, rest)
    for note in sorted({job.document for job in jobs}):
        for empty in source_jobs.unneeded_running_note(journal, note):
            withdraw_job(journal, empty)
    return untouched


def _find(journal: Journal, job: int, outlines: dict[str, set[bytes]]) -> bool:
    """Give a new note's item the note that has its text, or ask if one has much of it."""
    if not outlines:
        return False
    text = _text_of(journal, job)
    markdown = Version(text).markdown
    lacking = {note: markdown.not_among(keys, by_line=True) for note, keys in outlines.items()}
    note = min(lacking, key=lambda note: _share(markdown, lacking[note]))
    share = 1 - _share(markdown, lacking[note])
    # A note that the item has only grown from has few of its bytes, but nothing else.
    is_start = outlines[note] <= markdown.outline().keys() and share > 0
    if share < _MAYBE_THERE and not is_start:
        return False
    excerpt = markdown.excerpt(lacking[note])
    rest = excerpt and f"\n\n{excerpt}"
    # One of a series, such as a daily report, differs from the next in its numbers.
    new_lines = (markdown.lines[at] for own in lacking[note].values() for at in own)
    is_edited = share >= _SURELY_THERE and not any(map(str.isdigit, "".join(new_lines)))
    if share * len(text.encode()) >= _TELLING_BYTES and (is_edited or is_start):
        move_to_note(journal, job, note, rest)
    else:
        title = job_records.note_title(journal, note) or note
        seen = msg("The journal was restored, and the note “{title}” is like this.", title=title)
        _hold(journal, job, Question("restored", seen, note, rest))
    del outlines[note]
    _remember(journal, note, _Reading(marks=b""))
    return True


def _text_of(journal: Journal, job: int) -> str:
    writes = source_jobs.writes_of_job(journal, job)
    return "".join(write.body for write in writes if write.method != CREATE)


def _share(markdown: Markdown, selection: Selection) -> float:
    """Of the text's bytes, how many these lines are."""

    def size(lines: Selection) -> int:
        return sum(len(markdown.lines[at].encode()) for own in lines.values() for at in own)

    return size(selection) / (size(markdown.from_line(0)) or 1)


def _hold(journal: Journal, job: int, question: Question) -> None:
    holds.hold(journal, [job])
    holds.ask(journal, job, question)


def _waiting(journal: Journal, job: int) -> list[Operation]:
    return [part for part in operations_of(journal, job) if part.state in WAITING]


def _known_absent(operation: Operation) -> RetryState:
    ran = resting_state(operation.retry_state) is State.UNCERTAIN
    return RetryState(ran=ran, known_absent=True)


def _reading(journal: Journal, note: str) -> _Reading:
    return sync.memo(journal, RESTORE + note.encode(), _Reading) or _Reading()


def _remember(journal: Journal, note: str, reading: _Reading) -> None:
    sync.put_memo(journal, RESTORE + note.encode(), reading)
