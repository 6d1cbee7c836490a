"""Rewriting stored values in place, a few rows at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, Select, Table, bindparam, select, tuple_, type_coerce
from sqlalchemy.engine import RowMapping

from holdout_service.store.cipher import Renewal
from holdout_service.store.database import Database
from holdout_service.store.schema import Base
from holdout_service.store.schema.encrypted import UnderScoresKey

_PAGE_ROWS = 200


def pages(
    database: Database,
    query: Select[*tuple[Any, ...]],
    key: Sequence[ColumnElement[Any]],
    size: int = _PAGE_ROWS,
) -> Iterator[Sequence[RowMapping]]:
    """Yield the rows in the order of `key`, which they must hold. No connection is held."""
    rest = query = query.order_by(*key).limit(size)
    while True:
        with database.read() as session:
            rows = session.execute(rest).mappings().all()
        if not rows:
            return
        yield rows
        rest = query.where(tuple_(*key) > tuple(rows[-1][column] for column in key))


def rewrite(
    database: Database,
    table: Table,
    columns: Sequence[Column[Any]],
    change: Callable[[RowMapping, Column[Any]], Any],
    size: int = _PAGE_ROWS,
) -> None:
    """Store `change(row, column)` in each cell of `columns` that is not empty.

    Those cells come and go as the database has them, whatever their type would decrypt.
    """
    key = list(table.primary_key)
    stored = [type_coerce(column, _stored_type(column)).label(column.name) for column in columns]
    others = [column for column in table.columns if column.name in ("name", "test_set_id")]
    update = table.update().where(*(column == bindparam(f"at_{column.name}") for column in key))
    for rows in pages(database, select(*key, *others, *stored), key, size):
        changes: list[Mapping[str, Any]] = []
        for row in rows:
            values = {column.name: row[column.name] and change(row, column) for column in columns}
            if any(value != row[name] for name, value in values.items()):
                changes.append(values | {f"at_{column.name}": row[column] for column in key})
        if changes:
            with database.write() as session:
                session.connection().execute(update, changes)


def renew_scores(database: Database, renewal: Renewal) -> None:
    """Renew every column that the key to the scores encrypts."""

    def renewed(row: RowMapping, column: Column[Any]) -> Any:
        assert isinstance(column.type, UnderScoresKey)
        return column.type.renewed(row[column.name], renewal)

    for table in Base.metadata.sorted_tables:
        if columns := [column for column in table.c if isinstance(column.type, UnderScoresKey)]:
            rewrite(database, table, columns, renewed)


def _stored_type(column: Column[Any]) -> Any:
    return column.type.impl if isinstance(column.type, UnderScoresKey) else column.type
