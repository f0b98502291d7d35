"""What the HTTP API and its clients agree on, beyond the types that `Queue` has."""

from typing import Final, Generic, TypeVar

from msgspec import Struct

from rooqi_queue.core import errors

T = TypeVar("T")

MAX_BODY_BYTES: Final = 32 * 1024 * 1024
MAX_BULK_JOBS: Final = 100_000

# An error's status and problem type. A subclass comes before its base.
PROBLEMS: Final[dict[type[errors.QueueError], tuple[int, str]]] = {
    errors.KeyConflictError: (422, "urn:rooqi-queue:key-conflict"),
    errors.NotFoundError: (404, "urn:rooqi-queue:not-found"),
    errors.InputError: (422, "urn:rooqi-queue:invalid-input"),
    errors.OutOfOrderError: (409, "urn:rooqi-queue:out-of-order"),
    errors.StateError: (409, "urn:rooqi-queue:wrong-state"),
    errors.BridgeError: (424, "urn:rooqi-queue:bridge"),
    errors.JournalError: (503, "urn:rooqi-queue:journal"),
}


class ProblemDetails(Struct, omit_defaults=True):
    """An error, as RFC 9457 has it."""

    type: str
    title: str
    status: int
    detail: str
    candidates: list[str] = []  # of an ambiguous ID


class Page(Struct, Generic[T]):
    """Pass `next` as `cursor` for the page that follows. It is null on the last one."""

    items: list[T]
    next: str | None
