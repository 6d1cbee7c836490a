"""Prepared queries give what the ORM gives, and fail as it does."""

import pytest
import sqlalchemy as sa

from holdout_service.store.database import Database
from holdout_service.store.prepared import PreparedQuery, take_row
from holdout_service.store.schema import TestSet as StoredSet
from tests.support.clients import http
from tests.support.data import LABELS
from tests.support.queries import queries_for


@pytest.fixture
def database(vault):
    opened = Database(vault.database)
    yield opened
    opened.close()


def test_a_row_is_as_the_session_would_load_it(vault, database, name):
    vault.seal(name, LABELS, metrics=["accuracy"], closes_at="2999-01-01T12:00+02:00")
    query = sa.select(StoredSet.__table__).where(
        StoredSet.name == sa.bindparam("name"), StoredSet.closes_at == sa.bindparam("time")
    )
    with database.read() as session:
        expected = session.scalars(sa.select(StoredSet).filter_by(name=name)).one()
        (values,) = PreparedQuery(query).rows(session, time=expected.closes_at, name=name)
    found = take_row(StoredSet, iter(values))
    for key in StoredSet.__mapper__.columns.keys():  # noqa: SIM118
        assert repr(getattr(found, key)) == repr(getattr(expected, key)), key


def test_a_lost_connection_is_an_error_of_sqlalchemy_and_is_not_used_again(database):
    query = PreparedQuery(sa.select(StoredSet.id).where(StoredSet.name == sa.bindparam("name")))
    with database.connect() as connection:
        connection.connection.driver_connection.close()
        with pytest.raises(sa.exc.DBAPIError) as error:
            query.rows(connection, name="none")
    assert error.value.connection_invalidated
    with database.connect() as connection:
        assert query.rows(connection, name="none") == []


def test_showing_a_set_reads_four_times(sqlite_vault, name):
    labels = {f"{name}-{row}": label for row, label in LABELS.items()}  # linked to no other set
    sqlite_vault.seal(name, labels, metrics=["accuracy"])
    for_the_log = len(["BEGIN", "SELECT", "INSERT", "UPDATE"])
    with http(sqlite_vault) as client:
        assert queries_for(lambda: client.get(f"/test-sets/{name}")) == 4 + for_the_log
