"""SQLAlchemy Core statements, compiled once and run on the driver's own connection.

SQLAlchemy's execution layer costs more for each statement than SQLite does for most of ours.
"""

from collections.abc import Callable
from functools import cached_property
from operator import itemgetter
from typing import Any

from sqlalchemy import ClauseElement, Select, Table, bindparam, column, func, insert, select
from sqlalchemy.dialects.sqlite.base import SQLiteDialect

_DIALECT = SQLiteDialect(paramstyle="qmark")  # the driver binds by position at twice the speed

Binder = Callable[[dict[str, Any]], tuple[Any, ...]]


class Statement:
    """Built on first use, so that a short command pays only for what it runs."""

    def __init__(self, build: Callable[[], ClauseElement]) -> None:
        self._build = build

    @cached_property
    def compiled(self) -> tuple[str, Binder]:
        """The SQL, and a function that puts named parameters in its order."""
        compiled: Any = self._build().compile(dialect=_DIALECT)
        constants = {
            name: bound.effective_value
            for bound, name in compiled.bind_names.items()
            if not bound.required
        }
        names = compiled.positiontup
        pick = (
            itemgetter(*names) if len(names) > 1 else lambda row: tuple(map(row.__getitem__, names))
        )
        return str(compiled), (lambda row: pick(constants | row)) if constants else pick


def inserting(table: Table, *columns: str) -> Statement:
    return Statement(lambda: insert(table).values({name: bindparam(name) for name in columns}))


def each(parameter: str) -> Select[Any]:
    """The values of a JSON array parameter, for IN: one statement serves any number."""
    return select(column("value")).select_from(func.json_each(bindparam(parameter)))
