"""Saving notes as Markdown files: RooQi's own copies, or what the journal says was written."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Final

from rooqi_queue.audit.reader import Reader, Shown, titles_in
from rooqi_queue.audit.show import show_document
from rooqi_queue.core.errors import BridgeError
from rooqi_queue.core.model import grouped
from rooqi_queue.core.protocol import APPEND, Envelope, encode_json
from rooqi_queue.journal.queries import notes
from rooqi_queue.journal.queries.job_records import note_title
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import load_profile
from rooqi_queue.note_files import NoteFolder, note_folder
from rooqi_queue.queueing.resolve_id import resolve_filter
from rooqi_queue.results.audit import PullCost, SavedNotes
from rooqi_queue.results.filters import Filter
from rooqi_queue.results.history import FORGOTTEN, Part
from rooqi_queue.sources.saved import SavedTexts
from rooqi_queue.worker.runner import BridgeRunner, Interrupted

Consent = Callable[[PullCost], bool]

_NOT_AGREED: Final = "You did not agree to the cost."
_KIND_KEYS: Final = ("kind", "type", "documentType", "format")


def pull(runner: BridgeRunner, path: Path, agree: Consent, stop: Event) -> SavedNotes:
    """`agree` is asked before any window opens, and again if the cost turns out higher."""
    with runner.journal.reading():
        known = len(notes.written_notes(runner.journal, Filter()))
    estimate = PullCost(known, runner.cost_of_lookups(1 + known), is_estimate=True)
    if not agree(estimate):
        return SavedNotes(str(path), stopped=_NOT_AGREED)
    agreed = estimate.approvals

    def check_cost() -> None:
        """Before each window, also one that follows an approval which ran out early."""
        nonlocal agreed
        cost = PullCost(report.left, runner.cost_of_lookups(report.left), is_estimate=False)
        total = runner.approvals + cost.approvals
        if total > agreed and not agree(cost):
            raise BridgeError(_NOT_AGREED)
        agreed = max(agreed, total)

    with _saving(runner.journal, path) as folder:
        report = folder.report
        try:
            with runner.taken(stop):
                _pull(runner, Reader(runner, stop, check_cost), folder)
        except (BridgeError, Interrupted) as error:
            report.stopped = str(error) or "Interrupted."
    report.approvals = runner.approvals
    return report


@contextmanager
def _saving(journal: Journal, path: Path) -> Iterator[NoteFolder]:
    with note_folder(path) as folder:
        try:
            yield folder
        finally:  # so that no scan takes a file for a new note once it is moved
            SavedTexts(journal).remember(folder.intact_files())


def _pull(runner: BridgeRunner, reader: Reader, folder: NoteFolder) -> None:
    runner.expect(2)  # the list, and however many notes it shows
    wanted = {uuid: entry for uuid, entry in reader.listed().items() if not _is_pdf(entry)}
    stale = [uuid for uuid in wanted if not folder.is_current(uuid, _stamp(wanted[uuid]))]
    folder.report.unchanged, folder.report.left = len(wanted) - len(stale), len(stale)
    with runner.journal.reading():
        last_reads = notes.last_reads(runner.journal)
    # So a pull goes on where the last one stopped, and no note can keep stopping it.
    for uuid in sorted(stale, key=lambda uuid: last_reads.get(uuid, 0)):
        if shown := reader.read(uuid):
            _save(runner, folder, uuid, wanted[uuid], shown)
        else:
            folder.report.unreadable.append(_title(wanted[uuid]) or uuid)
        folder.report.left -= 1


def _save(
    runner: BridgeRunner, folder: NoteFolder, uuid: str, entry: Envelope, note: Shown
) -> None:
    with runner.journal.reading():
        title = _title(entry) or _title(note.reply) or note_title(runner.journal, uuid) or uuid
    # The list can vouch for a note only if it shows the version that a read shows.
    version = runner.profile.version_in(note.reply, "read")
    is_vouched = version is not None and version == runner.profile.version_in(entry, "list")
    folder.save(uuid, title, note.text, _stamp(entry) if is_vouched else None)


def _is_pdf(entry: Envelope) -> bool:
    return any("pdf" in str(entry.get(key)).lower() for key in _KIND_KEYS)


def _title(envelope: Envelope) -> str | None:
    titles = [*titles_in(envelope), envelope.get("name")]
    return next((title for title in titles if isinstance(title, str) and title.strip()), None)


def _stamp(entry: Envelope) -> str:
    return hashlib.sha256(encode_json(entry)).hexdigest()[:32]


def export_markdown(journal: Journal, path: Path, where: Filter) -> SavedNotes:
    """Each note that has a chosen job is saved whole, as far as it is proven written."""
    with journal.reading():
        uuids = notes.written_notes(journal, resolve_filter(journal, where))
        separator = load_profile(journal).separator
    with _saving(journal, path) as folder:
        for uuid in uuids:
            with journal.reading():
                note = show_document(journal, uuid, None)
            if any(part.text is not None for part in note.parts):
                title = note.title if note.title and note.title != FORGOTTEN else uuid
                # Under a name of its own, so that it never replaces RooQi's later copy.
                folder.save(f"journal {uuid}", title, _joined(note.parts, separator or ""))
    return folder.report


def _joined(parts: list[Part], separator: str) -> str:
    """RooQi puts `separator` between requests, and we put a `lead_in` within a merged one."""
    return separator.join(
        "".join(
            (part.lead_in if index else "") + (FORGOTTEN if part.text is None else part.text)
            for index, part in enumerate(request)
        )
        for request in grouped(part for part in parts if part.method == APPEND)
    )
