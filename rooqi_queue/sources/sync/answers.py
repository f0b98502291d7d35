"""What a person's answer means for sync. A plain release needs nothing: the job is its own note."""

from msgspec.structs import replace

from rooqi_queue.core.jobs import Append, Origin, Provenance
from rooqi_queue.journal.queries import source_jobs, sync_items
from rooqi_queue.journal.queries.sync_items import SyncStep
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import holds, sync
from rooqi_queue.queueing.intake import Intake
from rooqi_queue.sources.sync.blocks import Markdown, Outline
from rooqi_queue.sources.sync.memory import History, have_read_again, withdraw_job
from rooqi_queue.sources.sync.versions import Synced, digest


def accept_same_note(journal: Journal, job: int) -> None:
    """The held job's item is the note that its question names. Inside a transaction."""
    question, step = holds.question_of(journal, job), sync_items.step_of(journal, job)
    assert question is not None and question.note is not None and step is not None
    text, history = question.same_text or "", History(journal, step.item_id)
    if step.rival_id is None:
        move_to_note(journal, job, question.note, text)
        return
    history.keep_outline()
    own, record = history.synced, sync_items.record_of(journal, step.item_id)
    rival = sync_items.record_of(journal, step.rival_id)
    rival_history = History(journal, rival.owner)
    rival_history.keep_outline()
    later = [other.job_id for other, _ in history.steps if other.job_id >= job]
    for other in reversed(later):
        withdraw_job(journal, other)
    history.save(None)
    record.original_id = rival.owner
    is_successor, theirs = question.kind in ("renamed", "rewritten"), rival_history.synced
    if is_successor:
        rival.digest = b""  # it lives on in this item, so no other can be taken for it
        sync.save_record(journal, rival)
    if own is None or theirs is None or rival_history.is_kept_out or not text:
        have_read_again(journal, record)
        return
    sync.save_record(journal, record)
    if is_successor:
        after = replace(own, writer=record.id, is_often_rewritten=question.kind == "rewritten")
    else:
        marks = rival_history.outline().marks + Markdown(text).outline().marks
        after = replace(theirs, outline=Outline(marks), paragraphs=None)
    after = replace(after, document=question.note, is_collected=theirs.is_collected)
    _append(journal, job, rival_history, replace(after, chain=theirs.chain), text)


def move_to_note(journal: Journal, job: int, note: str, text: str) -> None:
    """Give a job's item this note, which has all that the job would write but for `text`."""
    history = History(journal, source_jobs.job_row(journal, job).item_id)
    history.keep_outline()
    withdraw_job(journal, job)
    assert history.synced is not None
    _append(journal, job, history, replace(history.synced, document=note), text)


def _append(journal: Journal, old_job: int, history: History, after: Synced, text: str) -> None:
    if text:
        queue_in_place_of(journal, old_job, history.item, after.document, text)
    history.save(replace(after, in_step=False, chain=digest(after.chain + text.encode())))


def queue_in_place_of(journal: Journal, old_job: int, item: int, note: str, text: str) -> int:
    """An append with the old job's source, priority and provenance."""
    old = source_jobs.job_row(journal, old_job)
    intake = Intake(journal, Provenance(old.provider, old.model, old.prompt_version))
    origin = Origin(old.source, old.place, f"sync for {old_job} {old.created_at}", item)
    receipt = intake.add(Append(note, text, priority=old.priority), origin)
    intake.close()
    sync.put_steps(journal, [SyncStep(receipt.id, item)])
    return receipt.id
