"""The notes and PDFs of a simulated RooQi: what a judge sees, and what its user can do."""

import json
from collections.abc import Iterator

from .records import Note, NoteHead, Operation, Pdf, Write, derived_id, digest
from .schemas import is_uuid
from .store import Store

_HEADS = """
SELECT id, title, edits, stamp, by_hand, picked,
    text != '' OR EXISTS (SELECT 1 FROM appends WHERE note = notes.id),
    (SELECT value FROM state WHERE name = 'versions')
FROM notes"""


class Library(Store):
    """IDs are accepted in either case, and come back in upper case."""

    # Looking

    def notes(self) -> list[Note]:
        with self.transaction("DEFERRED"):
            return [self._with_text(head) for head in self.heads()]

    def note(self, note_id: str) -> Note | None:
        with self.transaction("DEFERRED"):
            head = self.head(note_id)
            return self._with_text(head) if head else None

    def pdfs(self) -> list[Pdf]:
        return [Pdf(*row) for row in self._sql("SELECT * FROM pdfs ORDER BY rowid")]

    def pdf(self, pdf_id: str) -> Pdf | None:
        rows = self._sql("SELECT * FROM pdfs WHERE id = ?", pdf_id.upper())
        return Pdf(*rows[0]) if rows else None

    def writes(self) -> list[Write]:
        """Every write the bridge applied, in order, even if its note is gone."""
        rows = self._sql("SELECT * FROM writes ORDER BY rowid")
        return [Write._make([*row, json.loads(fields)]) for *row, fields in rows]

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
        """Add text at the end of a note. Like every edit, it changes the note's version."""
        with self.transaction():
            note_id = self._count_edit(note_id)
            if text:  # A row each, so that an append costs the same however long the note is.
                self._sql("INSERT INTO appends VALUES (?, ?)", note_id, text)

    def set_text(self, note_id: str, text: str) -> None:
        with self.transaction():
            note_id = self._count_edit(note_id)
            self._sql("UPDATE notes SET text = ? WHERE id = ?", text, note_id)
            self._sql("DELETE FROM appends WHERE note = ?", note_id)

    def rename(self, note_id: str, title: str) -> None:
        with self.transaction():
            self._sql("UPDATE notes SET title = ? WHERE id = ?", title, self._count_edit(note_id))

    def delete_note(self, note_id: str) -> None:
        with self.transaction():
            note_id = self._existing_id(note_id)
            self._sql("DELETE FROM notes WHERE id = ?", note_id)
            self._sql("DELETE FROM appends WHERE note = ?", note_id)
            self._sql("UPDATE operations SET note_deleted = 1 WHERE document = ?", note_id)

    def pick(self, note_id: str, picked: bool = True) -> None:
        """Tick or untick a note in the approval window, for every later connection."""
        self._sql("UPDATE notes SET picked = ? WHERE id = ?", picked, self._existing_id(note_id))

    def forget_ids(self, *, keep_annotations: bool = False) -> None:
        """Forget every operationID. An annotation sent again after this is written twice."""
        kept = " WHERE document NOT IN (SELECT id FROM pdfs)" if keep_annotations else ""
        self._sql("DELETE FROM operations" + kept)

    # For the bridge

    def heads(self) -> list[NoteHead]:
        return list(self._heads("ORDER BY rowid"))

    def head(self, note_id: str) -> NoteHead | None:
        return next(self._heads("WHERE id = ?", note_id.upper()), None)

    def text(self, note_id: str) -> str:
        sql = """
            SELECT text, 0 FROM notes WHERE id = ?1
            UNION ALL SELECT text, rowid FROM appends WHERE note = ?1 ORDER BY 2"""
        return "".join(text for text, _ in self._sql(sql, self._existing_id(note_id)))

    def use_versions(self, style: str) -> None:
        self._sql("UPDATE state SET value = ? WHERE name = 'versions'", style)

    def create_note(self, note_id: str, title: str, text: str, *, by_hand: bool) -> None:
        sql = "INSERT INTO notes VALUES (?, ?, 0, ?, ?, NULL, ?)"
        self._sql(sql, note_id, title, self._next_stamp(), by_hand, text)

    def operation(self, key: str, *, of_deleted_notes: bool, latest: int = 0) -> Operation | None:
        """With `latest`, only so many of the newest operations are looked at."""
        sql = """
            SELECT * FROM operations WHERE id = ?1 AND note_deleted <= ?2
            AND (?3 = 0 OR rowid > (SELECT max(rowid) FROM operations) - ?3)"""
        rows = self._sql(sql, key, of_deleted_notes, latest)
        if not rows:
            return None
        _, fingerprint, applied, document, version, _ = rows[0]
        return Operation(fingerprint, bool(applied), document, json.loads(version))

    def remember(self, key: str, operation: Operation) -> None:
        sql = "INSERT OR REPLACE INTO operations VALUES (?, ?, ?, ?, ?, 0)"
        self._sql(sql, key, *operation[:3], json.dumps(operation.version))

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
        if self.head(wanted) or self.pdf(wanted):
            raise ValueError(f"a document already has the ID {wanted}")
        return wanted.upper()

    def _existing_id(self, note_id: str) -> str:
        if not self._sql("SELECT 1 FROM notes WHERE id = ?", note_id.upper()):
            raise ValueError(f"no note has the ID {note_id!r}; `rooqi-sim notes` lists them")
        return note_id.upper()

    def _count_edit(self, note_id: str) -> str:
        note_id = self._existing_id(note_id)
        sql = "UPDATE notes SET edits = edits + 1, stamp = ? WHERE id = ?"
        self._sql(sql, self._next_stamp(), note_id)
        return note_id

    def _with_text(self, head: NoteHead) -> Note:
        return Note(
            head.id, head.title, self.text(head.id), head.version, head.by_hand, head.picked
        )

    def _heads(self, clause: str, *values: object) -> Iterator[NoteHead]:
        rows = self._sql(f"{_HEADS} {clause}", *values)
        for note_id, title, edits, stamp, by_hand, picked, has_text, style in rows:
            version = self._version(style, note_id, edits, stamp)
            ticked = None if picked is None else bool(picked)
            yield NoteHead(note_id, title, version, bool(by_hand), ticked, bool(has_text))

    def _version(self, style: str, note_id: str, edits: int, stamp: int) -> object:
        """`edits` counts this note's changes; `stamp` is the library's count at the last one."""
        match style:
            case "counter0":
                return edits
            case "counter1":
                return edits + 1
            case "skipping":
                # Steps of 1, 1, 3: it looks like a plain counter until it is trusted.
                return 1 + edits + 2 * (edits // 3)
            case "library":
                return stamp
            case "hash":
                return digest(self.text(note_id))
            case "object":
                return {"epoch": digest(note_id)[:8], "clock": [edits, stamp]}
        return "v-" + digest(note_id, stamp)[:16]
