"""SQLAlchemy Core statements, compiled once and run on the driver's own connection.

SQLAlchemy's execution layer costs more for each statement than SQLite does for most of ours.
"""

from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import cache, cached_property
from operator import itemgetter
from typing import Any, Final

import msgspec
from sqlalchemy import (
    ClauseElement,
    Select,
    Table,
    Update,
    bindparam,
    column,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.dialects.sqlite.base import SQLiteDialect

from rooqi_queue.core.protocol import to_json

_DIALECT = SQLiteDialect(paramstyle="qmark")  # the driver binds by position at twice the speed

Binder = Callable[[dict[str, Any]], tuple[Any, ...]]


class Statement:
    """Built on first use, so that a short command pays only for what it runs."""

    def __init__(self, build: Callable[[], ClauseElement]) -> None:
        self._build = build

    @cached_property
    def _query(self) -> Any:
        return self._build()

    @cached_property
    def row_type(self) -> type[msgspec.Struct]:
        """A Struct is made from a row in C, so that names cost no more than indexes."""
        return _row_type(tuple(self._query.selected_columns.keys()))

    @cached_property
    def compiled(self) -> tuple[str, Binder]:
        """The SQL, and a function that puts named parameters in its order."""
        compiled = self._query.compile(dialect=_DIALECT)
        constants = {
            name: _as_bound(bound.effective_value)
            for bound, name in compiled.bind_names.items()
            if not bound.required
        }
        names = compiled.positiontup
        pick = (
            itemgetter(*names) if len(names) > 1 else lambda row: tuple(map(row.__getitem__, names))
        )
        return str(compiled), (lambda row: pick(constants | row)) if constants else pick


class Insert:
    """Of rows that are tuples, in the order of `columns`, which are separated by spaces."""

    ROWS_AT_ONCE: Final = 16  # SQLite then opens the table and its indexes once for them all

    def __init__(self, table: Table, columns: str, on_conflict: str = "FAIL") -> None:
        self.table = table
        names = [f'"{table.c[name].name}"' for name in columns.split()]
        start = f"INSERT OR {on_conflict} INTO {table.name} ({', '.join(names)}) VALUES "
        row = f"({', '.join('?' * len(names))})"
        self.sql: Callable[[int], str] = cache(lambda rows: start + ", ".join([row] * rows))


def _as_bound(value: Any) -> Any:
    """The driver looks for an adapter for any subclass of str, each time that it binds one."""
    return value.value if isinstance(value, StrEnum) else value


@cache
def _row_type(names: tuple[str, ...]) -> type[msgspec.Struct]:
    return msgspec.defstruct("Row", map(str, names), gc=False)


def prepared(query: Statement | ClauseElement) -> Statement:
    return query if isinstance(query, Statement) else Statement(lambda: query)


def inserting(table: Table, *columns: str) -> Statement:
    return Statement(lambda: insert(table).values({name: bindparam(name) for name in columns}))


def update_or_fail(table: Table) -> Update:
    """SQLite then keeps no copy of each page to undo it by. An error undoes the transaction."""
    return update(table).prefix_with("OR FAIL")


def updating(table: Table, *columns: str) -> Statement:
    """Of the row whose id is `:row`. Each column's value is `:new_` and its name."""
    values: dict[str, Any] = {name: bindparam(f"new_{name}") for name in columns}
    return Statement(lambda: update(table).where(table.c.id == bindparam("row")).values(values))


def each(parameter: str) -> Select[Any]:
    """The values of a JSON array parameter, for IN: one statement serves any number."""
    return select(column("value")).select_from(func.json_each(bindparam(parameter)))


def among(values: Iterable[int | str]) -> Select[Any]:
    """The same, for a query that is put together for one call."""
    return select(column("value")).select_from(func.json_each(to_json(list(values))))
