"""Through PgBouncer in transaction mode, where each transaction may get another session."""

import shutil
from contextlib import closing

import pytest
import sqlalchemy as sa

from holdout_service.store.database import Database
from tests.faults.crowd import Crowd
from tests.faults.pgbouncer import pooled
from tests.support.databases import behind_the_server, empty_database
from tests.support.operating import operate
from tests.support.processes import forked_server, replicas

PREPARED = sa.text("SELECT count(*) FROM pg_prepared_statements")


def prepares(url):
    with closing(Database(url)) as database, database.read() as session:
        return [session.scalar(PREPARED) for _ in range(10)][-1] > 0


def test_a_direct_connection_prepares_its_statements(tmp_path):
    with empty_database("postgres", tmp_path) as url:
        assert prepares(url)


@pytest.mark.heavy
def test_a_pooled_connection_leaves_nothing_in_its_session(tmp_path):
    state = (
        "SELECT name FROM pg_settings WHERE source = 'session' AND name ~ 'timeout|tcp|transaction'"
        " UNION SELECT name FROM pg_prepared_statements UNION SELECT name FROM pg_cursors"
        " UNION SELECT mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    )
    with empty_database("postgres", tmp_path) as direct, pooled(direct, default_pool_size=1) as url:
        assert not prepares(url)
        with forked_server(tmp_path, url) as server:
            with Crowd([server.url], server.token, 0).at_work() as crowd:
                crowd.wait_for("score", 8)
            with behind_the_server(url) as connection:
                assert connection.exec_driver_sql(state).all() == []


@pytest.mark.heavy
def test_replicas_migrate_race_back_up_and_restore_through_a_pooler(tmp_path):
    file, restored = tmp_path / "vault.backup", tmp_path / "restored"
    restored.mkdir()
    with (
        empty_database("postgres", tmp_path) as direct,
        pooled(direct) as url,
        replicas(tmp_path, url, 2) as servers,
    ):
        data = servers[0].data
        with Crowd([server.url for server in servers], servers[0].token, 0).at_work() as crowd:
            crowd.wait_for("score", 40)
            assert operate("rotate-key", data=data, database=url).exit_code == 0
        assert set(crowd.events) == {"turn", "score"}
        assert operate("backup", "--out", file, data=data, database=url).exit_code == 0
        totals = crowd.ledger.check(servers[0], tmp_path)

    shutil.copy(data / "vault.key", restored)
    with empty_database("postgres", tmp_path) as direct, pooled(direct) as url:
        assert operate("restore", file, data=restored, database=url).exit_code == 0
        assert operate("check", data=restored, database=url).exit_code == 0
        with forked_server(tmp_path, url, data=restored) as server, server.admin() as admin:
            looks = sum(
                admin.test_set(name).info["looks_used"]
                for name in crowd.ledger
                if crowd.ledger[name].ids
            )
            assert looks >= totals["looks"] > 0
