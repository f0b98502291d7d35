"""Held jobs, connections, and what sync remembers of blocks."""

import hashlib
import json
import struct
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_WAITING = "pending uncertain blocked held"
_JOB_STATES = f"{_WAITING} done cancelled"


def upgrade() -> None:
    _rename_columns()
    _rewrite_retry_states()
    _extend_keys()
    _add_held_state()
    _remember_blocks()
    _keep_cancels()
    _index_history()
    _list_forgotten_documents()
    _add_connections()
    _count_new_jobs_together()
    _index_only_long_chains()


def _count_new_jobs_together() -> None:
    """The ledger adds to the tallies once for all its jobs."""
    op.execute("DROP TRIGGER jobs_added")


def _index_only_long_chains() -> None:
    op.drop_index("documents_by_length")
    is_long = sa.text("remaining > 2")
    op.create_index(
        "documents_by_length", "documents", ["stage", "remaining"], sqlite_where=is_long
    )


def _state_in(states: str) -> str:
    return " OR ".join(f"state = '{state}'" for state in states.split())


def _rename_columns() -> None:
    """The history attests to values, not to their columns' names."""
    op.rename_table("duties", "worker_state")
    op.alter_column("documents", "wary", new_column_name="readback_reasons")
    op.drop_index("sync_items_by_birth")
    op.alter_column("sync_items", "birth", new_column_name="id_seed")
    op.create_index("sync_items_by_id_seed", "sync_items", ["id_seed"], unique=True)
    op.alter_column("attempts", "seat", new_column_name="request_index")
    op.alter_column("operations", "given", new_column_name="caller_supplied")
    op.alter_column("operations", "lead_in", new_column_name="prefix")
    op.alter_column("operations", "trouble", new_column_name="retry_state")


