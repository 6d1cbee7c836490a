"""The few queries of nearly every request. SQLAlchemy takes ten times as long as SQLite for one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Dialect, Select, Update
from sqlalchemy.orm import Session

from holdout_service.store.schema import Base

_Convert = Callable[[Any], Any]
_Row = TypeVar("_Row", bound=Base)


class _Compiled(NamedTuple):
    sql: str
    order: list[str] | None  # of the parameters, unless the driver takes them by name
    to_stored: Mapping[str, _Convert]  # by parameter
    from_stored: Sequence[tuple[int, _Convert]]  # by column


class PreparedQuery:
    """A query that is compiled once. Each of its values must be a named parameter."""

    def __init__(self, query: Select[*tuple[Any, ...]] | Update) -> None:
        self._query = query
        self._compiled: WeakKeyDictionary[Dialect, _Compiled] = WeakKeyDictionary()

    def rows(self, reader: Session | Connection, **parameters: Any) -> list[list[Any]]:
        if isinstance(reader, Session):
            reader.flush()  # as before any query of the session's own
            reader = reader.connection()
        if (compiled := self._compiled.get(reader.dialect)) is None:
            compiled = self._compiled[reader.dialect] = self._compile(reader.dialect)
        for name, convert in compiled.to_stored.items():
            parameters[name] = convert(parameters[name])
        given = tuple(map(parameters.__getitem__, compiled.order)) if compiled.order else parameters
        rows = [list(row) for row in run_sql(reader, compiled.sql, given)]
        for row in rows:
            for index, convert in compiled.from_stored:
                if row[index] is not None:
                    row[index] = convert(row[index])
        return rows

    def _compile(self, dialect: Dialect) -> _Compiled:
        compiled = self._query.compile(dialect=dialect)
        to_stored = {
            name: convert
            for name, parameter in compiled.binds.items()
            if (convert := parameter.type.dialect_impl(dialect).bind_processor(dialect))
        }
        from_stored = [
            (index, convert)
            for index, column in enumerate(self._query.exported_columns)
            if (convert := column.type.dialect_impl(dialect).result_processor(dialect, None))
        ]
        return _Compiled(compiled.string, compiled.positiontup, to_stored, from_stored)


def run_sql(connection: Connection, sql: str, parameters: Any) -> Sequence[Sequence[Any]]:
    """Run a statement in the driver's own terms, and return its rows."""
    if connection.dispatch.before_cursor_execute:  # Whoever listens must hear of every one.
        result = connection.exec_driver_sql(sql, parameters)
        return result.all() if result.returns_rows else []
    with driver_cursor(connection) as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if sql.startswith("SELECT") else []


@contextmanager
def driver_cursor(connection: Connection) -> Iterator[Any]:
    """Give a cursor whose errors SQLAlchemy handles as usual, by which it drops a lost pool."""
    try:
        with closing(connection.connection.cursor()) as cursor:
            yield cursor
    except connection.dialect.loaded_dbapi.Error as error:
        connection._handle_dbapi_exception(error, None, None, None, None)


def take_row(table: type[_Row], values: Iterator[Any], **related: Base) -> _Row:
    """Return the row whose columns come next. No session has it, so no change is stored."""
    row: _Row = table.__mapper__.class_manager.new_instance()
    vars(row).update(zip(_attributes(table), values, strict=False), **related)
    return row


@cache
def _attributes(table: type[Base]) -> list[str]:
    return [table.__mapper__.get_property_by_column(column).key for column in table.__table__.c]
