"""The journal's tables. `migrations/` must give exactly these.

Everything a person wrote is in `texts`, or in a batch's output, so that it can be erased.
Columns marked "derived" follow from the operations, and exist to keep queries short.
"""

from typing import Any, Final

from sqlalchemy import (
    CheckConstraint,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TextClause,
    text,
)

REVISION: Final = "0002"
APPLICATION_ID: Final = 0x526F6F51  # "RooQ", in the file's header

_JOB_STATES: Final = "pending uncertain blocked held done cancelled"

metadata = MetaData()


def _one_of(column: str, values: str) -> str:
    # For an IN with over two values, SQLite builds a temporary table at every execution.
    return " OR ".join(f"{column} = '{value}'" for value in values.split())


def waits(column: str = "operations.state") -> TextClause:
    """A query must repeat these very words for SQLite to use the partial index."""
    return text(f"({_one_of(column, 'pending uncertain blocked held')})")


def is_long() -> TextClause:
    """Of a document: more waits than a short note's create and append. As with `waits`."""
    return text("remaining > 2")


def opened_no_window() -> TextClause:
    """Of a batch: its bridge never started, or took its input for invalid. As with `waits`."""
    return text("(ending = 'unstarted' OR exit_code = 64)")


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _flag(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default=text("0"))


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


# Values are JSON. Each change is also an event.
settings = Table(
    "settings", metadata, Column("name", Text, primary_key=True), _required("value", Text)
)

# What `work` remembers of its sources and its last drain, as JSON. No names, and no events.
worker_state = Table(
    "worker_state", metadata, Column("name", Text, primary_key=True), _required("value", Text)
)

# Jobs in each state, and waiting operations in each stage. The ledger counts new rows, and
# triggers count changes.
tallies = Table(
    "tallies",
    metadata,
    Column("name", Text, primary_key=True),
    _required("total", Integer),
    sqlite_with_rowid=False,
)

events = Table(
    "events",
    metadata,
    _id(),
    _required("at", Float),
    _required("kind", Text),
    Column("job_id", Integer),  # where the event concerns one job
    _required("data", Text),
    _required("hash", LargeBinary),
    Index("events_by_job", "job_id", sqlite_where=text("job_id IS NOT NULL")),
    Index("events_by_time", "at"),
    sqlite_autoincrement=True,  # SQLite then remembers the last number, for `verify`
)

texts = Table(
    "texts",
    metadata,
    _id(),
    _required("digest", LargeBinary),
    Column("body", Text),  # NULL once forgotten
)

# Documents whose later `read` is stored blank and, if the title went too, their entry in a list.
forgotten_documents = Table(
    "forgotten_documents",
    metadata,
    Column("uuid", Text, primary_key=True),
    _required("with_title", Integer),
)

documents = Table(
    "documents",
    metadata,
    _id(),
    _required("uuid", Text),
    _required("is_pdf", Integer),
    Column("create_id", Integer),  # the operation that creates it, if that is one of ours
    Column("version", Text),  # JSON, as last seen
    _flag("readback_reasons"),
    # Derived: the chain of its waiting operations.
    _flag("remaining"),
    Column("priority", Integer),
    Column("head", Integer),
    Column("stage", Text),
    _flag("begun"),
    Column("not_before", Float),
    Index("documents_by_uuid", "uuid", "is_pdf", unique=True),
    Index("documents_by_length", "stage", "remaining", sqlite_where=is_long()),
    Index("documents_by_time", "stage", "not_before", sqlite_where=text("not_before IS NOT NULL")),
)
Index(
    "documents_in_order",
    documents.c.stage,
    documents.c.priority.desc(),
    documents.c.begun.desc(),
    documents.c.head,
    sqlite_where=text("stage IS NOT NULL"),
)

jobs = Table(
    "jobs",
    metadata,
    _id(),
    _required("kind", Text),
    Column("key", Text),
    Column("digest", LargeBinary),  # of a keyed job's content
    _required("document_id", ForeignKey("documents.id")),
    Column("source", Text),
    Column("place_id", ForeignKey("texts.id")),
    Column("item_id", Integer),
    _required("provider", Text),
    _required("model", Text),
    _required("prompt_version", Text),
    _required("priority", Integer),
    Column("not_before", Float),
    _required("created_at", Float),
    _required("state", Text),  # derived
    # Its own id, once it was cancelled unwritten and a later job has taken its key.
    Column("key_freed", Integer, nullable=False, server_default="0"),
    CheckConstraint(_one_of("state", _JOB_STATES), name="job_state"),
    Index("jobs_by_key", "key", "key_freed", unique=True, sqlite_where=text("key IS NOT NULL")),
    Index("jobs_by_document", "document_id"),
    Index("jobs_by_state", "state"),
    Index("jobs_by_source", "source", sqlite_where=text("source IS NOT NULL")),
    # A job with the default provenance has no entry in these, and so pays nothing for them.
    Index("jobs_by_provider", "provider", sqlite_where=text("provider != 'rooqi-queue'")),
    Index("jobs_by_model", "model", sqlite_where=text("model != 'none'")),
    Index("jobs_by_prompt", "prompt_version", sqlite_where=text("prompt_version != '1'")),
    Index("jobs_by_item", "item_id", sqlite_where=text("item_id IS NOT NULL")),
)

