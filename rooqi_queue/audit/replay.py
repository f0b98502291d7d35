"""Choosing recorded writes, and queueing them again as jobs of their own.

The first jobs are left as they are, so nothing that befalls a replay can undo their record.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from rooqi_queue.core.errors import InputError
from rooqi_queue.core.jobs import Provenance
from rooqi_queue.core.model import ReadbackReason, grouped
from rooqi_queue.core.protocol import APPEND, CREATE, WRITES
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.journal.queries import recorded
from rooqi_queue.journal.queries.ids import jobs_named
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.batches import load_profile
from rooqi_queue.journal.writes.ledger import Ledger
from rooqi_queue.journal.writes.probe import PROBE_SOURCE
from rooqi_queue.journal.writes.versions import set_readback_reasons
from rooqi_queue.queueing.resolve_id import resolve_filter, resolve_id
from rooqi_queue.results.audit import Replayed
from rooqi_queue.results.filters import Filter
from rooqi_queue.results.jobs import REPLAY

Choice = dict[int, list[int]]  # the chosen jobs of each document


def choose(
    journal: Journal, names: Iterable[int | str], where: Filter | None, everything: bool
) -> Choice:
    """The jobs that pass the filter, out of those named if any are."""
    names, where = list(names), resolve_filter(journal, where or Filter())
    if everything == bool(names or not where.is_empty):
        raise InputError("Choose by IDs and filters, or else give --all (`everything=True`).")
    named = {
        pair
        for name in names
        for pair in jobs_named(journal, resolve_id(journal, name), originals=True)
    }
    # People are told to delete the probe's note.
    left_out = None if names or where.document or where.source else PROBE_SOURCE
    is_all_named = names and where.is_empty
    choice: Choice = defaultdict(list)
    fitting = sorted(named) if is_all_named else recorded.first_jobs(journal, where, left_out)
    for document, job in fitting:
        if not names or (document, job) in named:
            choice[document].append(job)
    return choice


class DoneWrite(NamedTuple):
    """One place in a document's order that was written."""

    first: Any  # a row of `recorded.OF_DOCUMENT`
    done: list[Any]  # it, and each replay of it that is done
    is_waiting: bool


def requests_done(
    journal: Journal, document: int, chosen: list[int] | None = None
) -> Iterator[list[DoneWrite]]:
    """Appends that were merged come together, if any of them is chosen."""
    rows = list(journal.rows(recorded.OF_DOCUMENT, document=document))
    writes = []
    for _, group in groupby(rows, lambda row: row.position):
        own = list(group)
        done = [row for row in own if row.state == State.DONE and row.method in WRITES]
        if done:
            writes.append(DoneWrite(done[0], done, any(row.state in WAITING for row in own)))
    wanted = set(chosen or ())
    for request in grouped(writes, lambda write: write.done[-1].merged_as):
        if chosen is None or any(write.first.job_id in wanted for write in request):
            yield request


def landed_version(sent: Any) -> str | None:
    """The version that an append was written onto, if that is sure. No other is safe to repeat.

    RooQi also answers `ready` to a repeat that bears the version which the write itself left.
    Once RooQi has forgotten the ID, that version would write it again.
    """
    is_unsure = sent.versions_tried > 1 or (sent.caller_supplied and sent.pinned is None)
    return None if is_unsure else sent.version


def queue_replay(journal: Journal, choice: Choice) -> Replayed:
    replayed, ledger, touched = Replayed(), Ledger(journal), []
    may_versions_recur = not load_profile(journal).counts_up
    for document, chosen in choice.items():
        repeats: list[Any] = []
        for request in requests_done(journal, document, chosen):
            if any(write.first.is_forgotten for write in request):
                replayed.forgotten += 1
            elif request[0].is_waiting:
                replayed.already_waiting += 1
            else:
                replayed.requests += 1
                repeats += map(_repeat, request)
        if repeats:
            if may_versions_recur:
                _read_first(repeats)
            replayed.jobs += add_jobs(ledger, repeats)
            touched.append(document)
    ledger.close()
    set_readback_reasons(
        journal,
        touched,
        on=ReadbackReason.REPLAY | ReadbackReason.UNSEEN,
        off=ReadbackReason.UNLISTED | ReadbackReason.RECREATED,
    )
    replayed.documents = len(touched)
    return replayed


def _repeat(write: DoneWrite) -> Any:
    """An append with no version waits for a read-back of its note."""
    sent = next((row for row in reversed(write.done) if row.version), None)
    latest = write.done[-1]  # `resolve --absent` may have given it another ID
    pinned = sent and landed_version(sent)
    return replace(latest, job_id=write.first.job_id, replay_of=write.first.id, pinned=pinned)


def _read_first(repeats: list[Any]) -> None:
    """If a version is a hash of the text, deleting an ending brings back the one it landed on.

    Only a note's first append can slip through so, since its refusal has the note read. One that
    came with the create could only fill an empty note, which is rebuilt as a missing one is.
    """
    first = next((row for row in repeats if row.method == APPEND), None)
    if first and (repeats[0].method, repeats[0].job_id) != (CREATE, first.job_id):
        first.pinned = None


def add_jobs(ledger: Ledger, repeats: list[Any]) -> int:
    """A job for each job that these rows of `recorded.OF_DOCUMENT` repeat. Returns how many."""
    by_job = [list(rows) for _, rows in groupby(repeats, attrgetter("job_id"))]
    for rows in by_job:
        provenance = Provenance(rows[0].provider, rows[0].model, rows[0].prompt_version)
        job = ledger.job(REPLAY, rows[0].document_id, provenance)
        for row in rows:
            ledger.operation(
                job,
                row.document_id,
                row.uuid,
                row.method,
                (row.text_id, row.size),
                pinned=row.pinned,
                caller_supplied=row.caller_supplied,
                position=row.position,
                replay_of=row.replay_of,
                merged_as=row.merged_as,
                prefix=row.prefix,
            )
    return len(by_job)
