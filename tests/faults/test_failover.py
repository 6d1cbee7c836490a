"""A PostgreSQL that turns read-only, fails over or runs out of connections."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from urllib.parse import quote

import pytest
import sqlalchemy as sa

import holdout
from holdout_service.store import database as store
from holdout_service.testing import temporary_vault
from tests.faults.crowd import Crowd
from tests.faults.disks import short_folder
from tests.faults.pgbouncer import pooled
from tests.faults.postgres import own_postgres
from tests.support.clients import http
from tests.support.data import LABELS, score
from tests.support.databases import behind_the_server, empty_database
from tests.support.processes import forked_server, wait_until
from tests.support.routes import api_routes
from tests.support.scenes import Scene
from tests.support.servers import running_server
from tests.support.walker import walk


def cause_of(reply):
    assert (reply.status_code, reply.json()["code"]) == (503, "unavailable")
    assert "retry-after" in reply.headers
    return reply.json()["cause"]


def run_sql(url, statement):
    """Also where the database is read-only by default."""
    options = {"isolation_level": "AUTOCOMMIT", "poolclass": sa.NullPool}
    with sa.create_engine(url, **options).connect() as connection:
        connection.exec_driver_sql("SET default_transaction_read_only = off")
        connection.exec_driver_sql(statement)


def end_sessions(url, which):
    run_sql(url, f"SELECT pg_terminate_backend(pid, 9999) FROM pg_stat_activity WHERE {which}")


@pytest.mark.parametrize("reach", [nullcontext, pytest.param(pooled, marks=pytest.mark.heavy)])
def test_a_read_only_database_is_named_and_the_vault_recovers_by_itself(reach):
    with (
        short_folder() as folder,
        own_postgres(folder) as postgres,
        reach(postgres.url) as url,
        temporary_vault(database=url) as admin,
        http(admin) as client,
    ):
        churn, ready = admin.seal("churn", LABELS, metrics=["accuracy"]), f"{admin.url}/ready"
        # A session keeps this setting after it is reset, as it would keep a former primary.
        run_sql(postgres.url, "ALTER DATABASE postgres SET default_transaction_read_only = on")
        end_sessions(postgres.url, "datname = 'postgres' AND pid != pg_backend_pid()")
        wait_until(lambda: client.get(ready).json().get("cause") == "read_only", "new sessions")

        assert cause_of(client.get("/test-sets/churn")) == "read_only"
        assert (client.head(ready).status_code, client.head(f"{admin.url}/health").status_code) == (
            503,
            200,
        )
        with pytest.raises(holdout.Unreachable, match="read-only"):
            admin.users.add("ada")
        assert client.get("/me", headers={"Authorization": "Bearer none"}).status_code == 401

        run_sql(postgres.url, "ALTER DATABASE postgres RESET default_transaction_read_only")
        assert score(churn, 1).look == 1
        assert client.head(ready).status_code == 200


@pytest.mark.heavy
def test_a_vault_with_two_hosts_follows_a_failover_and_loses_nothing(tmp_path):
    with (
        short_folder() as first,
        short_folder() as second,
        own_postgres(first, synchronous_standby_names="walreceiver") as primary,
        own_postgres(second, standby_of=primary) as standby,
    ):
        hosts = ",".join(f"{quote(str(each.folder), safe='')}:5432" for each in (standby, primary))
        url = f"postgresql://postgres@{hosts}/postgres"
        with forked_server(tmp_path, url) as server, server.admin() as admin, http(admin) as client:
            with Crowd([server.url], server.token, 0).at_work() as crowd:
                crowd.wait_for("score", 10)
                primary.stop("immediate")
                crowd.wait_for("unavailable", 8)
                assert cause_of(client.get(f"{server.url}/ready")) == "read_only"
                standby.promote()
                crowd.wait_for("score", 10)

            assert client.get(f"{server.url}/ready").status_code == 200
            assert not crowd.events["cut off"]
            print(crowd.events, crowd.ledger.check(server, tmp_path))


@pytest.mark.heavy
def test_a_server_that_postgresql_has_no_connection_for_says_so_and_goes_on(tmp_path):
    with (
        short_folder() as folder,
        own_postgres(folder, max_connections=5) as postgres,
        forked_server(tmp_path, postgres.url) as server,
        server.admin() as admin,
        http(admin) as client,
    ):
        end_sessions(postgres.url, "datname = 'postgres' AND pid != pg_backend_pid()")
        with ExitStack() as others:
            for _ in range(5):
                others.enter_context(behind_the_server(postgres.url))
            client.get("/me")  # it may be the one to find the old connection gone
            assert cause_of(client.get("/me")) == "no_connection"
        wait_until(lambda: client.get("/me").is_success, "a free connection")
        assert "too many clients" in server.output.read_text()


@pytest.mark.heavy
def test_the_workers_of_a_server_share_its_connections(tmp_path):
    count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    with (
        empty_database("postgres", tmp_path) as url,
        running_server(tmp_path, url, workers=2, env={"HOLDOUT_CONNECTIONS": "6"}) as server,
        server.admin() as admin,
        http(admin) as client,
        ThreadPoolExecutor(40) as pool,
    ):
        replies = pool.map(lambda _: client.get("/test-sets").status_code, range(200))
        assert set(replies) == {200}
        with behind_the_server(url) as connection:
            assert 3 <= connection.exec_driver_sql(count).scalar() - 1 <= 6


@pytest.mark.heavy
def test_no_request_needs_two_connections_at_once(tmp_path, monkeypatch):
    """Or enough of them at once would each hold one, and wait for another."""
    monkeypatch.setattr(store, "CONNECTION_WAIT_SECONDS", 1)
    with (
        empty_database("postgres", tmp_path) as url,
        temporary_vault(database=url, connections=1, rate_limit=0) as admin,
        Scene(admin, competition=True, private=0.5) as scene,
    ):
        clients = {role: scene.clients[role] for role in ("submitter", "custodian", "admin")}
        visits = list(walk(scene, api_routes(scene.url), clients=clients, again=()))
    assert {str(visit) for visit in visits if visit.response.is_server_error} == set()
