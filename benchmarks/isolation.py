"""What one user's worst requests cost another user: reads, /health and a submission beside each.

    python benchmarks/isolation.py [--scale 0.1] [--seconds 4] [CASE ...]

Each case gets a new server on SQLite, with default settings but for the rate limit.
"""

import argparse
import gzip
import io
import itertools
import json
import multiprocessing
import os
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.client import HTTPResponse

import httpx
import numpy as np
import polars as pl
from harness import fresh_server, peak_megabytes, verdict

import holdout

ROWS = 100
LABELS = {f"r{row}": row % 2 for row in range(ROWS)}
FORKS = multiprocessing.get_context("fork")

# Is given the round's number, sends its requests, and says what came of them.
Load = Callable[[int], object]
CASES: dict[str, Callable[["Scene"], Load]] = {}


@dataclass
class Scene:
    vault: holdout.Vault  # the admin, who has sealed "small" and causes the load
    scale: float

    def sized(self, full: int) -> int:
        return max(1, int(full * self.scale))

    def post(self, path: str, **request) -> str:
        """Send one request, without retries. Returns its status, and why it was refused."""
        headers = {"Authorization": f"Bearer {self.vault.token}"}
        with httpx.Client(headers=headers, timeout=600, trust_env=False, verify=False) as client:
            reply = client.post(f"{self.vault.url}/api/v1{path}", **request)
        answer = reply.json()
        reasons = [problem["code"] for problem in answer.get("problems", ())]
        return " ".join([str(reply.status_code), *reasons, answer.get("limit", "")]).strip()


def case(prepare: Callable[[Scene], Load]) -> Callable[[Scene], Load]:
    """Add a case. It prepares what it needs, and returns the load, which runs in rounds."""
    CASES[prepare.__name__] = prepare
    return prepare


CHECKS = "/test-sets/small/checks"
PREDICTIONS = "".join(f"{key},{label}\n" for key, label in LABELS.items())


def four_at_once(send: Callable[[], str]) -> str:
    with ThreadPoolExecutor(4) as pool:
        return ", ".join(pool.map(lambda _: send(), range(4)))


@case
def long_name(scene: Scene) -> Load:
    file = gzip.compress(f"id,{'a_' * scene.sized(2_500_000)}\n{PREDICTIONS}".encode())
    return lambda _: four_at_once(lambda: scene.post(CHECKS, content=file))


@case
def many_rows(scene: Scene) -> Load:
    file = gzip.compress(b"id,y\n" + b"a,1\n" * scene.sized(19_900_000))
    return lambda _: scene.post(CHECKS, content=file)


@case
def new_keys(scene: Scene) -> Load:
    labels = {f"r{row}": row % 2 for row in range(scene.sized(9000))}
    scene.vault.seal("keyed", labels, metrics=["accuracy"])
    file = json.dumps([{key: label} for key, label in labels.items()]).encode()
    return lambda _: scene.post("/test-sets/keyed/checks", content=file)


