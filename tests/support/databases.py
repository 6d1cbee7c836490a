"""Empty databases of both kinds."""

import os
import secrets
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy.orm import Session

from holdout_service.store.keys import SCORES, Keyring
from holdout_service.store.schema import VaultInfo
from holdout_service.store.schema.encrypted import unlock
from tests.support.programs import missing

KINDS = ["sqlite", "postgres"]


def _postgres_server():
    url = os.environ.get("HOLDOUT_TEST_POSTGRES")
    if url:
        return sa.make_url(url).set(drivername="postgresql+psycopg")
    return missing("no PostgreSQL: `apt-get install postgresql`, then run scripts/test")


@contextmanager
def empty_database(kind, folder):
    """Its URL."""
    if kind == "sqlite":
        yield f"sqlite:///{folder / 'vault.db'}"
        return
    server, name = _postgres_server(), f"holdout_{secrets.token_hex(6)}"
    engine = sa.create_engine(server, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    try:
        yield server.set(database=name).render_as_string(hide_password=False)
    finally:
        with engine.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def behind_the_server(url, data=None):
    """A transaction on a vault's database, as an operator with a SQL prompt has it.

    With the vault's `data` folder, it also reads and writes scores.
    """
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        if data:
            with Session(connection) as session:
                keyring = Keyring.open(
                    data / "vault.key", session.scalar(sa.select(VaultInfo.key_id))
                )
                unlock(connection.engine, keyring.get(session, SCORES))
        yield connection


def dump(url):
    """Every cell of every table, as bytes."""
    with behind_the_server(url) as connection:
        names = sa.inspect(connection).get_table_names()
        rows = [
            row for name in names for row in connection.exec_driver_sql(f'SELECT * FROM "{name}"')
        ]
    return b"\n".join(
        it if isinstance(it, bytes) else str(it).encode() for row in rows for it in row
    )


@contextmanager
def failing_inserts(url, table):
    """The database refuses new rows in one table, as it would on a full disk."""
    if url.startswith("sqlite"):
        start = [
            f"CREATE TRIGGER fail BEFORE INSERT ON {table} BEGIN SELECT RAISE(FAIL, 'no'); END"
        ]
        end = "DROP TRIGGER fail"
    else:
        start = [
            "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql "
            "AS $$ BEGIN RAISE disk_full; END $$",
            f"CREATE TRIGGER fail BEFORE INSERT ON {table} EXECUTE FUNCTION fail()",
        ]
        end = "DROP FUNCTION fail CASCADE"
    with behind_the_server(url) as connection:
        for statement in start:
            connection.exec_driver_sql(statement)
    try:
        yield
    finally:
        with behind_the_server(url) as connection:
            connection.exec_driver_sql(end)
