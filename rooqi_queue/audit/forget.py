"""Erasing texts, titles and file names. Their digests stay, for the chain and for deduplication."""

from contextlib import closing
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rooqi_queue.audit import backups
from rooqi_queue.core.dialect.redaction import ERASED, redact
from rooqi_queue.core.errors import InputError, JournalError, StateError
from rooqi_queue.core.ids import forgotten_key, is_uuid
from rooqi_queue.core.messages import msg
from rooqi_queue.core.protocol import LIST_PDFS, to_json
from rooqi_queue.journal import copying
from rooqi_queue.journal.queries import activity
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import erasing, holds
from rooqi_queue.journal.writes.batches import find_open_batch
from rooqi_queue.queueing import steering
from rooqi_queue.queueing.records import load_jobs
from rooqi_queue.queueing.resolve_id import find_jobs, resolve_id
from rooqi_queue.results.audit import Forgotten
from rooqi_queue.sources.sync.memory import before_forgetting


class Scope(Struct):
    jobs: list[int]
    documents: set[str]  # whose read-backs go
    titled: set[str]  # whose entries in lists go too
    unfinished: set[str]  # documents left out, because settling needs a note's earlier texts
    before: float = 0.0  # lists and read-backs from before this time go whole


def forget(
    journal: Journal, ids: tuple[int | str, ...], before: datetime | None, *, dry_run: bool
) -> Forgotten:
    if bool(ids) == (before is not None):
        raise InputError("Name the notes to forget, or else give --older-than (`before`).")
    with journal.reading() if dry_run else journal.writing():
        uuids = {uuid for name in ids for uuid in _documents_named(journal, name)}
        scope = _scope(journal, uuids, before)
        forgotten = _erase(journal, scope, dry_run=dry_run)
    for path in backups.journals_set_aside(journal.path):
        if copying.is_damaged(path):  # so nothing can be erased from it for certain
            forgotten.deleted.append(str(path))
            if not dry_run:
                backups.delete_journal(path)
        elif not dry_run:
            try:
                _erase_set_aside(path, uuids, before)
            except (JournalError, StateError):
                forgotten.set_aside.append(str(path))
    if not dry_run:
        try:
            _purge(journal)
        finally:
            backups.replace_automatic(journal)
    return forgotten


def _documents_named(journal: Journal, name: int | str) -> set[str]:
    uuid = str(name).upper()
    if is_uuid(uuid) and any(row.document == uuid for row in journal.rows(erasing.LOOK_UPS)):
        return {uuid}  # it may only have been read
    named = resolve_id(journal, name)
    if named.kind == "batch":
        raise InputError(f"{name!r:.80} names a batch. Name a document, or one of its jobs.")
    if named.kind == "document":
        return {named.id}
    return {job.document for job in load_jobs(journal, find_jobs(journal, str(named))).values()}


def _scope(journal: Journal, uuids: set[str], before: datetime | None) -> Scope:
    if before:
        rows = list(journal.rows(erasing.JOBS_ENDED_BEFORE, at=before.timestamp()))
        ended = [row for row in rows if not row.remaining]
        return Scope(
            [row.id for row in ended],
            {row.uuid for row in ended},
            {row.uuid for row in ended if row.creates},
            {row.uuid for row in rows if row.remaining},
            before.timestamp(),
        )
    rows = list(journal.rows(erasing.JOBS_OF_DOCUMENTS, uuids=to_json(uuids)))
    if busy := next((row.uuid for row in rows if row.remaining), None):
        raise StateError(
            f"Work on {busy} is unfinished, so nothing was forgotten. Finish it with "
            "`rooqi-queue drain`, or give it up with `rooqi-queue cancel`."
        )
    return Scope(sorted(row.id for row in rows), uuids, uuids, set())


