"""What a person is told when the journal cannot be used."""

from pathlib import Path
from typing import Final

from rooqi_queue.core.errors import JournalError, JournalLost

_RESTORE: Final = "Restore it from a backup; a new journal would write every note again."


def explain(path: Path, error: BaseException) -> JournalError:
    """Of an error from SQLite or the system."""
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_NOTADB":
        return no_journal(path)
    if name.startswith("SQLITE_CORRUPT"):
        return JournalError(f"The journal {path} is damaged or cut short ({error}). {_RESTORE}")
    if name.startswith("SQLITE_READONLY"):
        return JournalError(
            f"The journal {path} is read-only. Give it and its folder write access."
        )
    cause = error.strerror if isinstance(error, OSError) and error.strerror else error
    if name.startswith("SQLITE_IOERR"):
        cause = f"{cause}; the disk may be full"
    return JournalError(
        f"The journal {path} cannot be used ({cause}). Nothing that it had accepted is lost; "
        "mend that and run the command again."
    )


def no_journal(path: Path) -> JournalError:
    return JournalError(f"{path} is not a rooqi-queue journal. It was left untouched.")


def a_folder(path: Path) -> JournalError:
    return JournalError(f"{path} is a folder. A journal is one file, such as journal.db.")


def emptied(path: Path) -> JournalError:
    return JournalError(f"The journal {path} has been emptied. {_RESTORE}")


def too_new(path: Path, revision: str) -> JournalError:
    return JournalError(
        f"The journal {path} has format {revision}, from a newer rooqi-queue. "
        "It was left untouched. Upgrade rooqi-queue to open it."
    )


def lost(path: Path) -> JournalLost:
    return JournalLost(
        f"The journal {path} was deleted or replaced while it was in use. Nothing "
        "more was queued or sent. Run the command again to see the ways on."
    )
