"""Small tables, and a way to seal half of one so that the test still knows its labels."""

import numpy as np
import pandas as pd
import pytest

NUMBERS = ["a", "b", "c"]


def table(rows=400, seed=0):
    """Three numbers, with a target of each kind that depends on them."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=NUMBERS)
    frame.insert(0, "id", [f"r{n}" for n in random.permutation(rows)])
    signal = frame.a - frame.b + random.normal(size=rows)
    targets = {
        "binary": np.where(signal > 0.4, "gone", "stays"),
        "multiclass": pd.cut(signal, [-99, -0.7, 0.7, 99], labels=["low", "mid", "high"]),
        "regression": signal,
    }
    return frame, {task: np.asarray(values) for task, values in targets.items()}


def labelled(task="binary", **options):
    frame, targets = table(**options)
    return frame.assign(y=targets[task])


def seal_half(vault, name, frame, target="y", **options):
    """The sealed second half, the first half, and the second with its labels."""
    train, test = frame.iloc[: len(frame) // 2], frame.iloc[len(frame) // 2 :]
    targets = [target] if isinstance(target, str) else target
    sealed = vault.seal(
        name,
        test[["id", *targets]],
        inputs=test.drop(columns=targets),
        **{"id": "id", "target": targets, "digits": "full"} | options,
    )
    return sealed, train, test


def values(answer):
    return {metric: score.value for metric, score in answer.scores.items()}


def near(**expected):
    return pytest.approx(expected, abs=1e-6)
