"""The short cut for large plain files gives what the full reader gives."""

import numpy as np
import pytest

from holdout_service.messages import FileRefused
from holdout_service.tables.formats import plain
from tests.datasets.helpers import predict, seal

ROWS = 300
SCORES = np.random.default_rng(0).random(ROWS).tolist()
CLEAN = "id,p\n" + "".join(f"{n}.10,{p}\n" for n, p in enumerate(SCORES))
LATE = f"250.10,{SCORES[250]}"

# Each file, and whether the short cut takes it.
FILES = {
    "clean": (CLEAN, True),
    "tabs": (CLEAN.replace(",", "\t"), True),
    "no last line end": (CLEAN.strip(), True),
    "ids under another name": (CLEAN.replace("id,p", "code,p"), True),
    "a late NaN": (CLEAN.replace(LATE, "250.10,NaN"), True),
    "a late repeat": (CLEAN + "7.10,0.5\n", True),
    "a late word": (CLEAN.replace(LATE, "250.10,oops"), False),
    "a late gap": (CLEAN.replace(LATE, "250.10,"), False),
    "a late empty line": (CLEAN.replace(LATE, f"\n{LATE}"), False),
    "a late space": (CLEAN.replace(LATE, LATE.replace(",", " ,")), False),
    "a late quote": (CLEAN.replace("250.10", '"250.10"'), False),
    "a late third cell": (CLEAN.replace(LATE, f"{LATE},1"), False),
    "a late header": (CLEAN.replace(LATE, f"id,p\n{LATE}"), False),
    "a total": (CLEAN + f"Total,{sum(SCORES)}\n", False),
    "no header": (CLEAN.partition("\n")[2], False),
}


def outcome(labels, data):
    try:
        predictions = predict(labels, data)
    except FileRefused as refused:
        return refused.problems
    return predictions.digest, predictions.notes


@pytest.mark.parametrize("name", FILES)
def test_the_short_cut_changes_neither_values_nor_faults(name, monkeypatch):
    text, is_taken = FILES[name]
    truth = "id,y\n" + "".join(f"{n}.10,{n % 2}\n" for n in range(ROWS))
    labels, tables = seal(truth.encode(), "log_loss"), []
    in_full = outcome(labels, text.encode())

    def read(*arguments, read=plain.read):
        tables.append(read(*arguments))
        return tables[-1]

    monkeypatch.setattr(plain, "LEAST_BYTES", 0)
    monkeypatch.setattr(plain, "read", read)

    assert outcome(labels, text.encode()) == in_full
    assert (tables[0] is not None) == is_taken
