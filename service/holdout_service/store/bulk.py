"""Reading and writing many rows in one statement, so that no lock is held for long."""

import json
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache
from operator import itemgetter
from typing import Any, NoReturn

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
    insert,
    literal,
    select,
)
from sqlalchemy.orm import Session
from sqlalchemy.types import TypeEngine

from holdout_service.store.schema import Base
from holdout_service.store.schema.base import UtcTime

_MANY = 100

Values = dict[str, Any]  # of one row, by the names of its columns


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
    """Insert rows that have the same columns, behind the session's back."""
    connection = session.connection()
    if len(rows) < _MANY:
        if rows:
            connection.execute(_insert(table), rows)
        return
    # Row by row, SQLAlchemy takes several times as long as the database.
    dialect, names = connection.dialect, list(rows[0])
    columns = [
        _as_stored(table.__table__.c[name].type, dialect, map(itemgetter(name), rows))
        for name in names
    ]
    target = f"{table.__tablename__} ({', '.join(map(dialect.identifier_preparer.quote, names))})"
    stored = list(zip(*columns, strict=True))
    if dialect.name == "sqlite":
        places = ", ".join("?" for _ in names)
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({places})", stored)
    else:
        _copy(connection, f"COPY {target} FROM STDIN", stored)


_insert = cache(insert)


def _as_stored(kind: TypeEngine[Any], dialect: Dialect, values: Iterable[Any]) -> Iterable[Any]:
    convert = kind.dialect_impl(dialect).bind_processor(dialect)
    if convert is None:
        return values
    has_few_values = isinstance(kind, UtcTime | Enum | Boolean)
    return map(cache(convert) if has_few_values else convert, values)


def _copy(connection: Connection, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
    try:
        with closing(connection.connection.cursor()) as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except connection.dialect.loaded_dbapi.Error as error:
        raise_as_usual(connection, error)


def raise_as_usual(connection: Connection, error: Exception) -> NoReturn:
    """Handle an error of the driver's own cursor as SQLAlchemy does, which drops a lost pool."""
    connection._handle_dbapi_exception(error, None, None, None, None)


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
