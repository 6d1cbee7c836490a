"""Reading and writing many rows in one statement, so that no lock is held for long."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    ColumnElement,
    Connection,
    Dialect,
    Enum,
    SQLColumnExpression,
    cast,
    func,
    literal,
    select,
)
from sqlalchemy.orm import Session
from sqlalchemy.types import TypeEngine

from holdout_service.store.prepared import driver_cursor, run_sql
from holdout_service.store.schema import Base
from holdout_service.store.schema.base import UtcTime

_ROWS_A_STATEMENT = 100

Values = dict[str, Any]  # of one row, by the names of its columns
_Convert = Callable[[Iterable[Any]], Iterable[Any]]


def among(
    session: Session, column: SQLColumnExpression[Any], texts: Iterable[str]
) -> ColumnElement[bool]:
    """Return `column IN texts` with one parameter. A statement can have only 32,766 of them."""
    array = literal(json.dumps(list(texts)))
    if session.get_bind().dialect.name == "sqlite":
        each = func.json_each(array)
    else:
        each = func.json_array_elements_text(cast(array, JSON))
    return column.in_(select(each.table_valued("value").c.value))


def values_of(row: Base) -> Values:
    """Return what a new row would be stored as. The database gives it its number, if it has one."""
    given = vars(row)
    return {name: given.get(key, default) for key, name, default in _columns(type(row))}


@cache
def _columns(table: type[Base]) -> list[tuple[str, str, Any]]:
    return [
        (key, column.name, getattr(column.default, "arg", None))
        for key, column in table.__mapper__.columns.items()
        if column is not column.table.autoincrement_column
    ]


def insert_all(session: Session, table: type[Base], rows: Sequence[Values]) -> None:
    """Insert rows that have the same columns. SQLAlchemy would take several times as long."""
    if not rows:
        return
    connection, names = session.connection(), tuple(rows[0])
    target, converters = _layout(connection.dialect, table, names)
    columns = [
        convert(map(itemgetter(name), rows))
        for name, convert in zip(names, converters, strict=True)
    ]
    stored, is_sqlite = zip(*columns, strict=True), connection.dialect.name == "sqlite"
    if len(rows) > _ROWS_A_STATEMENT and not is_sqlite:
        _copy(connection, f"COPY {target} FROM STDIN", stored)
        return
    places = f"({', '.join('?' if is_sqlite else '%s' for _ in names)})"
    while some := list(islice(stored, _ROWS_A_STATEMENT)):
        sql = f"INSERT INTO {target} VALUES {', '.join(places for _ in some)}"
        run_sql(connection, sql, tuple(chain.from_iterable(some)))


@lru_cache(64)
def _layout(
    dialect: Dialect, table: type[Base], names: tuple[str, ...]
) -> tuple[str, list[_Convert]]:
    """Return the table and its columns in SQL, and what converts each column for the driver."""
    quoted = ", ".join(map(dialect.identifier_preparer.quote, names))
    converters = [_converter(table.__table__.c[name].type, dialect) for name in names]
    return f"{table.__tablename__} ({quoted})", converters


def _converter(kind: TypeEngine[Any], dialect: Dialect) -> _Convert:
    convert = kind.dialect_impl(dialect).bind_processor(dialect)
    if convert is None:
        return iter
    has_few_values = isinstance(kind, UtcTime | Enum | Boolean)
    return partial(map, lru_cache(16)(convert) if has_few_values else convert)


def _copy(connection: Connection, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
    with driver_cursor(connection) as cursor, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)


class NewRows:
    """Rows that are made without a transaction, and inserted with one statement for each table."""

    def __init__(self) -> None:
        self._by_table: dict[type[Base], list[Values]] = {}

    def add(self, row: Base) -> None:
        self._by_table.setdefault(type(row), []).append(values_of(row))

    def insert(self, session: Session) -> None:
        session.flush()
        parents_first = [table.name for table in Base.metadata.sorted_tables]
        for table in sorted(
            self._by_table, key=lambda table: parents_first.index(table.__tablename__)
        ):
            insert_all(session, table, self._by_table[table])
