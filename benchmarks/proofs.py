"""Appends, proofs, exports and verification, on a log of a million entries.

Of each twenty entries, one freezes a spec, one scores it, and the rest are reads.
"""

import argparse
import hashlib
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import httpx
import ijson
from harness import fresh_server, paired, peak_megabytes, verdict

import holdout
from holdout.protocol import specs
from holdout.protocol.actions import EVERYONE, Action
from tests.support.clients import http

SHORT = 1000
BATCH = 10_000
SCORES = {"accuracy": {"value": 0.75, "low": 0.657, "high": 0.825}}


def fill(runtime: Any, log_id: str, size: int) -> None:
    """The rows that as many requests would leave, without waiting for as many commits."""
    from sqlalchemy import insert

    from holdout_service.audit.appending import Event, append, lock_log
    from holdout_service.store.schema import Look, Opens, Spec

    by = {"actor": "admin", "token": "0" * 12, "entrant": EVERYONE}
    of_set = {"test_set_id": log_id, "entrant": EVERYONE}
    for start in range(0, size, BATCH):
        now, events, frozen, looks = runtime.clock(), [], [], []
        for number in range(start // 20 + 1, min(start + BATCH, size) // 20 + 1):
            text = specs.canonical({"model": "xgboost", "params": {"depth": 6}, "seed": number})
            spec, mark = specs.hash_of(text), hashlib.sha256(text).digest()
            body = {"scores": SCORES, "predictions_fingerprint": mark.hex(), "by_custodian": True}
            events += [
                Event(
                    Action.FREEZE, body={"name": None}, opens=Opens.IN_CONFIDENCE, spec=spec, **by
                ),
                Event(
                    Action.SUBMIT, body=body, opens=Opens.WITH_SCORE, spec=spec, look=number, **by
                ),
                *[Event(Action.SHOW, **by)] * 18,
            ]
            frozen.append({"hash": spec, "pipeline": text.decode()})
            looks.append({"number": number, "fingerprint": mark})
        with runtime.database.write() as session:
            append(session, lock_log(session, log_id), now, events)
            spec_row = {"declared": {}, "frozen_by": "admin", "frozen_at": now}
            session.execute(insert(Spec).values(of_set | spec_row), frozen)
            look_row = {"spent_at": now, "scores": SCORES, "score_notes": [], "signed_score": 0.75}
            session.execute(insert(Look).values(of_set | look_row | {"is_shown": True}), looks)


def appends(runtime: Any, log_id: str) -> Callable[[], None]:
    from holdout_service.audit.appending import Event

    def run() -> None:
        for _ in range(10):
            runtime.recorder.record(log_id, Event(Action.SHOW, actor="admin"))

    return run


def requests(client: httpx.Client, name: str, size: int, kind: str) -> Callable[[], None]:
    """Proofs for random entries, as a client gets them."""
    rng, parameter = random.Random(1), "index" if kind == "inclusion" else "old"

    def run() -> None:
        for index in rng.sample(range(1, size), 10):
            path = f"/test-sets/{name}/proofs/{kind}"
            client.get(path, params={parameter: index}).raise_for_status()

    return run


def proofs(runtime: Any, log_id: str, size: int, kind: str) -> Callable[[], None]:
    """The tree's share of such a request. Twice as deep a tree has twice as many hashes."""
    from holdout_service.audit import proving

    rng = random.Random(0)

    def run() -> None:
        for index in rng.sample(range(1, size), 10):
            with runtime.database.read() as session:
                now = proving.size_of(session, log_id)
                if kind == "inclusion":
                    proving.inclusion_proofs(session, log_id, [index], now)
                else:
                    proving.consistency_proof(session, log_id, index, now)

    return run


def compare(what: str, on_long: Callable[[], None], on_short: Callable[[], None]) -> bool:
    slow, fast, ratio = paired(on_long, on_short, runs=31)  # of ten each
    return verdict(f"{what}, {slow * 100:.2f} against {fast * 100:.2f} ms", ratio, "at most", 1.5)


def parse_and_hash(path: Path, _key: str) -> None:
    """The least that any verifier does: it neither reads a leaf nor builds the tree."""
    with path.open("rb") as file:
        for entry in ijson.items(file, "entries.item"):
            hashlib.sha256(b"\0" + entry["leaf"].encode()).digest()
            hashlib.sha256(bytes.fromhex(entry["salt"]) + entry["body"].encode()).digest()


def verify(path: Path, key: str) -> None:
    holdout.verify(path, key=key)


def measured(job: Callable[..., object], *arguments: object) -> tuple[float, float]:
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start, peak_megabytes(os.getpid())


def alone(job: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """A job's processor seconds and peak megabytes, in a new process without the server."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measured, job, *arguments).result()


def export(url: str, token: str, path: Path) -> None:
    holdout.Vault(url, token).test_set("long").export(path)


def main(size: int, database: str | None, folder: Path) -> bool:
    from holdout_service.settings import Settings
    from holdout_service.vault.startup import open_vault

    os.environ["HOLDOUT_HOME"] = str(folder)
    met, path = [], folder / "export.json"
    with fresh_server(database) as server, server.admin() as vault:
        runtime = open_vault(Settings(data=server.data, database=database))
        long, short = (
            vault.seal(name, [0, 1] * 50, metrics=["accuracy"], looks=size).info["id"]
            for name in ("long", "short")
        )
        fill(runtime, long, size)
        fill(runtime, short, SHORT)
        print(f"Logs of {size:,} and of {SHORT:,} entries")
        met.append(compare("A durable append", appends(runtime, long), appends(runtime, short)))
        with http(vault) as client:
            for kind in ("inclusion", "consistency"):
                asked = requests(client, "long", size, kind), requests(client, "short", SHORT, kind)
                met.append(compare(f"A proof of {kind}", *asked))
                made = proofs(runtime, long, size, kind), proofs(runtime, short, SHORT, kind)
                slow, fast, ratio = paired(*made, runs=31)
                print(f"  in the tree, {slow * 100:.2f} against {fast * 100:.2f} ms: {ratio:.2f}×")
        runtime.database.close()

        before, start = peak_megabytes(server.process.pid), time.perf_counter()
        _, peak = alone(export, vault.url, vault.token, path)
        print(
            f"Export: {path.stat().st_size / 2**20:,.0f} MB, {time.perf_counter() - start:.1f} s. "
            f"The server's peak went from {before:.0f} to "
            f"{peak_megabytes(server.process.pid):.0f} MB; the client's was {peak:.0f} MB."
        )
        key = vault.key()

    runs = [(alone(parse_and_hash, path, key), alone(verify, path, key)) for _ in range(3)]
    (floor, _), (taken, peak) = sorted(runs, key=lambda run: run[1][0] / run[0][0])[1]  # the median
    what = f"Verifying, {taken:.1f} s against {floor:.1f} s to parse and hash"
    met.append(verdict(what, taken / floor, "at most", 5))
    met.append(verdict("Its peak memory", peak, "at most", 1000, " MB"))
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--database", help="An empty PostgreSQL database; by default SQLite.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(options.entries, options.database, Path(scratch)))