operations = Table(
    "operations",
    metadata,
    _id(),
    _required("job_id", ForeignKey("jobs.id")),
    _required("document_id", ForeignKey("documents.id")),
    _required("position", Integer),  # its own id, or that of the operation that it stands for
    _required("uuid", Text),
    _required("method", Text),
    _required("text_id", ForeignKey("texts.id")),
    _required("size", Integer),
    Column("pinned", Text),
    _required("caller_supplied", Integer),
    Column("replay_of", Integer),
    _required("state", Text),
    _required("sealed", Integer),
    Column("merged_as", Text),
    Column("prefix", Text, nullable=False, server_default=""),
    Column("retry_state", Text),
    Column("done_at", Float),
    CheckConstraint(_one_of("state", f"{_JOB_STATES} replaced"), name="operation_state"),
    Index("operations_by_uuid", "uuid"),
    Index("operations_by_merge", "merged_as", sqlite_where=text("merged_as IS NOT NULL")),
    Index("operations_by_job", "job_id"),
    Index("operations_waiting", "document_id", "position", sqlite_where=waits("state")),
)

# A key that came with a list of jobs, and that list's own keys. Both are hashed.
bulk_keys = Table(
    "bulk_keys",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    _required("digest", LargeBinary),
)

# Why a job is held. It quotes the job, so `forget` deletes it.
questions = Table(
    "questions",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    _required("kind", Text),
    _required("question", Text),  # JSON
)

# Each may have opened one approval window. How that went is in its batches.
connections = Table(
    "connections",
    metadata,
    _id(),
    _required("transport", Text),
    _required("opened_at", Float),
    _required("first_batch", Integer),
)

batches = Table(
    "batches",
    metadata,
    _id(),
    _required("uuid", Text),
    _required("command", Text),
    Column("document", Text),  # the argument of `read`
    _required("started_at", Float),
    _required("input_digest", LargeBinary),  # the input itself is rebuilt from the attempts
    Column("finished_at", Float),
    Column("seconds", Float),
    Column("exit_code", Integer),
    Column("ending", Text),
    Column("verdict", Text),
    Column("completed", Integer),
    Column("stderr", LargeBinary),
    Column("stdout", LargeBinary),
    Column("connection_id", Integer),
    Index("batches_by_connection", "connection_id"),
    Index("batches_without_window", "id", sqlite_where=opened_no_window()),
    Index("batches_by_document", "document", sqlite_where=text("document IS NOT NULL")),
    # Covering, so that totals and look-ups by UUID need not read every batch's output.
    Index(
        "batches_closed",
        *("finished_at", "command", "verdict", "completed", "uuid", "connection_id"),
        sqlite_where=text("finished_at IS NOT NULL"),
    ),
)

# Merged appends share a request, and each has a row.
attempts = Table(
    "attempts",
    metadata,
    Column("batch_id", ForeignKey("batches.id"), primary_key=True),
    Column("request_index", Integer, primary_key=True),
    Column("operation_id", ForeignKey("operations.id"), primary_key=True),
    _required("request_id", Text),
    _required("is_query", Integer),
    Column("version", Text),
    Column("outcome", Text),
    Column("line", Integer),  # of its envelope in the batch's stdout, from 0
    Index("attempts_by_operation", "operation_id"),
    sqlite_with_rowid=False,
)

# What sync remembers of each file, row or entry. Items, steps and memos hold no name and no
# text, only digests, so sync still recognises an item after its text has been forgotten.
sync_items = Table(
    "sync_items",
    metadata,
    _id(),
    _required("key", LargeBinary),  # a digest for each part of its path
    _required("id_seed", LargeBinary),  # seeds its IDs, and outlives a rename
    Column("stamp", Text),  # a file's inode, size and times
    Column("deleted_at", Float),
    _required("title", LargeBinary),  # a digest, as last seen
    _required("digest", LargeBinary),  # of its text as last seen; empty once it lives on elsewhere
    Column("traits", LargeBinary),  # digests of its ID, GUID, link and date
    Column("original_id", Integer),  # of the item whose note it shares, if it is a copy
    _flag("is_behind"),  # its note does not have what was last seen, or that is not known
    Column("synced", LargeBinary),  # the version that its note has once its jobs are done
    Index("sync_items_by_key", "key", unique=True),
    Index("sync_items_by_id_seed", "id_seed", unique=True),
    Index("sync_items_by_digest", "digest"),
)

# An item's job that waits or that a person cancelled. One that sync has replaced has no row.
sync_steps = Table(
    "sync_steps",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    _required("item_id", ForeignKey("sync_items.id")),
    Column(
        "before", LargeBinary
    ),  # the item's `synced` without it; NULL if it must not be replaced
    _required("is_whole", Integer),  # it writes the whole item, so a cancel keeps the item out
    _required("is_held_by_choice", Integer),
    Column("rival_id", Integer),  # the item that its question names
    Index("sync_steps_by_item", "item_id"),
)

# The last scan of each source. It names files, so `forget` deletes it.
sync_sources = Table(
    "sync_sources",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    _required("prefix", LargeBinary),  # of its items' keys
    _required("last_scan", Text),  # JSON
)

# About a source as a whole: a feed's validators, or the problems already reported.
sync_memos = Table(
    "sync_memos",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    _required("value", Text),
)
