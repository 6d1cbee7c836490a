"""What dead receivers cost a request, and how soon a live one hears.

    python benchmarks/notices.py [--seconds 45]

Two servers take turns. One has no subscription; the other has receivers on loopback that never
answer, or that refuse the connection. It runs on SQLite, and on PostgreSQL too if
HOLDOUT_TEST_POSTGRES names one.
"""

import argparse
import os
import socket
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from harness import fresh_server, seconds, verdict

import holdout
from tests.support.databases import empty_database
from tests.support.receivers import receiving

ROWS, USERS = 1000, 5  # Each user has ten subscriptions.
LABELS = np.random.default_rng(0).integers(0, 2, ROWS)


def sealed(stack: ExitStack, kind: str) -> tuple[holdout.Vault, holdout.TestSet]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    database = stack.enter_context(empty_database(kind, folder))
    server = stack.enter_context(fresh_server(database, HOLDOUT_NOTICE_HOSTS="127.0.0.1"))
    vault = stack.enter_context(server.admin())
    return vault, vault.seal("churn", LABELS, metrics=["accuracy"], looks=10_000)


def subscribe_the_dead(stack: ExitStack, vault: holdout.Vault, churn: holdout.TestSet) -> None:
    silent = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096))
    closed = stack.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    for number in range(USERS):
        user = vault.users.add(f"user{number}")
        churn.grant(user["name"], "reviewer")
        with holdout.Vault(vault.url, user["token"]) as theirs:
            for path, receiver in enumerate([silent, closed] * 5):
                url = f"http://127.0.0.1:{receiver.getsockname()[1]}/{path}"
                theirs.test_set("churn").notify(url)


def turn(churn: holdout.TestSet, seed: int) -> tuple[float, float]:
    """The seconds of a submission, and of a read."""
    spec, guesses = churn.freeze({"seed": seed}), np.random.default_rng(seed).integers(0, 2, ROWS)
    return seconds(partial(churn.submit, spec, guesses)), seconds(churn.refresh)


def measure(stack: ExitStack, kind: str) -> bool:
    (_, plain), (vault, heard) = sealed(stack, kind), sealed(stack, kind)
    subscribe_the_dead(stack, vault, heard)
    turns, end = [], time.monotonic() + given.seconds
    while time.monotonic() < end:
        order = (-1) ** len(turns)
        turns.append([turn(churn, len(turns)) for churn in (plain, heard)[::order]][::order])
    dead = heard.subscriptions()
    causes = {it.problem and it.problem["cause"] for it in dead}
    assert causes == {"timeout", "unreachable"}, (
        f"not all have failed yet, so run it longer: {causes}"
    )
    print(f"{len(turns)} turns, {len(dead)} dead, {sum(it.failures for it in dead)} attempts")

    is_met = True
    for request, (without, beside) in zip(("submission", "read"), np.array(turns).T, strict=True):
        print(f"a {request} with none: {np.median(without) * 1000:.1f} ms")
        is_met &= verdict("  beside them", np.median(beside / without), "at most", 1.1)
        print(f"  in all, which counts any stall: {beside.sum() / without.sum():.2f}×")

    live, delays = stack.enter_context(receiving()), []
    heard.notify(live.url, on="look")
    for count, pause in enumerate(np.random.default_rng(0).uniform(0, 1, 15), 1):
        time.sleep(pause)
        turn(heard, len(turns) + count)
        delays.append(seconds(partial(live.wait_for, count)))
    print(f"a live one hears after {np.median(delays):.2f} s, and at most {max(delays):.2f} s")
    return is_met


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=45, help="of turns, on each database")
given, verdicts = parser.parse_args(), []
for kind in ["sqlite", *["postgres"] * ("HOLDOUT_TEST_POSTGRES" in os.environ)]:
    print(f"On {kind}:")
    with ExitStack() as stack:
        os.environ["HOLDOUT_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        verdicts.append(measure(stack, kind))
sys.exit(not all(verdicts))
