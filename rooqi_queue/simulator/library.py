"""The notes and PDFs of a simulated RooQi: what a judge sees, and what its user can do."""

import json

from .records import Note, Operation, Pdf, Write, derived_id, version_of
from .schemas import is_uuid
from .store import Store

_NOTES = "SELECT *, (SELECT value FROM state WHERE name = 'versions') FROM notes"


class Library(Store):
    """IDs are accepted in either case, and come back in upper case."""

    # Looking

    def notes(self) -> list[Note]:
        return [_note(*row) for row in self._sql(f"{_NOTES} ORDER BY rowid")]

    def note(self, note_id: str) -> Note | None:
        rows = self._sql(f"{_NOTES} WHERE id = ?", note_id.upper())
        return _note(*rows[0]) if rows else None

    def pdfs(self) -> list[Pdf]:
        return [Pdf(*row) for row in self._sql("SELECT * FROM pdfs ORDER BY rowid")]

    def pdf(self, pdf_id: str) -> Pdf | None:
        rows = self._sql("SELECT * FROM pdfs WHERE id = ?", pdf_id.upper())
        return Pdf(*rows[0]) if rows else None

    def writes(self) -> list[Write]:
        """Every write the bridge applied, in order, even if its note is gone."""
        return [
            Write(operation, document, method, text, json.loads(fields))
            for operation, document, method, text, fields in self._sql(
                "SELECT * FROM writes ORDER BY rowid"
            )
        ]

    def annotations(self) -> list[Write]:
        return [write for write in self.writes() if write.method == "annotatePDF"]

    # Acting as the user

    def add_note(self, title: str, text: str = "", note_id: str | None = None) -> str:
        with self.transaction():
            note_id = self._new_id(note_id)
            self.create_note(note_id, title, text, by_hand=True)
        return note_id

    def add_pdf(self, title: str, pages: int = 30, pdf_id: str | None = None) -> str:
        if pages < 1:
            raise ValueError(f"a PDF has at least one page, not {pages}")
        with self.transaction():
            pdf_id = self._new_id(pdf_id)
            self._sql("INSERT INTO pdfs VALUES (?, ?, ?)", pdf_id, title, pages)
        return pdf_id

    def type_in(self, note_id: str, text: str) -> None:
        """Add text at the end of a note, which changes its version."""
        with self.transaction():
            self.set_text(note_id, self.existing(note_id).text + text)

    def set_text(self, note_id: str, text: str) -> None:
        with self.transaction():
            sql = "UPDATE notes SET text = ?, edits = edits + 1, stamp = ? WHERE id = ?"
            self._sql(sql, text, self._next_stamp(), self.existing(note_id).id)

    def delete_note(self, note_id: str) -> None:
        with self.transaction():
            note_id = self.existing(note_id).id
            self._sql("DELETE FROM notes WHERE id = ?", note_id)
            self._sql("UPDATE operations SET note_deleted = 1 WHERE document = ?", note_id)

    def pick(self, note_id: str, picked: bool = True) -> None:
        """Tick or untick a note in the approval window, for every later connection."""
        self._sql("UPDATE notes SET picked = ? WHERE id = ?", picked, self.existing(note_id).id)

    def forget_ids(self, *, keep_annotations: bool = False) -> None:
        """Forget every operationID. An annotation sent again after this is written twice."""
        kept = " WHERE document NOT IN (SELECT id FROM pdfs)" if keep_annotations else ""
        self._sql("DELETE FROM operations" + kept)

    # For the bridge

    def existing(self, note_id: str) -> Note:
        note = self.note(note_id)
        if note is None:
            raise ValueError(f"no note has the ID {note_id!r}; `rooqi-sim notes` lists them")
        return note

    def use_versions(self, style: str) -> None:
        self._sql("UPDATE state SET value = ? WHERE name = 'versions'", style)

    def create_note(self, note_id: str, title: str, text: str, *, by_hand: bool) -> None:
        sql = "INSERT INTO notes VALUES (?, ?, 0, ?, ?, NULL, ?)"
        self._sql(sql, note_id, title, self._next_stamp(), by_hand, text)

    def operation(self, operation_id: str, *, of_deleted_notes: bool) -> Operation | None:
        sql = "SELECT * FROM operations WHERE id = ? AND note_deleted <= ?"
        rows = self._sql(sql, operation_id.upper(), of_deleted_notes)
        if not rows:
            return None
        _, fingerprint, applied, document, version, _ = rows[0]
        return Operation(fingerprint, bool(applied), document, json.loads(version))

    def remember(self, operation_id: str, operation: Operation) -> None:
        sql = "INSERT OR REPLACE INTO operations VALUES (?, ?, ?, ?, ?, 0)"
        self._sql(sql, operation_id, *operation[:3], json.dumps(operation.version))

    def log_write(self, write: Write) -> None:
        self._sql("INSERT INTO writes VALUES (?, ?, ?, ?, ?)", *write[:4], json.dumps(write.fields))

    def _next_stamp(self) -> int:
        self._sql("UPDATE state SET value = value + 1 WHERE name = 'stamp'")
        return int(self._value("SELECT value FROM state WHERE name = 'stamp'"))

    def _new_id(self, wanted: str | None) -> str:
        if wanted is None:
            return derived_id("document", self._next_stamp())
        if not is_uuid(wanted):
            raise ValueError(f"{wanted!r} is not a UUID")
        if self.note(wanted) or self.pdf(wanted):
            raise ValueError(f"a document already has the ID {wanted}")
        return wanted.upper()


def _note(
    note_id: str,
    title: str,
    edits: int,
    stamp: int,
    by_hand: int,
    picked: int | None,
    text: str,
    style: str,
) -> Note:
    version = version_of(style, note_id, text, edits, stamp)
    return Note(
        note_id, title, text, version, bool(by_hand), None if picked is None else bool(picked)
    )
