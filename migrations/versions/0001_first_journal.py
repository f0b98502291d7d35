"""The first journal format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TALLIES = "pending uncertain blocked done cancelled send look retry pdf later"
# Alembic's batch mode drops triggers: a migration that rebuilds a table must make them again.
_TRIGGERS = (
    """jobs_added AFTER INSERT ON jobs BEGIN
        UPDATE tallies SET total = total + 1 WHERE name = new.state;
    END""",
    """jobs_moved AFTER UPDATE OF state ON jobs WHEN old.state != new.state BEGIN
        UPDATE tallies SET total = total - 1 WHERE name = old.state;
        UPDATE tallies SET total = total + 1 WHERE name = new.state;
    END""",
    """documents_moved AFTER UPDATE OF stage, remaining ON documents BEGIN
        UPDATE tallies SET total = total - old.remaining WHERE name = old.stage;
        UPDATE tallies SET total = total + new.remaining WHERE name = new.stage;
    END""",
)


def upgrade() -> None:
    _create_tables()
    tallies = sa.table("tallies", sa.column("name"), sa.column("total"))
    op.bulk_insert(tallies, [{"name": name, "total": 0} for name in _TALLIES.split()])
    for trigger in _TRIGGERS:
        op.execute(f"CREATE TRIGGER {trigger}")


def _create_tables() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("command", sa.Text(), nullable=False),
        sa.Column("document", sa.Text(), nullable=True),
        sa.Column("started_at", sa.Float(), nullable=False),
        sa.Column("input_digest", sa.LargeBinary(), nullable=False),
        sa.Column("finished_at", sa.Float(), nullable=True),
        sa.Column("seconds", sa.Float(), nullable=True),
        sa.Column("exit_code", sa.Integer(), nullable=True),
        sa.Column("ending", sa.Text(), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("completed", sa.Integer(), nullable=True),
        sa.Column("stderr", sa.LargeBinary(), nullable=True),
        sa.Column("stdout", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "batches_by_document", "batches", ["document"], sqlite_where=sa.text("document IS NOT NULL")
    )
    op.create_index(
        "batches_closed",
        "batches",
        ["finished_at", "command", "verdict", "completed", "uuid"],
        sqlite_where=sa.text("finished_at IS NOT NULL"),
    )
    op.create_table(
        "documents",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("is_pdf", sa.Integer(), nullable=False),
        sa.Column("create_id", sa.Integer(), nullable=True),
        sa.Column("version", sa.Text(), nullable=True),
        sa.Column("wary", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("remaining", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=True),
        sa.Column("head", sa.Integer(), nullable=True),
        sa.Column("stage", sa.Text(), nullable=True),
        sa.Column("begun", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("not_before", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "documents_by_length",
        "documents",
        ["stage", "remaining"],
        sqlite_where=sa.text("stage IS NOT NULL"),
    )
    op.create_index(
        "documents_by_time",
        "documents",
        ["stage", "not_before"],
        sqlite_where=sa.text("not_before IS NOT NULL"),
    )
    op.create_index("documents_by_uuid", "documents", ["uuid", "is_pdf"], unique=True)
    op.create_index(
        "documents_in_order",
        "documents",
        ["stage", sa.text("priority DESC"), sa.text("begun DESC"), "head"],
        sqlite_where=sa.text("stage IS NOT NULL"),
    )
    op.create_table(
        "duties",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.Float(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=True),
        sa.Column("data", sa.Text(), nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "events_by_job", "events", ["job_id"], sqlite_where=sa.text("job_id IS NOT NULL")
    )
    op.create_table(
        "settings",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "sync_items",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("birth", sa.LargeBinary(), nullable=False),
        sa.Column("handle", sa.Text(), nullable=True),
        sa.Column("stamp", sa.Text(), nullable=True),
        sa.Column("deleted_at", sa.Float(), nullable=True),
        sa.Column("likeness", sa.LargeBinary(), nullable=False),
        sa.Column("progress", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("sync_items_by_birth", "sync_items", ["birth"], unique=True)
    op.create_index("sync_items_by_key", "sync_items", ["key"], unique=True)
    op.create_table(
        "sync_memos",
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "tallies",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "texts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("digest", sa.LargeBinary(), nullable=True),
        sa.Column("document_id", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("place_id", sa.Integer(), nullable=True),
        sa.Column("item_id", sa.Integer(), nullable=True),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("prompt_version", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("not_before", sa.Float(), nullable=True),
        sa.Column("created_at", sa.Float(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.CheckConstraint(
            "state = 'pending' OR state = 'uncertain' OR state = 'blocked' "
            "OR state = 'done' OR state = 'cancelled'"
        ),
        sa.ForeignKeyConstraint(
            ["document_id"],
            ["documents.id"],
        ),
        sa.ForeignKeyConstraint(
            ["place_id"],
            ["texts.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("jobs_by_document", "jobs", ["document_id"])
    op.create_index(
        "jobs_by_item", "jobs", ["item_id"], sqlite_where=sa.text("item_id IS NOT NULL")
    )
    op.create_index(
        "jobs_by_key", "jobs", ["key"], unique=True, sqlite_where=sa.text("key IS NOT NULL")
    )
    op.create_index(
        "jobs_by_source", "jobs", ["source"], sqlite_where=sa.text("source IS NOT NULL")
    )
    op.create_index(
        "jobs_by_provider", "jobs", ["provider"], sqlite_where=sa.text("provider != 'rooqi-queue'")
    )
    op.create_index("jobs_by_model", "jobs", ["model"], sqlite_where=sa.text("model != 'none'"))
    op.create_index(
        "jobs_by_prompt", "jobs", ["prompt_version"], sqlite_where=sa.text("prompt_version != '1'")
    )
    op.create_index("jobs_by_state", "jobs", ["state"])
    op.create_table(
        "operations",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("document_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("text_id", sa.Integer(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("pinned", sa.Text(), nullable=True),
        sa.Column("given", sa.Integer(), nullable=False),
        sa.Column("replay_of", sa.Integer(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Integer(), nullable=False),
        sa.Column("merged_as", sa.Text(), nullable=True),
        sa.Column("lead_in", sa.Text(), server_default="", nullable=False),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.Column("done_at", sa.Float(), nullable=True),
        sa.ForeignKeyConstraint(
            ["document_id"],
            ["documents.id"],
        ),
        sa.ForeignKeyConstraint(
            ["job_id"],
            ["jobs.id"],
        ),
        sa.ForeignKeyConstraint(
            ["text_id"],
            ["texts.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("operations_by_job", "operations", ["job_id"])
    op.create_index(
        "operations_by_merge",
        "operations",
        ["merged_as"],
        sqlite_where=sa.text("merged_as IS NOT NULL"),
    )
    op.create_index("operations_by_uuid", "operations", ["uuid"])
    op.create_index(
        "operations_waiting",
        "operations",
        ["document_id", "position"],
        sqlite_where=sa.text("(state = 'pending' OR state = 'uncertain' OR state = 'blocked')"),
    )
    op.create_table(
        "sync_steps",
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.Column("item_id", sa.Integer(), nullable=False),
        sa.Column("last_position", sa.Integer(), nullable=False),
        sa.Column("undo", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["item_id"],
            ["sync_items.id"],
        ),
        sa.ForeignKeyConstraint(
            ["job_id"],
            ["jobs.id"],
        ),
        sa.PrimaryKeyConstraint("job_id"),
    )
    op.create_index("sync_steps_by_item", "sync_steps", ["item_id"])
    op.create_table(
        "attempts",
        sa.Column("batch_id", sa.Integer(), nullable=False),
        sa.Column("seat", sa.Integer(), nullable=False),
        sa.Column("operation_id", sa.Integer(), nullable=False),
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("is_query", sa.Integer(), nullable=False),
        sa.Column("version", sa.Text(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("line", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["batch_id"],
            ["batches.id"],
        ),
        sa.ForeignKeyConstraint(
            ["operation_id"],
            ["operations.id"],
        ),
        sa.PrimaryKeyConstraint("batch_id", "seat", "operation_id"),
        sqlite_with_rowid=False,
    )
    op.create_index("attempts_by_operation", "attempts", ["operation_id"])
