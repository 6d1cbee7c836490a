"""Splitting and sealing a long and a wide table, against pandas and scikit-learn.

Both sides read one CSV file, cut it 80/10/10 by class, and write the parts that a user gets.
`python benchmarks/splitting.py [--rows N] [--columns N] [plain] [near] [wide]`
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import fresh_server, peak_megabytes, seconds, verdict
from sklearn.model_selection import train_test_split

parser = argparse.ArgumentParser()
parser.add_argument("--rows", type=int, default=1_600_000, help="of the long table")
parser.add_argument("--columns", type=int, default=5000, help="of the wide table")
parser.add_argument("parts", nargs="*", default=["plain", "near", "wide"])
ARGUMENTS = parser.parse_args()
ROWS = ARGUMENTS.rows


def write_texts(path: Path) -> None:
    """Posts of 4 to 22 words from a Zipf vocabulary. One in a hundred is a near-copy of another."""
    rng = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlucmfwypvbgk"))
    words = pl.Series(["".join(rng.choice(letters, rng.integers(2, 8))) for _ in range(50_000)])
    odds = 1 / np.arange(3, len(words) + 3)
    lengths = rng.integers(4, 23, ROWS)
    drawn = rng.choice(len(words), lengths.sum(), p=odds / odds.sum())
    posts = pl.DataFrame({"id": np.repeat(np.arange(ROWS), lengths), "text": words[drawn]})
    posts = posts.group_by("id", maintain_order=True).agg(pl.col("text").str.join(" "))
    copy = pl.col("text").shift(1).str.to_uppercase() + "!"
    posts.with_columns(
        text=pl.when(pl.col("id") % 100 == 99).then(copy).otherwise("text"),
        label=rng.integers(0, 2, ROWS),
    ).write_csv(path)


def write_wide(path: Path, seed: int, kinds: int) -> None:
    """100 samples: measurements only, or in turn with counts, genotypes and values with gaps."""
    rng = np.random.default_rng(seed)
    makers = (
        lambda: rng.normal(size=100).round(4),
        lambda: rng.poisson(rng.choice([0.5, 20, 3000]), 100),
        lambda: rng.choice(["AA", "AB", "BB"], 100),
        lambda: np.where(rng.random(100) < 0.1, np.nan, rng.normal(size=100).round(4)),
    )
    columns = {f"gene_{n}": makers[n % kinds]() for n in range(ARGUMENTS.columns)}
    ids = [f"sample-{seed}-{n}" for n in rng.permutation(100)]
    table = pl.DataFrame({"id": ids, **columns, "label": rng.integers(0, 2, 100)})
    table.fill_nan(None).write_csv(path)


def usual_script(folder: Path) -> None:
    table = pd.read_csv(folder / "data.csv")
    train, rest = train_test_split(table, test_size=0.2, stratify=table.label, random_state=0)
    dev, test = train_test_split(rest, test_size=0.5, stratify=rest.label, random_state=0)
    for name, part in {"train": train, "dev": dev, "test": test}.items():
        part.to_csv(folder / f"{name}.csv", index=False)


def measure(
    folder: Path, runs: int, prepare: Callable[[int], None] | None = None, **options: str | bool
) -> tuple[float, float]:
    """Our time over the script's, and the server's peak memory in GB."""
    with fresh_server() as server, server.admin() as vault:

        def ours(name: str) -> None:
            parts = vault.split(name, folder / "data.csv", target="label", quiet=True, **options)
            parts.train().save(folder / "train.csv")
            parts.dev().save(folder / "dev.csv")

        pairs = []
        for run in range(runs):
            if prepare:
                prepare(run)
            pairs.append(
                (seconds(partial(ours, f"run-{run}")), seconds(partial(usual_script, folder)))
            )
        mine, theirs = map(statistics.median, zip(*pairs, strict=True))
        print(f"Holdout {mine:.1f} s, the script {theirs:.1f} s")
        ratio = statistics.median(a / b for a, b in pairs)
        return ratio, peak_megabytes(server.process.pid) / 1024


def verdicts(folder: Path) -> Iterator[bool]:
    if {"plain", "near"} & set(ARGUMENTS.parts):
        write_texts(folder / "data.csv")
    if "plain" in ARGUMENTS.parts:
        ratio, _ = measure(folder, 3, text=False)
        yield verdict("Split and seal, in the script's time", ratio, "at most", 2)
    if "near" in ARGUMENTS.parts:
        ratio, gigabytes = measure(folder, 3, text="text")
        yield verdict("With the near-duplicate pass", ratio, "at most", 20)
        yield verdict("The server's peak memory with that pass", gigabytes, "at most", 4, " GB")
    if "wide" in ARGUMENTS.parts:
        for what, kinds in (("numbers", 1), ("mixed types", 4)):
            ratio, _ = measure(folder, 5, partial(write_wide, folder / "data.csv", kinds=kinds))
            yield verdict(f"{ARGUMENTS.columns:,} columns of {what}", ratio, "at most", 3)


with tempfile.TemporaryDirectory() as temporary:
    met = list(verdicts(Path(temporary)))
sys.exit(not all(met))
