"""Enqueueing: from a job to its operations, with each key and operation ID used once."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import UNSET
from msgspec.structs import replace

from rooqi_queue.core.drafting import (
    NEEDS_RECT,
    Draft,
    content_digest,
    draft_of,
    finish_annotation,
    is_same_request,
    on_new_line,
    provenance_of,
    spelt_otherwise,
)
from rooqi_queue.core.errors import InputError, KeyConflictError
from rooqi_queue.core.ids import derived_id, random_id
from rooqi_queue.core.jobs import Annotation, Append, Attach, Job, Note, Origin, PdfPage, Provenance
from rooqi_queue.core.model import ReadbackReason, resting_state
from rooqi_queue.core.protocol import CREATE, to_json
from rooqi_queue.core.states import State
from rooqi_queue.core.text import shorten_title
from rooqi_queue.journal.queries.operations import is_orphan, operations_of
from rooqi_queue.journal.store import Journal, text_digest
from rooqi_queue.journal.writes import intake as statements
from rooqi_queue.journal.writes.batches import load_profile
from rooqi_queue.journal.writes.ledger import Ledger
from rooqi_queue.queueing.resolve_id import job_with_key, note_named
from rooqi_queue.results.jobs import Receipt

if TYPE_CHECKING:
    from rooqi_queue.queueing.restore import Surpluses


def enqueue(
    journal: Journal,
    provenance: Provenance,
    placed: list[tuple[str, Job]],
    bulk_key: str | None = None,
    source: str | None = None,
) -> list[Receipt]:
    """All of the jobs or none. An error about a job begins with the place that comes with it."""
    receipts = []
    with journal.writing():
        intake = Intake(journal, provenance)
        if bulk_key is not None:
            _claim_bulk_key(journal, bulk_key, [job.key for _, job in placed])
        for number, (place, job) in enumerate(placed, 1):
            try:
                if bulk_key is None or job.key is not None:
                    receipts.append(intake.add(job, Origin(source) if source else None))
                else:
                    keyed = replace(job, key=f"{bulk_key}/{number}")
                    receipts.append(intake.add(keyed, may_drop_key=True))
            except InputError as error:
                error.args = (f"{place}{error}",)
                raise
        intake.close()
    return receipts


def _claim_bulk_key(journal: Journal, key: str, own_keys: list[str | None]) -> None:
    """Each job's key vouches for its content, so the list of keys vouches for the whole."""
    hashed, digest = text_digest(key.encode()), text_digest(to_json(own_keys).encode())
    if (known := journal.scalar(statements.BULK_DIGEST, key=hashed)) is None:
        journal.run(statements.ADD_BULK_KEY, key=hashed, digest=digest)
    elif known != digest:
        raise KeyConflictError(f"the key {key!r:.80} is already used, for another list of jobs")


