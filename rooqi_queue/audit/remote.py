"""Reading notes back from RooQi, to compare them with what the journal says was written."""

from threading import Event

from rooqi_queue.audit.reader import Reader, Shown, titles_in
from rooqi_queue.audit.replay import Choice, requests_done
from rooqi_queue.core.errors import BridgeError
from rooqi_queue.core.settling.readback import Readback
from rooqi_queue.journal.queries import chains, evidence, job_records
from rooqi_queue.journal.store import Journal
from rooqi_queue.results.audit import NoteCheck, NoteFinding, RemoteCheck
from rooqi_queue.worker.runner import BridgeRunner, Interrupted


def plan_check(runner: BridgeRunner, choice: Choice) -> RemoteCheck:
    """A `read` for each note that has something to compare, and perhaps one `list`."""
    journal, notes = runner.journal, []
    for document, chosen in choice.items():
        uuid = journal.scalar(evidence.NOTE_UUID, id=document)
        writes = [write for sent in requests_done(journal, document, chosen) for write in sent]
        if uuid and writes:
            notes.append(note := NoteCheck(uuid, job_records.note_title(journal, uuid)))
            if all(write.first.is_forgotten for write in writes):
                note.finding = NoteFinding.NOT_COMPARED
                note.detail = "all that was chosen is forgotten"
    reads = sum(note.finding is NoteFinding.UNCHECKED for note in notes)
    return RemoteCheck(notes, runner.cost_of_lookups(reads + bool(reads)))


def run_check(runner: BridgeRunner, check: RemoteCheck, stop: Event) -> None:
    reader = Reader(runner, stop)
    unchecked = [note for note in check.notes if note.finding is NoteFinding.UNCHECKED]
    try:
        with runner.taken(stop):
            runner.expect(len(unchecked))
            for note in unchecked:
                if shown := reader.read(note.document):
                    _compare(runner.journal, note, shown)
                else:
                    note.finding = NoteFinding.NOT_VISIBLE
    except (BridgeError, Interrupted) as error:
        check.stopped = str(error) or "Interrupted."
    check.approvals = runner.approvals


def _compare(journal: Journal, note: NoteCheck, shown: Shown) -> None:
    with journal.reading():
        document = chains.find_note(journal, note.document)
        assert document is not None
        history = chains.written_to(journal, document)
    readback = Readback(shown.text, is_ours=document.is_ours)
    for write in history:
        readback.account_for(write.text)
    # Only a note whose every write is known, and settled, can be said to hold other text.
    is_known = document.is_ours and not document.remaining and all(write.text for write in history)
    titles = [title.strip() for title in titles_in(shown.reply)]
    changes = {
        f"{readback.missing} of {len(history)} appends changed or gone": readback.missing,
        "other text added": is_known and not readback.missing and readback.surplus.strip(),
        "renamed": note.title and titles and note.title.strip() not in titles,
    }
    unknown = sum(write.text is None for write in history)
    gaps = {
        f"{unknown} of {len(history)} appends are forgotten or cancelled": unknown,
        "the title is forgotten": document.is_ours and note.title is None,
    }
    note.detail = "; ".join(words for words, is_so in (changes | gaps).items() if is_so)
    if any(changes.values()):
        note.finding = NoteFinding.EDITED
    else:
        note.finding = NoteFinding.NOT_COMPARED if note.detail else NoteFinding.INTACT
