"""Saving notes as Markdown files: RooQi's own copies, or what the journal says was written."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Final

from rooqi_queue.audit.show import show_document
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.core.errors import BridgeError
from rooqi_queue.core.planning.planner import Plan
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
    with _saving(runner.journal, path) as folder:
        try:
            with runner.taken(stop):
                _Pull(runner, folder, stop, agree, estimate.approvals).run()
        except (BridgeError, Interrupted) as error:
            folder.report.stopped = str(error) or "Interrupted."
    folder.report.approvals = runner.approvals
    return folder.report


@contextmanager
def _saving(journal: Journal, path: Path) -> Iterator[NoteFolder]:
    with note_folder(path) as folder:
        try:
            yield folder
        finally:  # so that no scan takes a file for a new note once it is moved
            SavedTexts(journal).remember(folder.intact_files())


class _Pull:
    def __init__(
        self, runner: BridgeRunner, folder: NoteFolder, stop: Event, agree: Consent, agreed: int
    ) -> None:
        self._runner, self._folder, self._stop = runner, folder, stop
        self._agree, self._agreed = agree, agreed  # approvals
        self._report = folder.report

    def run(self) -> None:
        runner = self._runner
        runner.expect(2)  # the list, and however many notes it shows
        listed = envelopes.listed_documents(self._ask("list") or [])
        wanted = {uuid: entry for uuid, entry in listed.items() if not _is_pdf(entry)}
        stale = [uuid for uuid in wanted if not self._folder.is_current(uuid, _stamp(wanted[uuid]))]
        self._report.unchanged, self._report.left = len(wanted) - len(stale), len(stale)
        with self._runner.journal.reading():
            last_reads = notes.last_reads(self._runner.journal)
        # So a pull goes on where the last one stopped, and no note can keep stopping it.
        for uuid in sorted(stale, key=lambda uuid: last_reads.get(uuid, 0)):
            if replies := self._ask("read", uuid):
                self._save(uuid, wanted[uuid], self._runner.profile.reply_to_read(replies))
            else:
                self._report.unreadable.append(_title(wanted[uuid]) or uuid)
            self._report.left -= 1

    def _check_cost(self) -> None:
        """Before each window, also one that follows an approval which ran out early."""
        runner, left = self._runner, self._report.left
        cost = PullCost(left, runner.cost_of_lookups(left), is_estimate=False)
        total = runner.approvals + cost.approvals
        if total > self._agreed and not self._agree(cost):
            raise BridgeError(_NOT_AGREED)
        self._agreed = max(self._agreed, total)

    def _ask(self, command: str, document: str | None = None) -> list[Envelope] | None:
        """None if RooQi refused this one note."""
        if self._stop.is_set():
            raise Interrupted
        plan = Plan(command, document=document)
        transcript, settlement = self._runner.ask(plan, self._check_cost)
        replies, verdict = envelopes.parse_all(transcript.stdout), settlement.verdict
        if verdict is Verdict.READY:
            return replies
        if verdict not in (Verdict.DENIED, Verdict.DOUBTED, Verdict.REFUSED):
            raise BridgeError(f"The bridge's `{command}` ended as {verdict}.")
        if document is None:
            cause = "RooQi refused `list`" if transcript.is_approved else "The approval was denied"
            raise BridgeError(f"{cause} ({settlement.code or 'no code'}).")
        if transcript.is_approved or (replies and document in envelopes.uuids_in(replies[-1])):
            return None
        raise BridgeError(f"The approval was denied, or RooQi will not show {document}.")

    def _save(self, uuid: str, entry: Envelope, reply: Envelope) -> None:
        journal, profile = self._runner.journal, self._runner.profile
        if (text := profile.text_in(reply)) is None:
            raise BridgeError("No text was found in RooQi's reply; set bridge.profile.text.")
        with journal.reading():
            title = _title(entry) or _title(reply) or note_title(journal, uuid) or uuid
        # The list can vouch for a note only if it shows the version that a read shows.
        version = profile.version_in(reply, "read")
        is_vouched = version is not None and version == profile.version_in(entry, "list")
        self._folder.save(uuid, title, text, _stamp(entry) if is_vouched else None)


def _is_pdf(entry: Envelope) -> bool:
    return any("pdf" in str(entry.get(key)).lower() for key in _KIND_KEYS)


def _title(envelope: Envelope) -> str | None:
    values = (value for path, value in envelopes.walk(envelope) if path[-1] == "title")
    titles = (title for title in (*values, envelope.get("name")) if isinstance(title, str))
    return next(filter(str.strip, titles), None)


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
    pieces: list[str] = []
    merge = None
    for part in parts:
        if part.method == APPEND:
            is_same_request = part.merged_as is not None and part.merged_as == merge
            pieces += [part.lead_in if is_same_request else separator if pieces else ""]
            pieces += [FORGOTTEN if part.text is None else part.text]
            merge = part.merged_as
    return "".join(pieces)
