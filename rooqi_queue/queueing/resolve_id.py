"""Finding what a name stands for: a job, an operation, a request, a document or a batch.

A name is a job's number or key, a note's title, or a UUID or the start of one. `job:`, `key:`,
`title:`, `operation:`, `request:`, `document:` or `batch:` before it says which.

This file decides which match wins, and words the refusals. The SQL is in queries/ids.py.
"""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any, Final

from msgspec.structs import replace

from rooqi_queue.core.errors import MAX_CANDIDATES, AmbiguousError, InputError, NotFoundError
from rooqi_queue.core.ids import forgotten_key, is_uuid
from rooqi_queue.core.messages import msg
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries import ids
from rooqi_queue.journal.queries.ids import Named
from rooqi_queue.journal.store import Journal
from rooqi_queue.results.filters import Filter

_SHORTEST_PREFIX: Final = 4
_SURE_PREFIX: Final = 8  # too long to fit by chance, as a mistyped number or key might
_is_number = re.compile("[0-9]{1,18}").fullmatch
_is_prefix = re.compile("[0-9A-F]{1,8}|[0-9A-F]{8}-[0-9A-F-]{0,27}").fullmatch


def job_with_key(journal: Journal, key: str) -> Any:
    """Its `id`, `state` and `digest`, and its document's `uuid` and `is_pdf`; or None."""
    return journal.row(ids.BY_KEY, key=key, forgotten=forgotten_key(key))


def _titled(journal: Journal, title: str) -> list[Named]:
    """A note whose creation was cancelled counts only if there is no other."""
    notes = ids.notes_titled(journal, title)
    live = [note for note in notes if note.state != State.CANCELLED]
    return [Named("document", note.uuid) for note in live or notes]


def _exactly(journal: Journal, kind: str | None, name: str) -> list[Named]:
    """By number or by key. A bare number is a job's, and a bare key names its job."""
    found = []
    if _is_number(name) and kind in (None, "job", "batch"):
        numbers = journal.column(ids.BATCH if kind == "batch" else ids.JOB, id=int(name))
        found += [Named(kind or "job", number) for number in numbers]
    if kind in (None, "key", "document") and (job := job_with_key(journal, name)):
        found.append(Named(kind, job.uuid) if kind == "document" else Named("job", job.id))
    return found


def _fitting(journal: Journal, kind: str | None, name: str, shortest: int) -> list[Named]:
    found, prefix = _exactly(journal, kind, name), name.strip().upper()
    is_exact = bool(found)
    # A whole UUID is as exact as a key that happens to spell it.
    if len(prefix) >= shortest and _is_prefix(prefix) and (not is_exact or is_uuid(prefix)):
        for other, search in ids.BY_PREFIX.items():
            if kind in (None, other) and len(set(found)) <= MAX_CANDIDATES:
                values = islice(search(journal, prefix), 2 * MAX_CANDIDATES + 2)
                found += [Named(other, value) for value in values]
    is_sure = is_exact or (found and len(prefix) >= _SURE_PREFIX)
    if kind in (None, "title", "document") and not is_sure:
        found += _titled(journal, name)
    return list(dict.fromkeys(found))


def _look_up(
    journal: Journal, reference: int | str, kinds: Iterable[str], bare: str | None, shortest: int
) -> Named | None:
    """`kinds` are those that the name may begin with, and `bare` is its kind if it does not."""
    name = str(reference).encode(errors="replace").decode()
    kind, _, rest = (f"job:{name}" if isinstance(reference, int) else name).partition(":")
    found = _fitting(journal, kind.lower(), rest, _SHORTEST_PREFIX) if kind.lower() in kinds else []
    if not found and isinstance(reference, str):
        found = _fitting(journal, bare, name, shortest)
    if len(found) > 1:
        raise AmbiguousError.among(name, list(map(str, found)))
    return found[0] if found else None


def resolve_id(journal: Journal, reference: int | str, shortest: int = _SHORTEST_PREFIX) -> Named:
    kinds = ("job", "key", "title", *ids.BY_PREFIX)
    if named := _look_up(journal, reference, kinds, None, shortest):
        return named
    raise NotFoundError(
        msg(
            "Nothing in the journal has the ID {name}. Give a job's number or key, a note's "
            "title, batch:NUMBER, or the start of a UUID.",
            name=f"{reference!r:.80}",
        )
    )


def _find_document(journal: Journal, name: str) -> str | None:
    """The UUID of the document with this key, title or UUID, even one that is new to us."""
    named = _look_up(journal, name, ("title", "document"), "document", _SURE_PREFIX)
    return named.id if named else name.upper() if is_uuid(name) else None


def document_named(journal: Journal, name: str) -> str:
    """The same, of one that the journal has."""
    if (uuid := _find_document(journal, name)) and journal.row(ids.DOCUMENTS, uuid=uuid):
        return uuid
    raise NotFoundError(
        msg("No document in the journal has the UUID, key or title {name}.", name=f"{name!r:.80}")
    )


def resolve_filter(journal: Journal, where: Filter) -> Filter:
    """With a UUID for its document, as the journal's queries need it."""
    if where.document is None:
        return where
    return replace(where, document=document_named(journal, where.document))


def note_named(
    journal: Journal, name: str, *, keys_only: bool = False, titles_too: bool = False
) -> str | None:
    """The UUID of the note that has this key, or else the UUID that `name` is."""
    if job := job_with_key(journal, name.encode(errors="replace").decode()):
        if job.is_pdf:
            raise InputError(f"the key {name!r:.80} names a PDF request, not a note")
        return str(job.uuid)
    if keys_only:
        return None
    return name.upper() if is_uuid(name) else _find_document(journal, name) if titles_too else None


def _kind_and_jobs(journal: Journal, reference: int | str) -> tuple[str, list[int]]:
    is_number = _is_number(str(reference))
    named = resolve_id(journal, reference, _SURE_PREFIX if is_number else _SHORTEST_PREFIX)
    if named.kind == "job":
        return named.kind, [named.id]
    if found := {job for _, job in ids.jobs_named(journal, named, originals=False)}:
        return named.kind, sorted(found)
    raise NotFoundError(msg("{name} has no jobs.", name=str(named)))


def find_jobs(journal: Journal, reference: int | str) -> list[int]:
    """All the jobs of whatever is named, oldest first."""
    _, found = _kind_and_jobs(journal, reference)
    return found


def find_job(journal: Journal, reference: int | str) -> int:
    """A document stands for its first job, and an operation or a request for its latest."""
    kind, found = _kind_and_jobs(journal, reference)
    if kind == "batch" and len(found) > 1:
        raise AmbiguousError.among(str(reference), [f"job:{job}" for job in found])
    return found[0] if kind == "document" else found[-1]
