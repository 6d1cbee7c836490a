"""Servers and databases that die under concurrent seals and submissions."""

import os
import random
import signal
import time
from contextlib import nullcontext

import pytest
import sqlalchemy as sa

import holdout
from tests.faults.crowd import Crowd, file_with, sealing
from tests.faults.disks import short_folder
from tests.faults.ledger import Ledger
from tests.faults.postgres import own_postgres
from tests.faults.sizes import sizes
from tests.support.clients import http
from tests.support.databases import behind_the_server, empty_database
from tests.support.processes import Server, forked_server, wait_until


@sizes("kills", sqlite=2, postgres=2, heavy=200)
def test_kills_at_random_moments_lose_nothing(database, tmp_path, kills):
    draw = random.Random(kills)
    with forked_server(tmp_path, database) as server:
        with Crowd([server.url], server.token, kills).at_work() as crowd:
            for _ in range(kills):
                crowd.wait_for("turn")
                time.sleep(draw.uniform(0, 0.25))
                server.assert_alive()
                server.kill()
                server.start()
            crowd.wait_for("score")

        assert crowd.events["cut off"] >= kills
        print(crowd.events, crowd.ledger.check(server, tmp_path))


@pytest.mark.heavy
def test_kills_during_the_first_start_leave_a_vault_that_its_admin_can_use(database, tmp_path):
    """Each start lives a little longer, until one has made the vault."""
    server, lifetime = Server(tmp_path, database), 0
    while not (server.output.exists() and "is starting" in server.output.read_text()):
        server.launch()
        try:
            time.sleep(lifetime := lifetime + 0.005)
            server.assert_alive()
        finally:
            server.kill()

    with forked_server(tmp_path, database) as server:
        with Crowd([server.url], server.token, 0).at_work() as crowd:
            crowd.wait_for("score", 3)
        print(f"{lifetime / 0.005:.0f} kills", crowd.ledger.check(server, tmp_path))


@pytest.mark.parametrize("restarts", [2, pytest.param(30, marks=pytest.mark.heavy)])
def test_the_server_outlasts_restarts_and_crashes_of_postgresql(tmp_path, restarts):
    draw = random.Random(restarts)
    with (
        short_folder() as folder,
        own_postgres(folder) as postgres,
        forked_server(tmp_path, postgres.url) as server,
    ):
        with Crowd([server.url], server.token, restarts).at_work() as crowd:
            for restart in range(restarts):
                with nullcontext() if restart % 2 else postgres.about_to_crash():
                    crowd.wait_for("score")
                    time.sleep(draw.uniform(0, 0.2))
                postgres.stop("fast")
                crowd.wait_for("unavailable")
                postgres.start()
            crowd.wait_for("score")

        assert not crowd.events["cut off"]
        print(crowd.events, crowd.ledger.check(server, tmp_path))


def test_the_check_notices_a_score_that_postgresql_lost(tmp_path):
    ledger = Ledger()
    with (
        short_folder() as folder,
        own_postgres(folder, synchronous_commit="off") as postgres,
        forked_server(tmp_path, postgres.url) as server,
        server.admin() as admin,
        http(admin) as client,
    ):
        client.post("/test-sets", files=sealing("lossy")).raise_for_status()
        spec = admin.test_set("lossy").freeze({"a": 1}).hash
        with postgres.about_to_crash():
            reply = client.put(f"/test-sets/lossy/submissions/{spec}", content=file_with(1))
            ledger["lossy"].submissions.append((1, reply.status_code, reply.json()))
        postgres.start()
        wait_until(lambda: client.get(f"{server.url}/ready").is_success, "new connections")

        with pytest.raises(AssertionError, match="a score is lost"):
            ledger.check(server, tmp_path)


@sizes("losses", postgres=1, heavy=20)
def test_a_replica_goes_on_when_the_other_is_lost(database, tmp_path, losses):
    draw = random.Random(losses)
    with forked_server(tmp_path, database) as lost, forked_server(tmp_path, database) as left:
        with Crowd([lost.url, left.url], left.token, losses).at_work() as crowd:
            for loss in range(losses):
                if loss:
                    lost.start()
                    lost, left = left, lost
                crowd.wait_for("score", 2)
                time.sleep(draw.uniform(0, 0.2))
                lost.kill()
                crowd.wait_for("score", 2)

        print(crowd.events, crowd.ledger.check(left, tmp_path))


def holds_the_log(database, name):
    query = sa.text(
        "SELECT 1 FROM logs WHERE id = (SELECT id FROM test_sets WHERE name = :name) "
        "FOR UPDATE SKIP LOCKED"
    )
    with behind_the_server(database) as connection:
        return connection.scalar(query, {"name": name}) is None


@pytest.mark.heavy
def test_a_replica_that_falls_silent_with_a_lock_does_not_keep_it(tmp_path):
    """A machine that freezes, or loses power or its network, closes no connection."""
    with (
        empty_database("postgres", tmp_path) as database,
        forked_server(tmp_path, database) as silent,
        forked_server(tmp_path, database) as left,
        holdout.Vault(left.url, left.token, retries=2) as admin,  # it gets 503 at first
    ):
        with Crowd([silent.url], left.token, 0).at_work() as crowd:
            while True:
                crowd.wait_for("turn")
                name = [name for name, told in list(crowd.ledger.items()) if told.ids][-1]
                os.kill(silent.process.pid, signal.SIGSTOP)
                time.sleep(0.2)  # for what it has sent already
                if holds_the_log(database, name):
                    break
                os.kill(silent.process.pid, signal.SIGCONT)
            try:
                crowd.ledger[name].specs.add(admin.test_set(name).freeze({"meanwhile": 1}).hash)
            finally:
                os.kill(silent.process.pid, signal.SIGCONT)
            crowd.wait_for("score", 3)

        assert crowd.events["unavailable"]
        print(crowd.events, crowd.ledger.check(left, tmp_path))
