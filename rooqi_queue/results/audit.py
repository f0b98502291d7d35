"""What verifying, replaying, forgetting and backing up answer."""

from enum import StrEnum

from msgspec import Struct


class Verification(Struct):
    ok: bool
    difference: str | None  # the first one found
    head: str | None  # the hash of the latest event, if all is well
    events: int = 0
    operations: int = 0
    batches: int = 0
    texts: int = 0
    forgotten_texts: int = 0


class NoteFinding(StrEnum):
    INTACT = "intact"
    EDITED = "edited"
    NOT_VISIBLE = "not visible"
    NOT_COMPARED = "not compared"  # no change was found, but some of its text is not known
    UNCHECKED = "unchecked"


class NoteCheck(Struct):
    document: str
    title: str | None
    finding: NoteFinding = NoteFinding.UNCHECKED
    detail: str = ""


class RemoteCheck(Struct):
    notes: list[NoteCheck]
    most_approvals: int
    approvals: int = 0
    stopped: str | None = None  # why some notes were left unchecked

    @property
    def ok(self) -> bool:
        return all(
            note.finding in (NoteFinding.INTACT, NoteFinding.NOT_COMPARED) for note in self.notes
        )


class Replayed(Struct):
    """What a replay queued, and what it left out. All but the first two count requests."""

    jobs: int = 0
    documents: int = 0
    requests: int = 0
    already_waiting: int = 0
    forgotten: int = 0


class CommandFiles(Struct):
    files: list[str] = []  # in the order to run them
    requests: int = 0
    forgotten: int = 0
    never_sent: int = 0  # done on the evidence of a read-back, or on a person's word
    unsafe: int = 0  # appends whose version might double them, and later ones of their notes


class Forgotten(Struct):
    """What was erased or, in a dry run, would be."""

    documents: int
    jobs: int
    texts: int  # titles, appends, annotations and file names that were still there
    unfinished: int  # documents left alone because work on them waits
    batches: int = 0  # whose output was redacted; not counted in a dry run
    titles_in_keys: list[str] = []  # keys that repeated a title, and are kept only as digests
    set_aside: list[str] = []  # journals that `restore` set aside, and that could not be erased
    deleted: list[str] = []  # those that were too damaged to erase from


class Backup(Struct):
    path: str
    size: int
    head: str  # the last event that the backup and the journal share


class Restored(Struct):
    path: str
    jobs: dict[str, int]
    replaced: str | None  # where the journal that was there is now


class PullCost(Struct, frozen=True):
    notes: int  # to read
    approvals: int  # still to come
    is_estimate: bool  # by the journal's notes, before RooQi has listed its own


class SavedNotes(Struct):
    """What `pull` or `export_markdown` did."""

    folder: str
    saved: int = 0
    unchanged: int = 0
    edited: list[str] = []  # files that someone changed, so the newer text got another name
    unreadable: list[str] = []  # titles of notes that RooQi listed and would not show
    left: int = 0  # notes not read, because it stopped
    approvals: int = 0
    stopped: str | None = None
