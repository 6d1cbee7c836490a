"""What the vault relies on in SQLite and in PostgreSQL."""

import itertools
from contextlib import closing
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from psycopg.conninfo import conninfo_to_dict

from holdout_service.api.problems import as_refusal
from holdout_service.audit.epochs import begin_epoch
from holdout_service.store import database as store
from holdout_service.store.database import Database
from holdout_service.store.migrate import MIGRATIONS
from holdout_service.store.schema import Base
from tests.support.databases import behind_the_server, empty_database


def test_the_checkouts_migrations_give_the_models_schema(vault, pytestconfig):
    assert pytestconfig.rootpath / "migrations" == MIGRATIONS
    with behind_the_server(vault.database) as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, Base.metadata) == []


def test_sqlite_commits_are_durable(sqlite_vault):
    with closing(Database(sqlite_vault.database)) as database, database.snapshot() as connection:
        pragmas = ("journal_mode", "synchronous", "foreign_keys")
        assert [connection.exec_driver_sql(f"PRAGMA {it}").scalar() for it in pragmas] == [
            "wal",
            2,
            1,
        ]


def test_a_writer_that_falls_silent_loses_its_lock_and_is_told_to_retry(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SILENT_WRITER_SECONDS", 0.2)
    lock = sa.text("SELECT pg_advisory_xact_lock(1)")
    with empty_database("postgres", tmp_path) as url, closing(Database(url)) as database:

        def fall_silent():
            with database.write() as silent:
                silent.execute(lock)
                with behind_the_server(url) as other:
                    other.exec_driver_sql("SET lock_timeout = '30s'")
                    other.execute(lock)

        with pytest.raises(sa.exc.DBAPIError, match=r"idle-in-transaction|closed") as caught:
            fall_silent()

    assert as_refusal(caught.value).code == "unavailable"


def test_a_write_gives_up_on_a_lock_so_that_a_frozen_server_does_not_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SILENT_WRITER_SECONDS", 2)
    lock = sa.text("SELECT pg_advisory_xact_lock(1)")
    with (
        empty_database("postgres", tmp_path) as url,
        closing(Database(url)) as database,
        behind_the_server(url) as holder,
    ):
        holder.exec_driver_sql("SET idle_in_transaction_session_timeout = '30s'")
        holder.execute(lock)
        with (
            pytest.raises(sa.exc.DBAPIError, match="lock timeout") as caught,
            database.write() as it,
        ):
            it.execute(lock)

    assert as_refusal(caught.value).code == "unavailable"


def test_a_write_sees_what_was_committed_before_its_lock_whatever_the_default(tmp_path):
    with empty_database("postgres", tmp_path) as url, closing(Database(url)) as database:
        with behind_the_server(url) as connection:
            strict = "default_transaction_isolation = 'repeatable read'"
            connection.exec_driver_sql(f"ALTER DATABASE {database.url.database} SET {strict}")
            connection.exec_driver_sql("CREATE TABLE notes (text text)")
        count = sa.text("SELECT count(*) FROM notes")

        with database.write() as session:
            before = session.scalar(count)
            with behind_the_server(url) as other:
                other.exec_driver_sql("INSERT INTO notes VALUES ('meanwhile')")
            assert (before, session.scalar(count)) == (0, 1)


def test_text_stays_text_whatever_encoding_postgresql_suggests(tmp_path):
    """A cluster that was made under LANG=C suggests SQL_ASCII, for which psycopg gives bytes."""
    with empty_database("postgres", tmp_path) as url, closing(Database(url)) as database:
        with behind_the_server(url) as connection:
            name = database.url.database
            connection.exec_driver_sql(f"ALTER DATABASE {name} SET client_encoding = SQL_ASCII")

        with database.read() as session:
            assert session.scalar(sa.select(sa.literal("Zoë 日本"))) == "Zoë 日本"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada@one,two/vault",
        "postgres://ada:p%40ss,w@one:5433,two:5434/vault?sslmode=require",
        "postgresql://one,two:5434",
        "postgresql://[::1]:5433,[2001:db8::1],two/vault?target_session_attrs=primary",
        "postgresql://ada@%2Frun%2Fone,%2Frun%2Ftwo/vault",
        "postgresql://ada@%2Frun%2Fone/vault",
        "postgresql:///vault?host=one,two&port=5433,5434",
        "postgresql:///vault?host=one,two&port=5433",
        "postgresql://ada:a,b@one:5433/vault",
    ],
)
def test_a_url_means_what_it_means_to_libpq_and_several_hosts_mean_the_primary(url):
    def attempts(options):
        hosts, ports = options["host"].split(","), str(options.get("port", "")).split(",")
        rest = [options.get(name) for name in ("user", "password", "dbname", "sslmode")]
        return list(zip(hosts, itertools.cycle(ports))), rest

    meant = conninfo_to_dict(url)
    # As a backup opens it again.
    database = Database(Database(url).url.render_as_string(hide_password=False))
    _, used = database.engine.dialect.create_connect_args(database.url)

    assert attempts(used) == attempts(meant)
    wanted = "read-write" if "," in meant["host"] else None
    assert used.get("target_session_attrs") == meant.get("target_session_attrs", wanted)


@pytest.mark.parametrize("url", ["postgresql://a,[b/c", "postgresql://a:x,b/c", "mysql://a/b"])
def test_a_url_that_cannot_be_used_is_refused_in_words(url):
    with pytest.raises(store.StartupError):
        Database(url)


def test_a_request_waits_for_a_connection_and_is_then_told_to_retry(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "CONNECTION_WAIT_SECONDS", 0.05)
    with (
        empty_database("postgres", tmp_path) as url,
        closing(Database(url, connections=1)) as database,
        database.snapshot(),
        pytest.raises(sa.exc.TimeoutError) as caught,
    ):
        database.snapshot()

    refusal = as_refusal(caught.value)
    assert (refusal.code, refusal.members["cause"]) == ("unavailable", "no_connection")


def test_an_epoch_fits_its_column_after_2038(vault):
    with closing(Database(vault.database)) as database, database.write() as session:
        assert begin_epoch(session, datetime(2040, 1, 1, tzinfo=UTC)) > 2**31
        session.flush()
        session.rollback()
