"""Tables to split, as pandas frames."""

import numpy as np
import pandas as pd
import pytest

# For a rule in which the kind of database plays no part.
on_one_database = pytest.mark.parametrize("vault", ["sqlite"], indirect=True)


def people(rows=400, seed=0):
    """Ids, features of each kind, five rows a street, a day each, and a 30% class."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"p{row:04}" for row in rng.permutation(rows)],
            "street": [f"h{row // 5}" for row in range(rows)],
            "day": pd.date_range("2024-01-01", periods=rows).strftime("%Y-%m-%d"),
            "age": rng.integers(18, 90, rows),
            "income": rng.lognormal(10, 1, rows).round(2),
            "churned": rng.permutation(np.where(np.arange(rows) < 0.3 * rows, "yes", "no")),
        }
    )


def visits(patients=100, seed=0):
    """Six rows a patient, who has one random label and a feature that is all but their own."""
    rng = np.random.default_rng(seed)
    patient = np.arange(6 * patients) // 6
    return pd.DataFrame(
        {
            "id": np.arange(len(patient)),
            "patient_id": [f"P{number:03}" for number in patient],
            "x": (rng.normal(size=patients)[patient] + rng.normal(0, 1e-3, len(patient))).round(8),
            "y": rng.integers(0, 2, patients)[patient],
        }
    )


def sentences(count, seed=0):
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(2000)]
    return [" ".join(rng.choice(words, 12)) for _ in range(count)]


def parts_of(test_set):
    """Train, dev and the test inputs."""
    inputs = test_set.inputs(test_set.freeze({"to": "see the inputs"}))
    return test_set.train().to_pandas(), test_set.dev().to_pandas(), inputs.to_pandas()