def _add_held_state() -> None:
    of_jobs = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'jobs'"
    triggers = op.get_bind().exec_driver_sql(of_jobs).scalars().all()
    old = sa.Table("jobs", sa.MetaData(), autoload_with=op.get_bind())
    old.constraints -= {check for check in old.constraints if isinstance(check, sa.CheckConstraint)}
    with op.batch_alter_table("jobs", copy_from=old) as jobs:  # this drops its triggers
        jobs.create_check_constraint("job_state", _state_in(_JOB_STATES))
    for trigger in triggers:
        op.execute(trigger)
    with op.batch_alter_table("operations") as operations:
        operations.alter_column("prefix", server_default="")
        operations.drop_index("operations_waiting")
        operations.create_check_constraint("operation_state", _state_in(f"{_JOB_STATES} replaced"))
        operations.create_index(
            "operations_waiting",
            ["document_id", "position"],
            sqlite_where=sa.text(f"({_state_in(_WAITING)})"),
        )
    op.execute("INSERT INTO tallies VALUES ('held', 0)")
    op.create_table(
        "questions",
        sa.Column("job_id", sa.Integer(), sa.ForeignKey("jobs.id"), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
    )


def _extend_keys() -> None:
    op.add_column("jobs", sa.Column("key_freed", sa.Integer(), nullable=False, server_default="0"))
    op.drop_index("jobs_by_key")
    has_key = sa.text("key IS NOT NULL")
    op.create_index("jobs_by_key", "jobs", ["key", "key_freed"], unique=True, sqlite_where=has_key)
    op.create_table(
        "bulk_keys",
        sa.Column("key", sa.LargeBinary(), primary_key=True),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
    )


def _index_history() -> None:
    op.create_index("events_by_time", "events", ["at"])
    op.execute("DROP TABLE IF EXISTS search_index")  # its tokens differ; the next search builds it


def _list_forgotten_documents() -> None:
    op.create_table(
        "forgotten_documents",
        sa.Column("uuid", sa.Text(), primary_key=True),
        sa.Column("with_title", sa.Integer(), nullable=False),
    )
    op.execute(
        "INSERT INTO forgotten_documents SELECT documents.uuid, max(method != 'appendText') "
        "FROM operations JOIN texts ON texts.id = text_id "
        "JOIN documents ON documents.id = document_id WHERE body IS NULL GROUP BY documents.uuid"
    )


def _rewrite_retry_states() -> None:
    """A block's sentence becomes its cause, and the fields that the rules no longer use go."""
    renamed = {"strikes": "failed_batches", "crowd": "max_batch_size"}
    kept = "step ran unanswered version tried refusals doubts known_absent last_batch code"
    causes = {
        "was pinned": "pinned",
        "shows the same text": "shows text",
        "not visible": "not visible",
        "does not list its note": "not visible",
        "no text was found": "no text",
        "already shows": "partly there",
        "written after it": "deleted inside",
        "accepted the create": "hollow",
        "does not confirm": "unconfirmed",
        "refused the query": "query refused",
        "was restored": "stray",
        "refused it": "refused",
    }
    bind = op.get_bind()
    stored = "SELECT id, retry_state FROM operations WHERE retry_state IS NOT NULL"
    for row, cell in bind.exec_driver_sql(stored).all():
        old = json.loads(cell)
        new = {renamed.get(key, key): old[key] for key in (*kept.split(), *renamed) if key in old}
        if cause := next(
            (causes[words] for words in causes if words in old.get("reason", "")), None
        ):
            new["cause"] = cause
        update = "UPDATE operations SET retry_state = ? WHERE id = ?"
        bind.exec_driver_sql(update, (json.dumps(new), row))


def _add_connections() -> None:
    """Each old batch was a connection of its own. One new event attests to that."""
    op.create_table(
        "connections",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("transport", sa.Text, nullable=False),
        sa.Column("opened_at", sa.Float, nullable=False),
        sa.Column("first_batch", sa.Integer, nullable=False),
    )
    sql = op.get_bind().exec_driver_sql
    op.add_column("batches", sa.Column("connection_id", sa.Integer))
    sql("UPDATE batches SET connection_id = id")
    sql(
        "INSERT INTO connections SELECT id, CASE command WHEN 'mcp' THEN 'mcp' ELSE 'process' END,"
        " started_at, id FROM batches"
    )
    op.create_index("batches_by_connection", "batches", ["connection_id"])
    op.drop_index("batches_closed")
    covered = ["finished_at", "command", "verdict", "completed", "uuid", "connection_id"]
    is_closed = sa.text("finished_at IS NOT NULL")
    op.create_index("batches_closed", "batches", covered, sqlite_where=is_closed)
    windowless = sa.text("(ending = 'unstarted' OR exit_code = 64)")
    op.create_index("batches_without_window", "batches", ["id"], sqlite_where=windowless)
    groups = {"connections": "* FROM connections", "carried": "id, connection_id FROM batches"}
    attested = {}
    for group, columns in groups.items():
        if not (rows := [tuple(row) for row in sql(f"SELECT {columns} ORDER BY id")]):
            return
        digest = hashlib.sha256(msgspec.msgpack.encode(rows)).hexdigest()[:32]
        attested[group] = (rows[0][0], rows[-1][0], digest)
    # Numbered from SQLite's own count, so that a history which was cut short stays so.
    number = sql("SELECT seq + 1 FROM sqlite_sequence WHERE name = 'events'").scalar_one()
    at, previous = sql("SELECT at, hash FROM events ORDER BY id DESC").first() or (0.0, b"")
    data = msgspec.json.encode({"rows": attested}).decode()
    sql(
        "INSERT INTO events (id, at, kind, data, hash) VALUES (?, ?, 'opened', ?, ?)",
        (
            number,
            at,
            data,
            hashlib.sha256(previous + f"{number} {at!r} opened None {data}".encode()).digest(),
        ),
    )


def _remember_blocks() -> None:
    """Sync's digests of paragraphs are kept, until a scan sees each item and replaces them."""
    bind = op.get_bind()
    with op.batch_alter_table("sync_items") as items:
        items.add_column(sa.Column("title", sa.LargeBinary(), nullable=False, server_default=""))
        items.add_column(sa.Column("digest", sa.LargeBinary(), nullable=False, server_default=""))
        items.add_column(sa.Column("traits", sa.LargeBinary()))
        items.add_column(sa.Column("original_id", sa.Integer()))
        items.add_column(
            sa.Column("is_behind", sa.Integer(), nullable=False, server_default=sa.text("0"))
        )
        items.add_column(sa.Column("synced", sa.LargeBinary()))
    last_note = "SELECT uuid FROM jobs JOIN documents ON documents.id = document_id"
    last_note += " WHERE item_id = sync_items.id ORDER BY jobs.id DESC LIMIT 1"
    old = f"SELECT id, key, handle, stamp, likeness, progress, ({last_note}) FROM sync_items"
    for item, key, handle, stamp, likeness, progress, note in bind.exec_driver_sql(old).all():
        is_file, is_entry = key[:1] == b"n", (handle or "").startswith("entry:")
        names = ("raw guid", "raw link", "raw title", "raw date") if is_entry else ()
        digests = zip(names, (stamp or "").split("."), strict=False)
        traits = {name: bytes.fromhex(digest) for name, digest in digests if digest}
        if not (is_file or handle):
            traits["id"] = key[-8:]
        bind.exec_driver_sql(
            "UPDATE sync_items SET title = ?, digest = ?, stamp = ?, traits = ?, synced = ?,"
            " is_behind = 1 WHERE id = ?",
            (
                likeness[:8],
                likeness[16:32],
                stamp
                if is_entry and stamp
                else f"{stamp or ''}?",  # so that each file is read once
                msgspec.msgpack.encode(traits) if traits else None,
                _synced(msgspec.msgpack.decode(progress), note) or None,
                item,
            ),
        )
    with op.batch_alter_table("sync_items") as items:
        for name in ("handle", "likeness", "progress"):
            items.drop_column(name)
        items.alter_column("title", server_default=None)
        items.alter_column("digest", server_default=None)
        items.create_index("sync_items_by_digest", ["digest"])
    op.execute("DELETE FROM sync_memos WHERE substr(key, 1, 1) != x'6d'")  # "m"
    op.create_table(
        "sync_sources",
        sa.Column("key", sa.LargeBinary(), primary_key=True),
        sa.Column("prefix", sa.LargeBinary(), nullable=False),
        sa.Column("last_scan", sa.Text(), nullable=False),
    )


def _synced(progress: list[Any], last_note: str | None) -> bytes:
    """A `Progress` of format 0001 as a `Synced`, or nothing if the item had no note."""
    chain, document, snapshot = progress[:3]
    if snapshot is None or not (document or last_note):
        return b""
    size, digest, in_step, sketch_size = struct.unpack_from(">Q32s?B", snapshot)
    is_collected, paragraphs = document is None, snapshot[42 + sketch_size :]
    whole = [size, digest[:16]]
    fields = [chain, document or last_note, whole, in_step and not is_collected, is_collected]
    return msgspec.msgpack.encode([*fields, None, b"", None, paragraphs])


def _keep_cancels() -> None:
    """A step now marks a job that counts as synced even if it is cancelled."""
    bind = op.get_bind()
    last = "SELECT max(position) FROM operations WHERE job_id = sync_steps.job_id"
    note = (
        "SELECT uuid FROM jobs JOIN documents ON documents.id = document_id WHERE jobs.id = job_id"
    )
    # The rest of a step that was cut short has been queued again as another job.
    old = f"SELECT job_id, item_id, undo, ({note}) FROM sync_steps WHERE last_position >= ({last})"
    rows = bind.exec_driver_sql(old).all()
    op.drop_table("sync_steps")
    steps = op.create_table(
        "sync_steps",
        sa.Column("job_id", sa.Integer(), sa.ForeignKey("jobs.id"), primary_key=True),
        sa.Column("item_id", sa.Integer(), sa.ForeignKey("sync_items.id"), nullable=False),
        sa.Column("before", sa.LargeBinary()),
        sa.Column("is_whole", sa.Integer(), nullable=False),
        sa.Column("is_held_by_choice", sa.Integer(), nullable=False),
        sa.Column("rival_id", sa.Integer()),
    )
    op.create_index("sync_steps_by_item", "sync_steps", ["item_id"])
    for job, item, undo, document in rows:
        before, (_, creates, *_), _ = msgspec.msgpack.decode(undo)
        is_resumed = before[4] is not None
        values = (job, item, None if is_resumed else _synced(before, document))
        bind.execute(steps.insert().values((*values, int(creates or before[2] is None), 0, None)))
