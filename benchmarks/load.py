"""One server process under load, on loopback: logged reads, a deadline, and reads beside scoring.

    python benchmarks/load.py [--seconds 3] [reads] [deadline] [beside]

It runs on SQLite, and on PostgreSQL too if HOLDOUT_TEST_POSTGRES names one.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from harness import fresh_server, peak_megabytes, verdict

import holdout
from tests.support.clients import race
from tests.support.databases import behind_the_server, empty_database
from tests.support.servers import free_port, wait_until_ready

PATH = "/api/v1/test-sets/small"
METRICS = ["roc_auc", "log_loss", "accuracy", "f1"]


def tables(rows: int, seed: int = 0) -> tuple[bytes, bytes]:
    """Labels, and probabilities for them."""
    ids = pl.select(id="row-" + pl.int_range(rows).cast(pl.String))
    labels = np.random.default_rng(0).integers(0, 2, rows)
    chances = np.random.default_rng(seed).beta(2 + labels, 3 - labels).round(6)
    return tuple(ids.with_columns(y=it).write_csv().encode() for it in (labels, chances))


def read_times(url: str, token: str, connections: int, goes_on) -> list[float]:
    """Each read's seconds. It uses bare sockets, so that the client takes little of the CPU."""
    address = httpx.URL(url)
    request = f"GET {PATH} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
    times = []

    async def connection() -> None:
        reader, writer = await asyncio.open_connection(address.host, address.port)
        while goes_on():
            start = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            times.append(time.perf_counter() - start)
        writer.close()

    async def all_connections() -> None:
        await asyncio.gather(*(connection() for _ in range(connections)))

    asyncio.run(all_connections())
    return times


def for_seconds(seconds: float):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end


@contextmanager
def bare_server(database: str, folder: Path):
    port, output = free_port(), folder / "bare.log"
    command = [sys.executable, "-m", "uvicorn", "bare_app:app", f"--port={port}", "--no-access-log"]
    environment = os.environ | {"BARE_DATABASE": database}
    with output.open("wb") as log:
        process = subprocess.Popen(command, cwd=Path(__file__).parent, env=environment, stderr=log)
    try:
        wait_until_ready(f"http://127.0.0.1:{port}", process, output)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.terminate()
        process.wait()


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def print_postgres_share(server, vault) -> None:
    """What a logged read costs a PostgreSQL on this machine, beside what it costs the server."""
    with behind_the_server(server.database) as connection:
        ask = connection.exec_driver_sql
        backends = ask(
            "SELECT pid FROM pg_stat_activity "
            "WHERE datname = current_database() AND backend_type = 'client backend'"
        )
        groups = backends.scalars().all(), [server.process.pid]
        before = [sum(map(cpu_seconds, pids)) for pids in groups]
        count = len(read_times(server.url, vault.token, 8, for_seconds(5)))
        theirs, ours = (
            (sum(map(cpu_seconds, pids)) - start) / count * 1000
            for pids, start in zip(groups, before, strict=True)
        )
        size = ask("SELECT pg_total_relation_size('log_entries') / count(*) FROM log_entries")
        print(f"CPU a read: PostgreSQL {theirs:.2f} ms, the server {ours:.2f} ms")
        print(f"A log entry takes {size.scalar():,} bytes, with its indexes")


def reads(server, vault, folder: Path) -> bool:
    def turn(url: str, pid: int) -> tuple[float, float]:
        """Reads a second, and the server's milliseconds of CPU for each."""
        before, start = cpu_seconds(pid), time.perf_counter()
        count = len(read_times(url, vault.token, 32, for_seconds(given.seconds)))
        return count / (time.perf_counter() - start), (cpu_seconds(pid) - before) / count * 1000

    turn(server.url, server.process.pid)  # opens the server's connections
    if server.database.startswith("postgresql"):
        print_postgres_share(server, vault)
    with bare_server(server.database, folder) as bare:
        turns = np.array([(turn(server.url, server.process.pid), turn(*bare)) for _ in range(6)])[
            1:
        ]
    (ours, our_cpu), (theirs, their_cpu) = np.median(turns, axis=0)
    print(f"32 connections: {ours:,.0f} logged reads a second, and {theirs:,.0f} bare ones")
    print(f"CPU for each: {our_cpu:.2f} ms, and {their_cpu:.2f} ms")
    ratio = np.median(turns[:, 0, 0] / turns[:, 1, 0])
    return verdict("logged reads, in bare ones", ratio, "at least", 0.95)


def deadline(server, vault, _folder: Path, clients: int = 200) -> bool:
    labels, _ = tables(10_000)
    cup = vault.seal("cup", labels, metrics=METRICS, competition=True, private=0.5)
    users = [vault.users.add(f"team{number}") for number in range(clients)]
    cup.grant([user["name"] for user in users], "submitter")
    with ExitStack() as stack:
        entries = []
        for number, user in enumerate(users):
            theirs = stack.enter_context(holdout.Vault(vault.url, user["token"])).test_set("cup")
            entries.append((theirs, theirs.freeze({"model": 1}), tables(10_000, number)[1]))
        before, start = peak_megabytes(server.process.pid), time.perf_counter()
        results, _ = race(lambda theirs, spec, file: theirs.submit(spec, file), entries)
        seconds = time.perf_counter() - start
    growth = peak_megabytes(server.process.pid) - before
    print(f"{clients} clients at once: {seconds:.1f} s, and the server's peak grew {growth:.0f} MB")
    scored = sum(result.scores is not None for result in results)
    return verdict("clients that got their score", scored, "at least", clients, "")


def beside(server, vault, folder: Path, runs: int = 10) -> bool:
    large = vault.seal("large", tables(1_000_000)[0], metrics=METRICS)
    idle, busy = [], []
    for run in range(runs):
        (folder / "large.csv").write_bytes(tables(1_000_000, run)[1])
        url = f"{vault.url}/api/v1/test-sets/large/submissions/{large.freeze({'run': run}).hash}"
        time.sleep(2)  # until the last run's file has reached its place on the disk
        idle += read_times(vault.url, vault.token, 1, for_seconds(1))
        curl = ["curl", "-sfo", os.devnull, "-H", f"Authorization: Bearer {vault.token}", url]
        with subprocess.Popen([*curl, "-T", folder / "large.csv"]) as sender:
            busy += read_times(vault.url, vault.token, 1, lambda: sender.poll() is None)
        assert sender.returncode == 0
    quiet, loaded = np.percentile(idle, 99), np.percentile(busy, 99)
    print(
        f"p99 of {len(idle):,} idle reads: {quiet * 1000:.1f} ms; "
        f"of {len(busy):,} beside a million rows: {loaded * 1000:.1f} ms"
    )
    return verdict("p99 beside scoring, in the idle one", loaded / quiet, "at most", 5)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help="reads, deadline, beside")
parser.add_argument("--seconds", type=float, default=3, help="of each turn of reads")
given = parser.parse_args()
parts = [globals()[name] for name in given.parts] or [reads, deadline, beside]
kinds = ["sqlite", *["postgres"] * ("HOLDOUT_TEST_POSTGRES" in os.environ)]
verdicts = []
for kind in kinds:
    print(f"On {kind}:")
    for part in parts:
        with (
            tempfile.TemporaryDirectory() as folder,
            empty_database(kind, Path(folder)) as database,
            fresh_server(database) as server,
            server.admin() as vault,
        ):
            os.environ["HOLDOUT_HOME"] = folder
            vault.seal("small", tables(1000)[0], metrics=METRICS)
            verdicts.append(part(server, vault, Path(folder)))
sys.exit(not all(verdicts))
