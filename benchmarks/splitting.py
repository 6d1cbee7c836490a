"""Splitting and sealing 1.6 million short texts, against pandas and scikit-learn.

Both sides read one CSV file, cut it 80/10/10 by class, and write the parts that a user gets.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import fresh_server, paired, peak_megabytes, verdict
from sklearn.model_selection import train_test_split

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 1_600_000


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


def usual_script(folder: Path) -> None:
    table = pd.read_csv(folder / "posts.csv")
    train, rest = train_test_split(table, test_size=0.2, stratify=table.label, random_state=0)
    dev, test = train_test_split(rest, test_size=0.5, stratify=rest.label, random_state=0)
    for name, part in {"train": train, "dev": dev, "test": test}.items():
        part.to_csv(folder / f"{name}.csv", index=False)


def measure(folder: Path, runs: int, **options: str | bool) -> tuple[float, float]:
    """Our time over the script's, and the server's peak memory in GB."""
    names = (f"posts-{number}" for number in itertools.count())
    with fresh_server() as server, server.admin() as vault:

        def ours() -> None:
            data = folder / "posts.csv"
            posts = vault.split(next(names), data, target="label", quiet=True, **options)
            posts.train().save(folder / "train.csv")
            posts.dev().save(folder / "dev.csv")

        mine, theirs, ratio = paired(ours, lambda: usual_script(folder), runs)
        print(f"Holdout {mine:.1f} s, the script {theirs:.1f} s, with {options}")
        return ratio, peak_megabytes(server.process.pid) / 1024


with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    write_texts(folder / "posts.csv")
    plain, _ = measure(folder, 3, text=False)
    careful, gigabytes = measure(folder, 3, text="text")
    verdicts = [
        verdict("split and seal, in the script's time", plain, "at most", 2),
        verdict("with the near-duplicate pass", careful, "at most", 20),
        verdict("the server's peak memory with that pass", gigabytes, "at most", 4, " GB"),
    ]
sys.exit(not all(verdicts))