class Intake(Ledger):
    def __init__(self, journal: Journal, provenance: Provenance) -> None:
        super().__init__(journal)
        self._provenance = provenance

    @cached_property
    def _is_restored(self) -> bool:
        return bool(self.journal.setting("restored"))

    @cached_property
    def _surpluses(self) -> "Surpluses":
        from rooqi_queue.queueing.restore import Surpluses  # slow to load, and seldom needed

        return Surpluses(self.journal)

    @cached_property
    def _annotation_schema(self) -> Any:
        return self.journal.setting("annotation_schema")

    def add(self, job: Job, origin: Origin | None = None, *, may_drop_key: bool = False) -> Receipt:
        draft = draft_of(job, self.journal.namespace)
        if isinstance(job, Append) or draft.operation_id:
            self.flush()  # it may depend on any job before it
        if isinstance(job, Append):
            draft.document = self._target(job, origin)
        digest = None if job.key is None else content_digest(job, draft)
        if known := self._by_key(job, draft, digest):
            return known
        if known := self._by_operation(job, draft):
            if job.key is not None and not may_drop_key:
                raise KeyConflictError(
                    f"job {known.id} already has the operationID {draft.operation_id}, so the "
                    f"key {job.key!r:.80} would name nothing; leave the key out"
                )
            return known
        for twin in spelt_otherwise(job):
            if known := self._by_operation(twin, draft_of(twin, self.journal.namespace)):
                return known
        provenance = provenance_of(job, self._provenance)
        if isinstance(job, Annotation):
            provenance = finish_annotation(job, draft, self._annotation_schema)
        elif (
            isinstance(job, PdfPage)
            and job.rect is UNSET
            and not self.journal.setting("rect_optional")
        ):
            raise InputError(NEEDS_RECT)

        seed = f"key {job.key}" if job.key is not None else origin.identity if origin else None
        uuid = draft.document or self._new_id(seed, "document")
        document = self._document(job, draft, uuid, is_repeatable=bool(seed or draft.document))
        state = State.DONE if isinstance(job, Attach) else State.HELD if job.hold else State.PENDING
        # A line break that we add is no part of the IDs, so a repeat after a restore has the same.
        parts = [
            (self._new_id(seed, uuid, str(index), method, body), method, body)
            for index, (method, body) in enumerate(draft.parts)
        ]
        if isinstance(job, Append) and job.new_line and self._is_mid_line(document):
            parts = on_new_line(parts, self._new_id(seed, uuid, "line break"))
        number = self.job(
            str(job.__struct_config__.tag),
            document,
            provenance,
            key=job.key,
            digest=digest,
            origin=origin,
            priority=job.priority,
            not_before=job.not_before.timestamp() if job.not_before else None,
            state=state,
        )
        own_id, pinned = draft.operation_id, draft.pinned
        caller_supplied = bool(own_id or pinned or (isinstance(job, Note) and job.document))
        for operation, method, body in parts:
            self.operation(
                number,
                document,
                own_id or operation,
                method,
                self.text(body),
                pinned=pinned,
                caller_supplied=caller_supplied,
                state=state,
            )
            own_id, pinned, caller_supplied = None, None, False
        return Receipt(number, True, str(state), uuid, len(parts))

    def _is_mid_line(self, document: int) -> bool:
        """Whether the note may end within a line, once all that waits is written."""
        if "\n" in (load_profile(self.journal).separator or ""):
            return False
        last = self.journal.row(statements.LAST_WRITE, document=document)
        return last is None or (last.method != CREATE and last.ending != "\n")

    def _new_id(self, seed: str | None, *content: str) -> str:
        if seed:
            return derived_id(self.journal.namespace, seed, *content)
        return random_id(self.journal.entropy(16))

    def _target(self, job: Append, origin: Origin | None) -> str:
        """The UUID of the note that an append names."""
        if uuid := note_named(self.journal, job.document, keys_only=job.create, titles_too=True):
            return uuid
        if job.create:
            if job.key == job.document:
                raise InputError("an append's own key must differ from the key of its note")
            shared = ("priority", "not_before", "provider", "model", "prompt_version", "hold")
            note = Note(
                title=job.title or shorten_title(" ".join(job.document.split())),
                key=job.document,
                **{name: getattr(job, name) for name in shared},
            )
            receipt = self.add(note, origin and Origin(origin.source))
            self.flush()
            return receipt.document
        raise InputError(
            f"{job.document!r:.80} is neither a document's UUID nor a queued note's key or title"
        )

    def _document(self, job: Job, draft: Draft, uuid: str, *, is_repeatable: bool) -> int:
        is_pdf = draft.is_pdf
        self.flush_for(uuid)
        row = is_repeatable and self.journal.row(statements.DOCUMENT, uuid=uuid, is_pdf=int(is_pdf))
        if not row:
            needs_readback = is_repeatable and not is_pdf and self._is_restored
            return self.document(
                uuid,
                is_pdf=is_pdf,
                readback_reasons=ReadbackReason.RESTORED.value if needs_readback else 0,
            )
        if row.readback_reasons & ReadbackReason.SURPLUS.value and isinstance(job, Append):
            self._surpluses.check(row.id, uuid, job.text)
        if isinstance(job, Note) and row.create_state not in (None, State.CANCELLED):
            raise KeyConflictError(f"job {row.creator} already creates the note {uuid}")
        if isinstance(job, Append) and row.create_state == State.CANCELLED:
            raise InputError(
                f"job {row.creator}, which creates that note, was cancelled; "
                f"`rooqi-queue retry {row.creator}` brings it back"
            )
        return int(row.id)

    def _by_key(self, job: Job, draft: Draft, digest: bytes | None) -> Receipt | None:
        if job.key is None:
            return None
        self.flush_for(job.key)
        if not (known := job_with_key(self.journal, job.key)):
            return None
        if known.state == State.CANCELLED and self._gives_way(known.id, known.digest == digest):
            self.journal.run(statements.FREE_KEY, job=known.id)
            return None
        if known.digest != digest:
            raise KeyConflictError(
                f"the key {job.key!r:.80} is already used by job {known.id}, for other content"
            )
        return Receipt(known.id, False, known.state, known.uuid, len(draft.parts))

    def _gives_way(self, cancelled: int, is_same: bool) -> bool:
        """A job that wrote nothing gives its key to a correction. A mere repeat stays cancelled."""
        own = operations_of(self.journal, cancelled)
        is_unwritten = all(
            operation.state != State.DONE and resting_state(operation.retry_state) is State.PENDING
            for operation in own
            if operation.state != State.REPLACED
        )
        return is_unwritten and (not is_same or is_orphan(self.journal, own[0]))

    def _by_operation(self, job: Job, draft: Draft) -> Receipt | None:
        uuid = draft.operation_id
        if uuid is None or not (known := self.journal.row(statements.BY_OPERATION, uuid=uuid)):
            return None
        method, body = draft.parts[0]
        is_same = known.digest == text_digest(body.encode()) or (
            draft.is_pdf and known.body is not None and is_same_request(known.body, body)
        )
        if isinstance(job, Note) and job.text:
            _, *rest = self.journal.column(statements.DIGESTS, job=known.id)
            is_same &= rest == [text_digest(part.encode()) for _, part in draft.parts[1:]]
        used = f"the operationID {uuid} is already used by job {known.id}"
        if not is_same or (known.method, known.uuid) != (method, draft.document):
            raise KeyConflictError(f"{used}, for other content")
        if known.pinned not in (None, draft.pinned) and known.state != State.DONE:
            raise KeyConflictError(f"{used}, with another expectedVersion")
        return Receipt(known.id, False, known.state, known.uuid, len(draft.parts))
