"""The pieces of SQL that SQLite and PostgreSQL spell differently, or that both limit."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from reelseek.errors import UsageError

AMONG = {
    "sqlite": "{column} IN (SELECT value FROM json_each({numbers}))",
    "postgresql": "{column} = ANY(CAST({numbers} AS BIGINT[]))",
}

_BATCH = 5000
_MOST_ROWS = 2**31 - 1


class Numbers(sql.TypeDecorator[Iterable[int]]):
    """Whole numbers in one parameter, so that a statement is compiled and planned once for lists of any length."""

    impl, cache_ok = sql.Text, True

    def process_bind_param(self, value: Iterable[int] | None, dialect: sql.Dialect) -> str:
        listed = json.dumps([] if value is None else list(map(int, value)))
        return listed if dialect.name == "sqlite" else f"{{{listed[1:-1]}}}"


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, numbers = (compiler.process(part, **options) for part in element.clauses)
    return AMONG[compiler.dialect.name].format(column=column, numbers=numbers)


def among(column: sql.ColumnElement[Any], parameter: str) -> sql.ColumnElement[bool]:
    """`column` is one of the whole numbers that will be given for `parameter`."""
    return _Among(column, sql.bindparam(parameter, type_=Numbers()))


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def upsert(connection: Connection, table: sql.Table, rows: Sequence[Mapping[str, Any]], *, add: bool = False) -> None:
    """Insert `rows`. Where the key exists, their values replace the old ones, or with `add` are added to them."""
    if rows:
        insert = getattr(sql.dialects, connection.dialect.name).insert(table)
        changed = [column for column in table.c if column.name in rows[0] and not column.primary_key]
        values = {c.name: c + insert.excluded[c.name] if add else insert.excluded[c.name] for c in changed}
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=values), rows)


def batches[T](values: Iterable[T], size: int = _BATCH) -> Iterator[list[T]]:
    """`values` in lists that by default are short enough for an IN clause."""
    return map(list, itertools.batched(values, size))


def page(
    connection: Connection, query: sql.Select[*tuple[Any, ...]], limit: int | None, cursor: str | None, *, newest: bool
) -> tuple[Sequence[Any], str | None]:
    """Rows in the order of the first column, an id, and the cursor that leads on from them."""
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise UsageError("the cursor is not one that a listing returned.")
    if limit is not None and limit < 1:
        raise UsageError(f"limit is {limit}; it must be 1 or more.")
    key = query.selected_columns[0]
    if cursor:
        query = query.where(key < int(cursor) if newest else key > int(cursor))
    query = query.order_by(key.desc() if newest else key).limit(limit and min(limit + 1, _MOST_ROWS))
    rows = connection.execute(query).all()
    return rows[:limit], str(rows[-2][0]) if limit and len(rows) > limit else None
