"""SQLAlchemy Core statements, compiled once and run on the driver's own connection.

SQLAlchemy's execution layer costs more for each statement than SQLite does for most of ours.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from sqlalchemy import ClauseElement, Select, Table, bindparam, column, func, insert, select
from sqlalchemy.dialects.sqlite.base import SQLiteDialect

_DIALECT = SQLiteDialect(paramstyle="named")


class Statement:
    """Built on first use, so that a short command pays only for what it runs."""

    def __init__(self, build: Callable[[], ClauseElement]) -> None:
        self._build = build

    @cached_property
    def compiled(self) -> tuple[str, dict[str, Any]]:
        """The SQL, and the values of the constants in it."""
        compiled: Any = self._build().compile(dialect=_DIALECT)
        constants = {
            name: bound.effective_value
            for bound, name in compiled.bind_names.items()
            if not bound.required
        }
        return str(compiled), constants


def inserting(table: Table, *columns: str) -> Statement:
    return Statement(lambda: insert(table).values({name: bindparam(name) for name in columns}))


def each(parameter: str) -> Select[Any]:
    """The values of a JSON array parameter, for IN: one statement serves any number."""
    return select(column("value")).select_from(func.json_each(bindparam(parameter)))
