"""Waiting work, as the planner and the settling rules see it."""

from collections.abc import Callable, Iterable, Iterator
from enum import IntFlag, StrEnum
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import Raw, Struct

from rooqi_queue.core.protocol import (
    APPEND,
    CREATE,
    MAX_REQUESTS,
    QUERY,
    decode_json,
    encode_json,
)
from rooqi_queue.core.states import NEEDS_PERSON, State

T = TypeVar("T")


class Step(StrEnum):
    """What an operation needs next."""

    SEND = "send"
    LAST = "last"  # send it at the end of a batch, where it cannot stop the others
    LIST = "list"
    READ = "read"
    QUERY = "query"
    CONFIRM = "confirm"  # a `list` or a query that can wait until nothing else can be sent
    CHECK_SEND = "check send"  # a `list`, to tell whether its batch was refused or denied
    CHECK_READ = "check read"  # the same, for a `read` of its note


class Cause(StrEnum):
    """Why an operation is blocked. `settling/blocks.py` words each, with its remedies."""

    REFUSED = "refused"
    REJECTED = "rejected"
    PINNED = "pinned"
    SHOWS_TEXT = "shows text"
    ID_SPENT = "ID spent"
    GONE = "gone"
    NOT_VISIBLE = "not visible"
    UNREADABLE = "unreadable"
    NO_TEXT = "no text"
    PARTLY_THERE = "partly there"
    DELETED_INSIDE = "deleted inside"
    DELETED_AT_END = "deleted at end"
    HOLLOW = "hollow"
    UNCONFIRMED = "unconfirmed"
    QUERY_REFUSED = "query refused"
    PAST_END = "past end"
    STRAY = "stray"


class Stage(StrEnum):
    """A coarse, indexed summary of a document's next step."""

    SEND = "send"
    LOOK = "look"  # an append waits for the note's version, or for a read-back
    RETRY = "retry"
    PDF = "pdf"
    LATER = "later"


class ReadbackReason(IntFlag):
    """Why a note may hold writes that the bridge no longer recognises by their IDs."""

    REPLAY = 1
    RESTORED = 2
    UNSEEN = 4  # a replay has not yet seen that the document exists
    UNLISTED = 8  # `list` did not show it, so the next one tells whether its create made it
    SURPLUS = 16  # after a restore, it showed text that no job accounts for
    RECREATED = 32  # a person asked for all of it again, so what it lacks needs no question


class RetryState(Struct, omit_defaults=True):
    """What has gone wrong with an operation so far. Most never have any."""

    step: Step = Step.SEND
    ran: bool = False  # an attempt may have written it
    unanswered: bool = False  # one of those got no reply, so it may well have
    version: str | None = None  # the version to send, as JSON
    tried: list[str] = []  # the versions with which it may have run
    refusals: int = 0
    doubts: int = 0  # windows that may have been denied, or may have refused it or its read-back
    failed_batches: int = 0  # batches it was in that failed with no culprit known
    max_batch_size: int = MAX_REQUESTS  # the largest batch that it may join
    known_absent: bool = False  # by a read-back or a person's word
    last_batch: int = 0
    code: str = ""  # the bridge's last word on it, verbatim
    cause: Cause | None = None  # why it is blocked, or will be if it is refused again


class Operation(Struct):
    id: int
    job_id: int
    document_id: int
    position: int
    uuid: str
    method: str
    state: str
    body: str  # a title, an append's text, or a PDF request's own fields as JSON
    size: int
    pinned: str | None  # the caller's version or, in a replay, the one that it landed with
    caller_supplied: bool  # the caller chose an ID or the version
    sealed: bool
    replay_of: int | None
    merged_as: str | None  # the operationID of the request that it shares with its neighbours
    prefix: str  # what stands before it in that request
    provider: str
    model: str
    prompt_version: str
    priority: int
    not_before: float | None
    created_at: float
    retry_state: RetryState | None

    @property
    def is_pinned(self) -> bool:
        """Whether the caller chose its version, which is then never replaced."""
        return self.pinned is not None and self.replay_of is None


