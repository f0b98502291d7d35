"""A conflict copy is written only as a question, and only if it has something new."""

import posixpath

from rooqi_queue.journal.queries import sync_items
from rooqi_queue.journal.queries.sync_items import Record
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import holds, sync
from rooqi_queue.sources import clutter
from rooqi_queue.sources.places import PART, Places
from rooqi_queue.sources.sync.arrivals import Arrival
from rooqi_queue.sources.sync.identity import Match
from rooqi_queue.sources.sync.questions import lacking_from
from rooqi_queue.sources.sync.writer import Writer


def take(journal: Journal, writer: Writer, copy: Arrival) -> bool:
    """Says whether it has anything that its original's note lacks, or is a note of its own."""
    known, original = copy.known, _original_of(journal, copy)
    copy.stamp = ""  # it is looked at again, since the original may come to have its text
    asked = known and _open_question(journal, writer, known)
    if known and not asked and known.original_id is None and writer.history(known).synced:
        writer.update(copy, known)
        return True
    lacking = lacking_from(writer.history(original), copy, writer.day(copy)) if original else None
    if known and asked and lacking != "" and known.digest == copy.digest:
        writer.update(copy, known)
        return True
    if known:
        withdraw_if_unanswered(journal, writer, known)
        known.key, known.digest = known.key + known.id_seed[:PART], b""
        known.deleted_at = journal.now()
        sync.save_record(journal, known)
    if lacking != "":
        writer.add(copy, Match(original, "conflict") if original else None)
    return lacking != ""


def withdraw_if_unanswered(journal: Journal, writer: Writer, copy: Record) -> None:
    """A person who deletes the copy has settled the conflict."""
    if _open_question(journal, writer, copy):
        writer.withdraw(copy)
        copy.digest = b""


def _open_question(journal: Journal, writer: Writer, copy: Record) -> bool:
    steps = [] if copy.original_id else writer.history(copy).replaceable_steps()
    question = holds.question_of(journal, steps[-1].job_id) if steps else None
    return question is not None and question.kind == "conflict"


def _original_of(journal: Journal, copy: Arrival) -> Record | None:
    folder, places = copy.key[:-PART], Places(journal.namespace)
    stem, suffix = posixpath.splitext(posixpath.basename(copy.item.key))
    for name in {clutter.without_conflict_mark(stem), clutter.without_copy_number(stem)} - {stem}:
        if original := sync_items.record_at(journal, folder + places.part(name + suffix)):
            return original
    namesakes = (
        old for old in sync_items.records_under(journal, folder) if old.title == copy.title
    )
    others = [old for old in namesakes if old.digest and old.key != copy.key]
    return min(others, key=lambda old: old.id, default=None)
