"""How often sealing asks about clean tables, and about tables whose labels come in runs.

python benchmarks/questions.py [TABLES]
"""

import sys

import numpy as np
import polars as pl

from holdout_service.vault.sealing.checks.target_leaks import View, find_target_leaks

TARGETS = ["2 classes", "2 classes, one 3%", "10 classes", "numbers"]
SIZES = [20, 100, 1000]


def labels(kind: str, rows: int, rng: np.random.Generator) -> np.ndarray:
    if kind == "numbers":
        return rng.lognormal(size=rows)
    if kind == "2 classes, one 3%":
        return (rng.random(rows) < 0.03).astype(int)
    return rng.integers(0, int(kind.split()[0]), rows)


def is_asked(target: np.ndarray, rng: np.random.Generator, *, is_split: bool) -> bool:
    """Running ids, a date, and honest inputs: a predictive one, noise, a flag and a category."""
    rows, is_numeric = len(target), target.dtype.kind == "f"
    signal = np.log(target) if is_numeric else target
    inputs = pl.DataFrame(
        {
            "id": np.arange(rows),
            "day": pl.Series(rng.integers(19_000, 19_400, rows)).cast(pl.Date),
            "signal": signal + rng.normal(0, signal.std() + 0.5, rows),
            "noise": rng.normal(size=rows),
            "flag": rng.random(rows) < 0.1,
            "colour": rng.choice(["red", "green", "blue"], rows),
        }
    )
    table = View([pl.Series(target)], inputs[["id"]], inputs, continuous=is_numeric)
    return bool(find_target_leaks(table, has_training_rows=is_split))


def main(tables: int) -> None:
    rng = np.random.default_rng(0)
    print(f"Questions in {tables} tables, half of them sealed and half split")
    print(f"{'':28}" + "".join(f"{rows:>8,} rows" for rows in SIZES))
    for run, kinds in ((1, TARGETS), (5, TARGETS[:1]), (20, TARGETS[:1])):
        for kind in kinds:
            counts = [
                sum(
                    is_asked(labels(kind, rows // run, rng).repeat(run), rng, is_split=n % 2 == 0)
                    for n in range(tables)
                )
                for rows in SIZES
            ]
            title = kind if run == 1 else f"{kind} in runs of {run}"
            print(f"{title:28}" + "".join(f"{count:>13}" for count in counts))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
