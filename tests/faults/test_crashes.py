"""Servers and databases that die under concurrent seals and submissions."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext

import pytest
import sqlalchemy as sa

import holdout
from tests.faults.crowd import Crowd, file_with, sealing
from tests.faults.disks import short_folder
from tests.faults.ledger import Ledger
from tests.faults.postgres import own_postgres
from tests.faults.sizes import sizes
from tests.support.buckets import s3_store
from tests.support.clients import http
from tests.support.databases import behind_the_server, empty_database
from tests.support.processes import Server, forked_server, replicas, wait_until
from tests.support.uploads import CHUNK, noise, saved


def kill_at_random(server, kills, folder):
    draw = random.Random(kills)
    with Crowd([server.url], server.token, kills).at_work() as crowd:
        for _ in range(kills):
            crowd.wait_for("turn")
            time.sleep(draw.uniform(0, 0.25))
            server.assert_alive()
            server.kill()
            server.start()
        crowd.wait_for("score")

    assert crowd.events["cut off"] >= kills
    print(crowd.events, crowd.ledger.check(server, folder))


@sizes("kills", sqlite=2, postgres=2, heavy=200)
def test_kills_at_random_moments_lose_nothing(database, tmp_path, kills):
    with forked_server(tmp_path, database) as server:
        kill_at_random(server, kills, tmp_path)


@pytest.mark.heavy
def test_kills_lose_nothing_with_blobs_in_s3(database, tmp_path):
    with s3_store("seaweedfs", tmp_path) as s3:
        with forked_server(tmp_path, database, prepare=s3.for_all_blobs) as server:
            kill_at_random(server, 20, tmp_path)
        s3.assert_swept_clean(server)


@pytest.mark.heavy
@pytest.mark.parametrize("in_s3", [False, True], ids=["database", "s3"])
def test_transfers_go_on_after_kills_and_on_another_replica(database, tmp_path, in_s3):
    content, copy = noise(24 * CHUNK + 1), tmp_path / "copy"
    file, size = saved(tmp_path, content), len(content)

    def fetched():
        return sum(part.stat().st_size for part in tmp_path.glob(".copy.*.part"))

    with ExitStack() as stack:
        s3 = stack.enter_context(s3_store("seaweedfs", tmp_path)) if in_s3 else None
        first, second = stack.enter_context(
            replicas(tmp_path, database, 2, prepare=s3 and s3.for_all_blobs)
        )
        other, pool = stack.enter_context(second.admin()), stack.enter_context(ThreadPoolExecutor())

        def received():
            return sum(upload["received"] for upload in other.uploads.list())

        for transfer, progress in (
            (lambda vault: vault.uploads.add(file), received),
            (lambda vault: vault.uploads.download("file.bin", copy), fetched),
        ):
            # One client outlasts a restart. Then it gives up, and a new one asks the other replica.
            with holdout.Vault(first.url, first.token, retries=6) as patient:
                running = pool.submit(transfer, patient)
                wait_until(progress, "the first bytes")
                first.kill()
                before = progress()
                first.start()
                wait_until(lambda: progress() > before + 2 * CHUNK, "more bytes")  # noqa: B023
                first.kill()
                assert isinstance(running.exception(), holdout.Unreachable)
            reached = progress()
            assert before < reached < size
            transfer(other)
            first.start()

        assert copy.read_bytes() == content
        *_, last = other.log(action="fetch_upload")
        assert last["body"]["from"] == reached
        if s3:
            s3.assert_swept_clean(second)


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
