"""What the app does with one valid request, before the answer is put into words."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .library import Library
from .records import Json, NoteHead, Operation, Write, derived_id, digest
from .settings import Switches

# For each wording: the result for an applied operation, then for an absent one.
_QUERY_WORDINGS: dict[str, tuple[Json, Json]] = {
    "status": ({"status": "applied"}, {"status": "notFound"}),
    "negated": ({"status": "applied"}, {"status": "not applied"}),
    "state": ({"operation": {"state": "committed"}}, {"operation": {"state": "unknown"}}),
    "boolean": ({"applied": True}, {"applied": False}),
    "record": ({"annotation": {"kind": "highlight"}}, {"annotation": None}),
}


class Answer(NamedTuple):
    outcome: str  # written, repeated, answered, or the reason for a refusal
    result: Json | None = None
    version: Any = None
    text: str | None = None


class IdMemory(NamedTuple):
    """The shelves on which a connection looks for operation IDs, and on which it leaves them."""

    reads: tuple[str, ...] = ("",)
    writes: tuple[str, ...] = ("",)


@dataclass
class App:
    library: Library
    switches: Switches
    memory: IdMemory

    def answer(self, request: Json, may_write: Callable[[], bool]) -> Answer:
        """Call it inside a transaction, so that a write and its operationID land together."""
        match request["method"]:
            case "createNote" | "appendText" | "renameNote" | "replaceText" as method:
                return self._write(method, request["mutation"], may_write)
            case "annotatePDF" as method:
                return self._write(method, request["pdfAnnotation"], may_write)
            case "listApprovedDocuments":
                return self._list()
            case "readDocument":
                return self._read(request["documentID"])
            case "deleteNote":
                return self._delete(request["documentID"])
            case "listPDFTargets":
                return self._targets(request["documentID"])
            case "readPDFPage":
                return self._page(request["pdfQuery"])
            case _:
                return self._query(request["documentID"].upper(), request["operationID"].upper())

    def _write(self, method: str, fields: Json, may_write: Callable[[], bool]) -> Answer:
        operation_id, document_id = fields["operationID"].upper(), fields["documentID"].upper()
        ids = {"operationID": operation_id, "documentID": document_id}
        fingerprint = digest(json.dumps(fields | ids, sort_keys=True))
        note = self.library.head(document_id)
        if method != "createNote" and note and not self._visible(note, writing=True):
            return Answer("not_picked")
        current = note.version if note else None

        earlier = self._operation(operation_id)
        if earlier and earlier.fingerprint != fingerprint:
            rule = self.switches.other_content
            if rule == "refused_once_tried" or (rule != "accepted" and earlier.applied):
                return Answer("other_content", version=current)
        if earlier and earlier.applied:
            if self.switches.repeat == "refused":
                return Answer("duplicate", version=current)
            use_current = self.switches.repeat == "current" and note
            return Answer("repeated", ids, current if use_current else earlier.version)

        if refusal := self._refusal(method, fields, note):
            self._remember(operation_id, Operation(fingerprint, False, document_id, None))
            return Answer(refusal, version=current)

        if not may_write():
            return Answer("withheld")
        text, version = "", None
        if method != "annotatePDF":
            text = fields.get("title") or fields["text"]
            version = self._change_note(method, document_id, note, text)
        self.library.log_write(Write(operation_id, document_id, method, text, fields))
        self._remember(operation_id, Operation(fingerprint, True, document_id, version))
        return Answer("written", ids, version)

    def _refusal(self, method: str, fields: Json, note: NoteHead | None) -> str | None:
        if method == "annotatePDF":
            return self._place_refusal(fields)
        if method == "createNote":
            return "exists" if note or self.library.pdf(fields["documentID"]) else None
        if note is None:
            return "missing"
        if method == "renameNote":
            return None
        # Compared as JSON, where 1, 1.0, "1" and true all differ.
        sent, current = (
            json.dumps(each, sort_keys=True) for each in (fields["expectedVersion"], note.version)
        )
        return None if sent == current else "stale"

    def _change_note(self, method: str, note_id: str, note: NoteHead | None, text: str) -> Any:
        if note is None:
            self.library.create_note(note_id, text, "", by_hand=False)
        elif method == "renameNote":
            self.library.rename(note_id, text)
        elif method == "replaceText":
            self.library.set_text(note_id, text)
        else:
            gap = "\n" if note.has_text and self.switches.between_appends == "newline" else ""
            self.library.type_in(note_id, gap + text)
        changed = self.library.head(note_id)
        return changed and changed.version

    def _delete(self, note_id: str) -> Answer:
        if self.library.head(note_id) is None:
            return Answer("missing")
        self.library.delete_note(note_id)
        return Answer("answered", {"documentID": note_id.upper()})

    def _operation(self, operation_id: str) -> Operation | None:
        found = (
            self.library.operation(
                shelf + operation_id,
                of_deleted_notes=self.switches.deleted_ids == "remembered",
                latest=self.switches.ids_remembered,
            )
            for shelf in self.memory.reads
        )
        return max(filter(None, found), key=lambda operation: operation.applied, default=None)

    def _remember(self, operation_id: str, operation: Operation) -> None:
        for shelf in self.memory.writes:
            if operation.applied or shelf in self.memory.reads:  # A try never hides a write.
                self.library.remember(shelf + operation_id, operation)

    def _visible(self, note: NoteHead, *, writing: bool = False) -> bool:
        scope = self.switches.scope
        if scope == "picked_to_read" and writing:
            return True
        if note.picked is None:
            return scope == "all" or (scope == "picked" and not note.by_hand)
        return note.picked

    def _list(self) -> Answer:
        version_key = self.switches.version_path.rpartition(".")[2]
        documents: list[Json] = [
            {"documentID": note.id, "title": note.title, "kind": "note"}
            | ({version_key: note.version} if self.switches.version_in_list else {})
            for note in self.library.heads()
            if self._visible(note)
        ]
        documents += [
            {"documentID": pdf.id, "title": pdf.title, "kind": "pdf"} for pdf in self.library.pdfs()
        ]
        return Answer("answered", {"documents": documents})

    def _read(self, note_id: str) -> Answer:
        head = self.library.head(note_id)
        if head is None or not self._visible(head):
            if self.switches.unreadable == "like_denial":
                return Answer("unreadable")
            return Answer("not_picked" if head else "missing")
        result = {"documentID": head.id, "title": head.title}
        return Answer("answered", result, head.version, self.library.text(note_id))

    def _targets(self, pdf_id: str) -> Answer:
        pdf = self.library.pdf(pdf_id)
        if pdf is None:
            return Answer("missing")
        target = {"surfaceID": pdf.surface_id, "pageCount": pdf.pages, "width": 612, "height": 792}
        return Answer("answered", {"documentID": pdf.id, "targets": [target]})

    def _page(self, query: Json) -> Answer:
        if refusal := self._place_refusal(query):
            return Answer(refusal)
        pdf_id, page = query["documentID"].upper(), query["pageIndex"]
        text = f"Text of page {page + 1}. 第 {page + 1} 页。{derived_id(pdf_id, page)[:8]}"
        return Answer("answered", {"documentID": pdf_id, "pageIndex": page, "text": text})

    def _place_refusal(self, fields: Json) -> str | None:
        pdf = self.library.pdf(fields["documentID"])
        if pdf is None:
            return "missing"
        if self.switches.annotation_schema == "open" and "operationID" in fields:
            return None
        place = fields.get("target", fields)
        on_surface = place.get("surfaceID", pdf.surface_id).upper() == pdf.surface_id
        page = place.get("pageIndex", place.get("page"))
        return None if on_surface and page < pdf.pages else "no_page"

    def _query(self, pdf_id: str, operation_id: str) -> Answer:
        if self.library.pdf(pdf_id) is None:
            return Answer("missing")
        operation = self._operation(operation_id)
        applied = operation is not None and operation.applied and operation.document_id == pdf_id
        if not applied and self.switches.query_absent == "refused":
            return Answer("no_operation")
        wording = _QUERY_WORDINGS[self.switches.query_wording][0 if applied else 1]
        return Answer("answered", {"documentID": pdf_id, "operationID": operation_id} | wording)
