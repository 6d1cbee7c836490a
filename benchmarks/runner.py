"""What a job adds to its command's own time, and what a large bundle costs.

python benchmarks/runner.py [--gigabytes 2] [--jobs 7]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
from harness import peak_megabytes, seconds, verdict
from prometheus_client.parser import text_string_to_metric_families

import holdout
from tests.support.runners import runner_process, wait_until
from tests.support.servers import running_server

COMMAND = "cut -d, -f1,2 $HOLDOUT_INPUT/inputs.csv | sed '1s/.*/id,y/' >$HOLDOUT_OUTPUT/p.csv"
SMALL_MEGABYTES = 200  # enough to fill every buffer


def make_bundle(folder: Path, megabytes: int) -> Path:
    folder.mkdir()
    with (folder / "weights.bin").open("wb") as file:
        file.writelines(os.urandom(10**6) for _ in range(megabytes))
    return folder


def transfers(url: str) -> int:
    """How many requests have carried a bundle's bytes, to the vault or from it."""
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics", trust_env=False).text)
    return sum(
        int(sample.value)
        for family in families
        for sample in family.samples
        if sample.name == "holdout_requests_total"
        and sample.labels["route"].endswith(("/content", "/bundle"))
    )


def run(test_set: holdout.TestSet, bundle: Path, command: str = COMMAND) -> float:
    return seconds(lambda: test_set.run(bundle, command=command, quiet=True))


def added_seconds(test_set: holdout.TestSet, folder: Path, number: int) -> float:
    time.sleep(1 + number % 3)  # The runner is idle.
    env = os.environ | {"HOLDOUT_INPUT": str(folder), "HOLDOUT_OUTPUT": str(folder)}
    own = seconds(lambda: subprocess.run(COMMAND, shell=True, env=env, check=True))
    job = run(test_set, folder / "empty", f"{COMMAND} # {number}")
    return job - own


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--jobs", type=int, default=7)
    options = parser.parse_args()
    rows = [f"r{row},{row % 7},{row * 5 % 11}" for row in range(10_000)]
    data = "\n".join(["id,x,y", *rows]).encode()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with running_server(folder) as server, server.admin() as admin:
            settings = {"id": "id", "target": "y", "task": "regression", "metrics": ["mae"]}
            test_set = admin.split(
                "jobs", data, hidden_inputs=True, looks=99, quiet=True, **settings
            )
            box = holdout.Vault(server.url, admin.users.add("box")["token"])
            test_set.grant("box", "runner")
            with runner_process(box, folder) as runner:
                wait_until(lambda: "Ready" in (folder / "runner.log").read_text())
                make_bundle(folder / "empty", 0)
                (folder / "inputs.csv").write_text("\n".join(rows[:1000]))
                added = [added_seconds(test_set, folder, number) for number in range(options.jobs)]

                pids = {"client": os.getpid(), "server": server.process.pid, "runner": runner.pid}
                run(test_set, make_bundle(folder / "small", SMALL_MEGABYTES))
                before = {who: peak_megabytes(pid) for who, pid in pids.items()}
                large = make_bundle(folder / "large", int(options.gigabytes * 1000))
                none = transfers(server.url)
                first = run(test_set, large)
                once = transfers(server.url)
                second = run(test_set, large, f"{COMMAND} # again")
                again = transfers(server.url) - once
                after = {who: peak_megabytes(pid) for who, pid in pids.items()}

    assert once > none, "the count of transfers misses them"
    print(f"{options.gigabytes:g} GB: {first:.1f} s, and {second:.1f} s with another command")
    print("Peaks in MB:", ", ".join(f"{who} {before[who]:.0f} to {after[who]:.0f}" for who in pids))
    growth = max(after[who] - before[who] for who in pids)
    met = [
        verdict("A job adds, as a median", statistics.median(added), "at most", 2, " s"),
        verdict(
            f"A peak's growth from a bundle of {SMALL_MEGABYTES} MB", growth, "at most", 50, " MB"
        ),
        verdict("Transfers for the bundle's second job", again, "at most", 0, ""),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