@case
def large_files(scene: Scene) -> Load:
    """Four that unpack to 2 GiB, for a set with enough rows that they are read."""
    labels = {f"r{row}": row % 2 for row in range(4096)}
    scene.vault.seal("large", labels, metrics=["accuracy"])
    remark = gzip.compress(b"x" * scene.sized(2**31 // len(labels) - 16) + b"\n")
    rows = (gzip.compress(f"{key},{label},".encode()) + remark for key, label in labels.items())
    file = gzip.compress(b"id,y,remark\n") + b"".join(rows)
    return lambda _: four_at_once(lambda: scene.post("/test-sets/large/checks", content=file))


@case
def printed_list(scene: Scene) -> Load:
    file = str(["cat", "dog"] * scene.sized(1_000_000)).encode()
    return lambda _: scene.post(CHECKS, content=file)


@case
def long_text(scene: Scene) -> Load:
    inputs = "".join(f"{key},some words about the row {key}\n" for key in LABELS)
    scene.vault.seal("texts", LABELS, inputs=f"id,text\n{inputs}".encode(), metrics=["accuracy"])
    words = " ".join(f"w{number:06}" for number in range(scene.sized(2_500_000)))
    file = f"id,text\nt1,{words}\n".encode()
    return lambda _: scene.post("/test-sets/texts/leak-checks", content=file)


@case
def many_people(scene: Scene) -> Load:
    """In teams of two, who get a role on the very set that is being read."""

    def load(round_: int) -> str:
        rows = (f"u{round_}-{n},t{round_}-{n // 2}\n" for n in range(scene.sized(10_000)))
        return scene.post("/user-imports?grant=small", content=f"user,team\n{''.join(rows)}")

    return load


@case
def large_plan(scene: Scene) -> Load:
    scene.vault.seal("planned", LABELS, metrics=["accuracy"], looks=1_000_000)
    seeds = list(range(scene.sized(1000)))
    return lambda round_: scene.post(
        "/test-sets/planned/plans", json={"arms": {"arm": {"round": round_}}, "seeds": seeds}
    )


@case
def large_seal(scene: Scene) -> Load:
    """A million rows, with 200 MB of inputs that do not compress."""
    count, rng = scene.sized(1_000_000), np.random.default_rng(0)
    ids = pl.select(id="row-" + pl.int_range(count).cast(pl.String))
    inputs = io.BytesIO()
    ids.hstack(pl.DataFrame(rng.random((count, 25)))).write_parquet(inputs)
    files = {
        "labels": ids.with_columns(y=rng.integers(0, 2, count)).write_csv().encode(),
        "inputs": inputs.getvalue(),
    }

    def load(round_: int) -> str:
        settings = json.dumps({"name": f"large-{round_}", "metrics": ["accuracy"]})
        return scene.post("/test-sets", files={"settings": settings, **files})

    return load


class Reader:
    """Times requests on a bare socket, so that the client takes little of the CPU."""

    def __init__(self, url: str, token: str) -> None:
        address = httpx.URL(url)
        self._socket = socket.create_connection((address.host, address.port))
        self._headers = f"HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n"

    def seconds(self, path: str) -> float:
        start = time.perf_counter()
        self._socket.sendall(f"GET {path} {self._headers}".encode())
        reply = HTTPResponse(self._socket)
        reply.begin()
        body = reply.read()
        assert reply.status == 200, body
        return time.perf_counter() - start

    def sample(self, goes_on: Callable[[], bool]) -> np.ndarray:
        """Return the seconds of a read and of /health, in turns: shape (turns, 2)."""
        times = []
        while goes_on() or not times:
            times.append([self.seconds("/api/v1/test-sets/small"), self.seconds("/health")])
            time.sleep(0.002)
        return np.array(times)


def for_seconds(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end


def run_rounds(load: Load, seconds: float) -> None:
    goes_on, start = for_seconds(seconds), time.perf_counter()
    for rounds in itertools.count(1):
        outcome = load(rounds)
        if not goes_on():
            break
    print(f"  {(time.perf_counter() - start) / rounds:.2f} s a round: {outcome}", flush=True)


def submit(test_set: holdout.TestSet, spec, after: float) -> None:
    time.sleep(after)
    start = time.perf_counter()
    assert test_set.submit(spec, LABELS).scores["accuracy"].value == 1
    print(f"  the other user's submission: {time.perf_counter() - start:.2f} s", flush=True)


def measure(name: str, scale: float, seconds: float) -> bool:
    print(f"{name}:", flush=True)
    with fresh_server() as server, server.admin() as vault:
        os.environ["HOLDOUT_HOME"] = str(server.data.parent)
        token = vault.users.add("other")["token"]
        small = vault.seal("small", LABELS, metrics=["accuracy"])
        small.grant("other", "submitter")
        theirs = holdout.Vault(vault.url, token, retries=0).test_set("small")
        theirs.submit(theirs.freeze({"model": 0}), dict.fromkeys(LABELS, 0))  # loads what it needs
        spec, load = theirs.freeze({"model": 1}), CASES[name](Scene(vault, scale))

        reader = Reader(vault.url, token)
        reader.sample(for_seconds(0.3))
        idle = reader.sample(for_seconds(seconds / 2))
        # In processes of their own, or they would hold this one's GIL while it times.
        sender = FORKS.Process(target=run_rounds, args=(load, seconds))
        submitter = FORKS.Process(target=submit, args=(theirs, spec, seconds / 4))
        sender.start()
        submitter.start()
        busy = reader.sample(sender.is_alive)
        submitter.join()
        print(f"  the server's peak: {peak_megabytes(server.process.pid):,.0f} MB")

    verdicts = [sender.exitcode == submitter.exitcode == 0]
    for column, what in enumerate(("reads", "/health")):
        quiet, loaded = (np.percentile(times[:, column], 99) * 1000 for times in (idle, busy))
        slowest = busy[:, column].max() * 1000
        figures = f"{quiet:.1f} ms idle, {loaded:.1f} ms of {len(busy):,}, slowest {slowest:.0f} ms"
        verdicts.append(verdict(f"  p99 of {what} ({figures})", loaded / quiet, "at most", 5))
    return all(verdicts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="of each request's size")
    parser.add_argument("--seconds", type=float, default=4, help="the least that a load lasts")
    given = parser.parse_args()
    met = [measure(name, given.scale, given.seconds) for name in given.cases or CASES]
    sys.exit(not all(met))
