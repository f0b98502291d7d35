"""Attempts as JSON Lines or CSV, a line at a time."""

import codecs
import csv
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Final

from msgspec.structs import astuple

from rooqi_queue.audit.backups import refuse_own_file
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.protocol import encode_json, to_json
from rooqi_queue.journal.store import Journal
from rooqi_queue.results.history import Attempt

EXCEL_CELL: Final = 32_767  # UTF-16 units; the rest of a longer cell spills into new rows
_starts_formula = re.compile(r"[\t\r\n]|[\s\x00]*[=+\-@＝＋－＠]").match


def encoded(attempts: Iterator[Attempt], format: str) -> Iterator[bytes]:
    if format == "jsonl":
        return (encode_json(attempt) + b"\n" for attempt in attempts)
    if format == "csv":
        return _csv(attempts)
    raise InputError(f"{format!r:.40} is not a format. Use jsonl or csv.")


def save(journal: Journal, attempts: Iterator[Attempt], path: Path, format: str) -> int:
    """Returns how many attempts were written."""
    lines = encoded(attempts, format)
    refuse_own_file(journal, path)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    with os.fdopen(descriptor, "wb") as file:
        return sum(bool(file.write(line)) for line in lines) - (format == "csv")


def _csv(attempts: Iterator[Attempt]) -> Iterator[bytes]:
    # `writerow` returns what `write` does.
    writer = csv.writer(SimpleNamespace(write=str.encode), quoting=csv.QUOTE_NONNUMERIC)
    # Without the mark, Excel reads the file in the system's legacy encoding.
    yield codecs.BOM_UTF8 + ",".join(Attempt.__struct_fields__).encode() + b"\r\n"
    for attempt in attempts:
        yield writer.writerow([_cell(value, attempt.batch) for value in astuple(attempt)])


def _cell(value: object, batch: int) -> object:
    if isinstance(value, str):
        text = f"'{value}" if _starts_formula(value) else value
    elif isinstance(value, datetime):
        return value.isoformat()
    elif isinstance(value, dict | list):
        text = to_json(value)
    else:
        return value
    if len(text) <= EXCEL_CELL // 2 or len(units := text.encode("utf-16-le")) <= 2 * EXCEL_CELL:
        return text
    notice = f" [cut short; all of it is in: rooqi-queue show batch:{batch}]"
    return units[: 2 * (EXCEL_CELL - len(notice))].decode("utf-16-le", errors="ignore") + notice
