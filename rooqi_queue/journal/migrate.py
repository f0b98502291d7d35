"""Creating and upgrading a journal with Alembic. The caller holds the write lock."""

import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from rooqi_queue.core import journal_errors
from rooqi_queue.files import flush_folder
from rooqi_queue.journal.database import connect
from rooqi_queue.journal.schema import APPLICATION_ID

_PACKAGE = Path(__file__).parents[1]


def alembic_config() -> Config:
    # A wheel carries the migrations inside the package; a checkout has them beside it.
    inside = _PACKAGE / "migrations"
    folder = inside if inside.is_dir() else _PACKAGE.parent / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def refuse_unknown(path: Path, revision: str | None) -> None:
    scripts = ScriptDirectory.from_config(alembic_config())
    if revision is not None and revision not in {s.revision for s in scripts.walk_revisions()}:
        raise journal_errors.too_new(path, revision)


def _run_migrations(path: Path) -> None:
    # Foreign keys stay off, as on any new connection: batch mode would cascade deletes.
    engine = create_engine("sqlite://", creator=lambda: connect(path), poolclass=NullPool)
    # The driver opens no transaction for DDL, so a failed migration would be left half done.
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    config = alembic_config()
    try:
        with engine.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except DBAPIError as error:
        raise journal_errors.explain(path, error.orig or error) from error


def private_file(path: Path) -> Path:
    """A new, empty database file that only its owner can read."""
    remove_companions(path)
    path.unlink(missing_ok=True)
    path.touch(mode=0o600)
    return path


def remove_companions(path: Path) -> None:
    """A log left by another database of this name would be replayed into this one."""
    for suffix in ("-wal", "-shm", "-journal"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def move_into_place(draft: Path, path: Path) -> None:
    remove_companions(path)
    draft.replace(path)
    flush_folder(path.parent)


def create(path: Path) -> None:
    """Built under another name, so that a crash leaves a whole journal or none."""
    draft = private_file(path.with_name(f"{path.name}.new"))
    _run_migrations(draft)
    with closing(connect(draft)) as connection:
        connection.execute(f"PRAGMA application_id={APPLICATION_ID}")
        connection.execute("PRAGMA journal_mode=WAL")
    move_into_place(draft, path)


def upgrade(path: Path, revision: str) -> None:
    """A copy stands by until the upgrade has committed. Kept longer, it would defeat `forget`."""
    copy = private_file(path.with_name(f"{path.name}.{revision}.bak"))
    with closing(connect(path)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    _run_migrations(path)
    copy.unlink()
