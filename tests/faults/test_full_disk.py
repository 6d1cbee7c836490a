"""A vault without room refuses, and goes on without a restart once there is some."""

import random
import resource
from contextlib import contextmanager, nullcontext

import pytest

from tests.faults.crowd import Crowd
from tests.faults.disks import filled, small_disk
from tests.faults.postgres import own_postgres
from tests.support.buckets import s3_store
from tests.support.clients import http
from tests.support.databases import empty_database, failing_inserts
from tests.support.operating import operate, serving
from tests.support.processes import forked_server

RUNS = [
    (1, "database"),
    pytest.param(15, "database", marks=pytest.mark.heavy),
    pytest.param(5, "s3", marks=pytest.mark.heavy),
]


@pytest.fixture
def prepare(storage, tmp_path):
    """What puts a forked server's blobs in `storage`."""
    with s3_store("seaweedfs", tmp_path) if storage == "s3" else nullcontext() as s3:
        yield s3 and s3.for_all_blobs


def run_out_of_room(server, shortage, times, folder):
    """`shortage(but_for)` leaves that many bytes, so that another write fails each time."""
    draw = random.Random(times)
    with Crowd([server.url], server.token, times).at_work() as crowd:
        for time in range(times):
            crowd.wait_for("score", 2)
            with shortage(draw.randrange(100_000) if time else 0):
                crowd.wait_for("unavailable", 10)
        crowd.wait_for("score", 2)

    assert not crowd.events["cut off"]
    print(crowd.events, crowd.ledger.check(server, folder))


@pytest.mark.parametrize(("times", "storage"), RUNS)
def test_a_full_disk_under_sqlite(tmp_path, times, prepare):
    with (
        small_disk(64) as disk,
        forked_server(tmp_path, data=disk / "data", prepare=prepare) as server,
    ):
        run_out_of_room(server, lambda but_for: filled(disk, but_for), times, tmp_path)
        assert "disk is full" in server.output.read_text()


@pytest.mark.heavy
def test_a_full_disk_under_the_s3_store(tmp_path):
    with small_disk(64) as disk, s3_store("seaweedfs", tmp_path, volumes=disk) as s3:
        with forked_server(tmp_path, prepare=s3.for_all_blobs) as server:
            run_out_of_room(server, lambda _: filled(disk), 2, tmp_path)
        assert "Cannot write in the S3 storage" in server.output.read_text()
        s3.assert_swept_clean(server)


def test_a_full_disk_is_named_in_replies_and_by_commands(tmp_path):
    with small_disk(16) as disk:
        data, elsewhere = disk / "data", tmp_path / "data"
        with serving(elsewhere):
            pass
        with serving(data) as admin, http(admin) as client, filled(disk):
            replies = (client.get("/me") for _ in range(1000))
            refused = next(reply for reply in replies if not reply.is_success)
            assert (refused.status_code, refused.json()["cause"]) == (503, "disk_full")
        for but_for in (0, 100_000):
            with filled(disk, but_for):
                backup = operate("backup", "--out", disk / "file", data=elsewhere)
                assert "A disk of this machine is full" in backup.output
        with filled(disk):
            assert "A disk of this machine is full" in operate("admin-token", data=data).output


@pytest.mark.heavy
def test_a_limit_on_file_sizes_under_sqlite(tmp_path):
    """It needs no right to mount, and stops the server's own log too."""

    @contextmanager
    def limited(but_for):
        size, pid = (server.data / "vault.db-wal").stat().st_size, server.process.pid
        _, hard = before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (min(size, but_for * 20), hard))
        yield
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)

    with forked_server(tmp_path) as server:
        run_out_of_room(server, limited, 15, tmp_path)


@pytest.mark.parametrize(("times", "storage"), RUNS)
def test_a_full_disk_under_postgresql(tmp_path, times, prepare):
    @contextmanager
    def full(but_for):
        with filled(disk, but_for):
            yield
        postgres.revive()

    with (
        small_disk(96) as disk,
        own_postgres(disk) as postgres,
        forked_server(tmp_path, postgres.url, prepare=prepare) as server,
    ):
        run_out_of_room(server, full, times, tmp_path)
        assert "disk is full" in server.output.read_text()


def test_postgresqls_full_disk_is_named_in_replies_and_by_commands(tmp_path):
    with (
        empty_database("postgres", tmp_path) as url,
        serving(tmp_path, url) as admin,
        http(admin) as client,
        failing_inserts(url, "log_entries"),
    ):
        assert client.get("/me").json()["cause"] == "disk_full"
        assert (
            "PostgreSQL's disk is full"
            in operate("admin-token", data=tmp_path, database=url).output
        )
