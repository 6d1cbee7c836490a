"""Every worker of a distributed job runs the same lines."""

import json
import multiprocessing
import os
import pickle
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support.data import LABELS, predictions

WORKER = """
import json, sys, holdout
sealed, predictions = holdout.Vault().test_set(sys.argv[1]), sys.argv[2].encode()
print("ready", flush=True)
input()
result = sealed.submit(sealed.freeze({"model": "net", "epochs": 3}), predictions)
print(json.dumps(result.raw))
"""


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.heavy)])
def test_eight_workers_spend_one_look(_vault_on, kind, name):  # noqa: PT019
    vault = _vault_on(kind)
    sealed = vault.seal(name, LABELS, metrics=["accuracy"])
    env = os.environ | {"HOLDOUT_URL": vault.url, "HOLDOUT_TOKEN": vault.token}
    rows = list(predictions(10).items())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
    with ExitStack() as stack:
        # Each gathers the rows in its own order.
        gathered = (json.dumps(dict(rows[rank:] + rows[:rank])) for rank in range(8))
        commands = ([sys.executable, "-c", WORKER, name, each] for each in gathered)
        workers = [stack.enter_context(subprocess.Popen(it, **pipes)) for it in commands]
        assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 8
        for worker in workers:
            print(file=worker.stdin, flush=True)
        results = [json.loads(worker.stdout.read()) for worker in workers]

    assert sorted(result["replayed"] for result in results) == [False] + [True] * 7
    assert {(it["look"], it["scores"]["accuracy"]["value"]) for it in results} == {(1, 0.9)}
    assert sealed.looks_left == 19


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
def test_forked_workers_do_not_read_each_others_replies(sqlite_vault, name):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])
    hashes = [sealed.freeze({"rank": rank}).hash for rank in range(4)]

    def work(own):
        os._exit(any(sealed.spec(own).hash != own for _ in range(5)))

    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=work, args=(own,), daemon=True) for own in hashes]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(30)
    assert [worker.exitcode for worker in workers] == [0] * 4


def test_a_test_set_can_be_handed_to_a_spawned_worker(sqlite_vault, name):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])
    handed, spec = pickle.loads(pickle.dumps((sealed, sealed.freeze({"model": "m"}))))
    assert handed.submit(spec, predictions(0)).look == 1