class Document(Struct):
    id: int
    uuid: str
    is_pdf: bool
    is_ours: bool  # created through this journal, so that its whole text is known
    version: str | None
    readback_reasons: int
    priority: int
    remaining: int

    def has(self, reasons: ReadbackReason) -> bool:
        return bool(self.readback_reasons & int(reasons))


class Chain(Struct):
    """A document and the first of its waiting operations."""

    document: Document
    head: Operation


class Request(Struct):
    """One request: an operation, several merged appends, or a query about an annotation."""

    document: Document
    operations: list[Operation]
    version: str | None = None
    is_query: bool = False

    @property
    def lead(self) -> Operation:
        return self.operations[0]

    @property
    def operation_id(self) -> str:
        lead = self.operations[0]
        return lead.merged_as or lead.uuid

    @property
    def text(self) -> str:
        return "".join([part.prefix + part.body for part in self.operations])

    def encode(self, request_id: str) -> bytes:
        lead = self.lead
        method = QUERY if self.is_query else lead.method
        request: dict[str, Any] = {"version": 1, "requestID": request_id, "method": method}
        if self.is_query:
            annotation = decode_json(lead.body)["pdfAnnotation"]
            request.update(documentID=annotation["documentID"], operationID=lead.uuid)
        elif self.document.is_pdf:
            request.update(decode_json(lead.body))
        else:
            mutation: dict[str, Any] = {
                "operationID": self.operation_id,
                "documentID": self.document.uuid,
                "provider": lead.provider,
                "model": lead.model,
                "promptVersion": lead.prompt_version,
            }
            if method == CREATE:
                mutation["title"] = lead.body
            else:
                assert self.version is not None
                mutation["text"], mutation["expectedVersion"] = self.text, Raw(self.version)
            request["mutation"] = mutation
        return encode_json(request)


def encode_batch(requests: list[Request], request_ids: list[str]) -> bytes:
    """The exact input of a batch. Journals hold its digest, so this format is fixed."""
    return b"[%b]" % b",".join(map(Request.encode, requests, request_ids))


def grouped(
    parts: Iterable[T], merged_as: Callable[[T], str | None] = attrgetter("merged_as")
) -> Iterator[list[T]]:
    """A document's operations in order, as the requests that they were merged into.

    It reads no further ahead than it must, since operations come from the journal.
    """
    group: list[T] = []
    for part in parts:
        if group and merged_as(part) != merged_as(group[0]):
            yield group
            group = []
        if merged_as(part) is None:
            yield [part]
        else:
            group.append(part)
    if group:
        yield group


def needs_readback(operation: Operation, document: Document) -> bool:
    """Whether this append may get the note's current version only after a read-back."""
    if operation.retry_state and operation.retry_state.known_absent:
        return False
    if operation.replay_of is not None:
        return document.has(ReadbackReason.REPLAY)
    return document.has(ReadbackReason.RESTORED) and operation.pinned is None


def needs_listing(operation: Operation, document: Document) -> bool:
    """Whether a replay must first ask `list` if its document exists."""
    if operation.replay_of is None or not document.has(ReadbackReason.UNSEEN):
        return False
    return operation.method != CREATE or not document.has(ReadbackReason.UNLISTED)


def version_for(operation: Operation, document: Document) -> str | None:
    """The version that an append at the head of its chain is sent with, if it has one."""
    if operation.retry_state and operation.retry_state.version:
        return operation.retry_state.version
    if operation.is_pinned or needs_readback(operation, document):
        return operation.pinned
    return document.version


def stage_of(head: Operation, document: Document, now: float) -> Stage | None:
    if head.state in NEEDS_PERSON:
        return None
    if head.not_before is not None and head.not_before > now:
        return Stage.LATER
    if document.is_pdf:
        return Stage.PDF
    if head.retry_state or needs_listing(head, document):
        return Stage.RETRY
    if head.method == APPEND and version_for(head, document) is None:
        return Stage.LOOK
    return Stage.SEND


def resting_state(retry_state: RetryState | None) -> State:
    """The state of an operation that waits: uncertain if any attempt may have written it."""
    return State.UNCERTAIN if retry_state and retry_state.ran else State.PENDING