def _erase(journal: Journal, scope: Scope, *, dry_run: bool) -> Forgotten:
    batch = find_open_batch(journal)
    if batch and (batch.command == "list" or batch.document in scope.documents):
        raise StateError(
            f"Batch {batch.id} is still open, and its reply may hold what is to be forgotten. "
            "Nothing was changed. Answer RooQi's window; if no worker is running, "
            "`rooqi-queue drain --max-approvals 0` closes the batch."
        )
    jobs = to_json(scope.jobs)
    texts = journal.column(erasing.TEXTS, jobs=jobs)
    result = Forgotten(len(scope.documents), len(scope.jobs), len(texts), len(scope.unfinished))
    labels = {}
    for row in journal.rows(erasing.LABELS, jobs=jobs):
        key, source = row.key, row.source
        if row.uuid in scope.titled and _repeats(key, row.title):
            result.titles_in_keys.append(key)
            key = forgotten_key(key)
        if source and row.place and source.endswith(row.place):  # one file, ingested by itself
            source = None
        if (key, source) != (row.key, row.source):
            labels[row.id] = key, source
    if dry_run:
        return result
    before_forgetting(journal, scope.jobs)
    erasing.set_labels(journal, labels)
    erasing.erase_texts(journal, texts)
    erasing.remember_forgotten(journal, scope.documents, scope.titled)
    _erase_questions(journal, scope)
    operations = set(journal.column(erasing.OPERATIONS, jobs=jobs))
    journal.run(erasing.DROP_CODES, ids=to_json(operations))  # the bridge may quote the text
    result.batches = _redact_batches(journal, scope, operations)
    for path in journal.beside("spool").glob("*"):  # left by a worker that died
        if not (batch and path.stem == batch.uuid):
            path.unlink(missing_ok=True)
    return result


def _repeats(key: str | None, title: str | None) -> bool:
    """Also as a slug. A very short title is in most keys by chance."""
    if not key or not title or key.startswith("forgotten:"):
        return False
    letters, wanted = ("".join(filter(str.isalnum, text.casefold())) for text in (key, title))
    return key == title or (len(wanted.encode()) > 3 and wanted in letters)


def _erase_questions(journal: Journal, scope: Scope) -> None:
    holds.drop_questions(journal, scope.jobs)
    for job in journal.column(erasing.QUESTIONED_ABOUT, uuids=to_json(scope.documents)):
        if question := holds.question_of(journal, job):
            seen = msg("This may be a note that was forgotten since.")
            holds.ask(journal, job, replace(question, seen=seen))


def _redact_batches(journal: Journal, scope: Scope, gone: set[int]) -> int:
    concerned, lists = set(journal.column(erasing.SENT_IN, ids=to_json(gone))), set()
    for row in list(journal.rows(erasing.LOOK_UPS)):
        if row.document in scope.documents or (
            row.command in ("list", "read") and row.started_at < scope.before
        ):
            concerned.add(row.id)
        elif scope.titled and (row.command == "list" or _lists_pdfs(journal, row.id)):
            lists.add(row.id)
    count = 0
    for number in sorted(concerned | lists):
        batch = journal.row(activity.BATCH, batch=number)
        if (stdout := batch.stdout) is None:
            continue
        if number in concerned:
            sent = list(journal.rows(erasing.ATTEMPTS, batch=number))
            theirs = {attempt.line for attempt in sent if attempt.operation_id in gone}
            stdout = redact(stdout, {attempt.line for attempt in sent} - theirs)
        if number in lists:
            stdout = redact(stdout, only=scope.titled)
        if (stdout, stderr := batch.stderr and ERASED) != (batch.stdout, batch.stderr):
            erasing.set_output(journal, number, stdout, stderr)
            count += 1
    return count


def _lists_pdfs(journal: Journal, batch: int) -> bool:
    return any(row.method == LIST_PDFS for row in journal.rows(erasing.ATTEMPTS, batch=batch))


def _purge(journal: Journal) -> None:
    if not erasing.purge(journal):
        raise JournalError(
            "The text is erased from the tables, but a long read, such as an export or a backup, "
            "keeps old pages in the journal's files. Run `forget` again once that has ended."
        )


def _erase_set_aside(path: Path, uuids: set[str], before: datetime | None) -> None:
    """It is never sent from, so its unfinished work on these notes is given up."""
    with closing(Journal(path)) as journal:
        with journal.writing():
            rows = journal.rows(erasing.JOBS_OF_DOCUMENTS, uuids=to_json(uuids))
            steering.cancel(journal, [row.id for row in rows if row.remaining], "forgotten")
            _erase(journal, _scope(journal, uuids, before), dry_run=False)
        _purge(journal)
    Path(f"{path}.lock").unlink()
