"""Scoring's speed and memory, against the usual local script: `python benchmarks/scoring.py`.

Name parts to run only those: speed, memory, scale, imagenet, import. `--rows N` stands in for a
million, for a quick trial; the targets are for the full size.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import fresh_server, peak_megabytes, seconds, verdict
from sklearn import metrics as sk

import holdout

parser = argparse.ArgumentParser()
parser.add_argument("--rows", type=int, default=1_000_000)
parser.add_argument("parts", nargs="*")
ARGUMENTS = parser.parse_args()
MILLION = ARGUMENTS.rows
METRICS = ["roc_auc", "log_loss", "accuracy", "f1"]


class Contest:
    """A binary task with text ids, as CSV files, and sealed in a vault."""

    def __init__(self, vault: holdout.Vault, folder: Path, rows: int) -> None:
        self.rng = np.random.default_rng(rows)
        numbers = pl.Series(self.rng.permutation(rows)).cast(pl.String).str.zfill(9)
        self.frame = pl.DataFrame({"id": "row-" + numbers, "y": self.rng.integers(0, 2, rows)})
        self.labels, self.predictions = folder / f"labels-{rows}.csv", folder / f"p-{rows}.csv"
        self.frame.write_csv(self.labels)
        self.test_set = vault.seal(f"rows-{rows}", self.labels, metrics=METRICS, looks=100)
        self.numbers = itertools.count()

    def prepare(self, *, shuffled: bool = False) -> None:
        """A new spec and new predictions, since a repeat would be replayed and not scored."""
        margins = self.rng.normal(1.5 * self.frame["y"].to_numpy() - 0.75)
        frame = self.frame.select("id", p=1 / (1 + np.exp(-margins)))
        (frame[self.rng.permutation(len(frame))] if shuffled else frame).write_csv(self.predictions)
        self.spec = self.test_set.freeze({"model": next(self.numbers)})

    def submit(self) -> None:
        result = self.test_set.submit(self.spec, self.predictions)
        assert not result.replayed
        assert "known_predictions" not in [note.code for note in result.notes]
        self.ours = [result.scores[name] for name in METRICS]

    def run_script(self) -> None:
        labels = pd.read_csv(self.labels, dtype={"id": str})
        both = labels.merge(pd.read_csv(self.predictions, dtype={"id": str}), on="id")
        y, p = both["y"], both["p"]
        self.theirs = [
            sk.roc_auc_score(y, p),
            sk.log_loss(y, p),
            sk.accuracy_score(y, p > 0.5),
            sk.f1_score(y, p > 0.5),
        ]

    def timed(self, *, shuffled: bool = False) -> float:
        self.prepare(shuffled=shuffled)
        return seconds(self.submit)


def speed(folder: Path) -> Iterator[bool]:
    with fresh_server() as server:
        contest = Contest(server.admin(), folder, MILLION)
        contest.timed()  # warms the server up
        for order, target in (("in order", 10), ("shuffled", 8)):
            pairs = []
            for _ in range(11):
                pairs.append(
                    (contest.timed(shuffled=order == "shuffled"), seconds(contest.run_script))
                )
                for score, exact in zip(contest.ours, contest.theirs, strict=True):
                    assert abs(score.value - exact) <= max(1e-4, (score.step or 0) / 2)
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            print(f"A million rows {order}: Holdout {ours:.3f} s, the script {theirs:.3f} s")
            ratio = statistics.median(script / vault for vault, script in pairs)
            yield verdict(f"Speed-up {order}", ratio, "at least", target)


def memory(folder: Path) -> Iterator[bool]:
    """From a server that has scored a few rows to its peak, sealing included."""
    with fresh_server() as server:
        Contest(server.admin(), folder, 1000).timed()
        before = peak_megabytes(server.process.pid)
        contest = Contest(server.admin(), folder, MILLION)
        for shuffled in (False, True, False, True):
            contest.timed(shuffled=shuffled)
        growth = peak_megabytes(server.process.pid) - before
    yield verdict("Peak memory's growth for a million rows", growth, "at most", 150, " MB")


def scale(folder: Path) -> Iterator[bool]:
    with fresh_server() as server:
        small = Contest(server.admin(), folder, MILLION)
        small.timed()
        before = peak_megabytes(server.process.pid)
        large = Contest(server.admin(), folder, 10 * MILLION)
        for order in ("in order", "shuffled"):
            shuffled = order == "shuffled"
            pairs = [[c.timed(shuffled=shuffled) for c in (small, large)] for _ in range(3)]
            one, ten = map(statistics.median, zip(*pairs, strict=True))
            print(f"Rows {order}: one million {one:.3f} s, ten million {ten:.3f} s")
            ratio = statistics.median(b / a for a, b in pairs)
            yield verdict(f"Ten million against one million {order}", ratio, "at most", 13)
        growth = (peak_megabytes(server.process.pid) - before) / 9
    yield verdict("Peak memory for each further million rows", growth, "at most", 400, " MB")


def imagenet(folder: Path) -> Iterator[bool]:
    """100,000 shuffled rows of 1,000 probabilities, as float64 in Parquet."""
    rng, rows, classes = np.random.default_rng(0), MILLION // 10, [f"n{n:08}" for n in range(1000)]
    ids = pl.Series("id", [f"val_{n:08}.jpg" for n in range(rows)])
    truth = rng.permutation(rows) % len(classes)
    matrix = rng.random((len(classes), rows))
    matrix[truth, np.arange(rows)] *= 1.5
    matrix /= matrix.sum(axis=0)
    file = folder / "imagenet.parquet"
    pl.DataFrame([ids, *map(pl.Series, classes, matrix)]).write_parquet(file)
    labels = pl.DataFrame([ids, pl.Series("y", classes).gather(truth)])[rng.permutation(rows)]
    with fresh_server() as server:
        metrics = ["accuracy", "accuracy@5", "log_loss"]
        test_set = server.admin().seal("imagenet", labels, metrics=metrics)
        spec, results = test_set.freeze({"model": "noise"}), []
        taken = seconds(lambda: results.append(test_set.submit(spec, file)))
        peak = peak_megabytes(server.process.pid)
    assert abs(results[0].scores["accuracy"].value - (matrix.argmax(axis=0) == truth).mean()) < 1e-3
    print(f"ImageNet's size, a file of {file.stat().st_size / 2**20:.0f} MB: {taken:.1f} s")
    yield verdict("Peak memory for ImageNet's size", peak / 1024, "at most", 3, " GB")


def importing(folder: Path) -> Iterator[bool]:
    """Both from bytecode, as pip installs them. A checkout may have none."""
    env = os.environ | {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
    code = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"

    def in_new_python(module: str) -> float:
        return float(subprocess.check_output([sys.executable, "-c", code.format(module)], env=env))

    in_new_python("holdout, httpx")
    pairs = [(in_new_python("holdout; holdout.Vault"), in_new_python("httpx")) for _ in range(11)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(f"import holdout {ours:.3f} s, import httpx {theirs:.3f} s")
    ratio = statistics.median(a / b for a, b in pairs)
    yield verdict("import holdout against import httpx", ratio, "at most", 1.5)


PARTS = {
    "speed": speed,
    "memory": memory,
    "scale": scale,
    "imagenet": imagenet,
    "import": importing,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        verdicts = [met for part in ARGUMENTS.parts or PARTS for met in PARTS[part](Path(scratch))]
    sys.exit(not all(verdicts))
