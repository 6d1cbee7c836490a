"""A vault without room refuses, and goes on without a restart once there is some."""

import random
import resource
from contextlib import contextmanager

import pytest

from tests.faults.crowd import Crowd
from tests.faults.disks import filled, small_disk
from tests.faults.postgres import own_postgres
from tests.support.processes import forked_server

TIMES = [1, pytest.param(15, marks=pytest.mark.heavy)]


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


@pytest.mark.parametrize("times", TIMES)
def test_a_full_disk_under_sqlite(tmp_path, times):
    with small_disk(64) as disk, forked_server(tmp_path, data=disk / "data") as server:
        run_out_of_room(server, lambda but_for: filled(disk, but_for), times, tmp_path)
        assert "SQLITE_FULL" in server.output.read_text()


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


@pytest.mark.parametrize("times", TIMES)
def test_a_full_disk_under_postgresql(tmp_path, times):
    @contextmanager
    def full(but_for):
        with filled(disk, but_for):
            yield
        postgres.revive()

    with (
        small_disk(96) as disk,
        own_postgres(disk) as postgres,
        forked_server(tmp_path, postgres.url) as server,
    ):
        run_out_of_room(server, full, times, tmp_path)
        assert "DiskFull" in server.output.read_text()
