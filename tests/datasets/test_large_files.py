"""The ways that are taken only for many rows give what the usual ones give."""

import hashlib

import numpy as np
import polars as pl
import pytest

from holdout_service import datasets
from holdout_service.ids import pairing
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused
from holdout_service.splits import orders_of
from holdout_service.tables.formats import plain

ROWS = [f"r{n:02},0.{n + 1:03}7" for n in range(20)]
PLAIN = {
    "in order": ["id,p", *ROWS],
    "reversed": ["id,p", *ROWS[::-1]],
    "an index": [",id,p", *(f"{n},{row}" for n, row in enumerate(ROWS))],
    "classes beside": ["id,p,prediction", *(f"{row},0" for row in ROWS)],
    "an unknown id": ["id,p", *ROWS[:-1], "x,0.5"],
    "a total for a row": ["id,p", *ROWS[:-1], "total,0.5"],
    "a repeated id": ["id,p", *ROWS[:-1], ROWS[0]],
    **{cell: ["id,p", *ROWS[:-1], f"r19,{cell}"] for cell in ("1", "1e-3", ".5", "nan", "1e40")},
}
OTHER = {
    "units": ["id,p", "-,(share)", *ROWS[:-1]],
    "a title": ["scores", "id,p", *ROWS[:-1]],
    "a second header": ["id,p", *ROWS[:10], "id,p", *ROWS[11:]],
    "an empty line": ["id,p", *ROWS[:10], "", *ROWS[11:]],
    "padding": ["id,p", *ROWS[:-1], "r19 ,0.5"],
    "quotes": ["id,p", *ROWS[:-1], '"r19",0.5'],
    "classes": ["id,p", *(f"{row[:3]},1" for row in ROWS)],
    **{
        cell: ["id,p", *ROWS[:-1], f"r19,{cell}"] for cell in ("", "NA", "0,5", "5%", "0.5x", "1_0")
    },
}


@pytest.mark.parametrize("case", [*PLAIN, *OTHER])
def test_the_short_way_through_scores_changes_no_result(case, monkeypatch):
    lines = ["id,y", *(f"{row[:3]},{n % 2}" for n, row in enumerate(ROWS))]
    options = datasets.LabelOptions(metrics=("roc_auc",))
    labels = datasets.read_labels("\n".join(lines).encode(), options, Limits())
    file, read, tables = "\n".join((PLAIN | OTHER)[case]).encode(), plain.read, []

    def outcome():
        try:
            found = datasets.read_predictions([file], labels.layout, labels.ids, Limits())
        except FileRefused as refusal:
            return refusal.problems
        return found.predicted.scores.tolist(), found.digest, found.notes

    usual = outcome()
    monkeypatch.setattr(plain, "LEAST_BYTES", 0)
    monkeypatch.setattr(plain, "read", lambda *given: tables.append(read(*given)) or tables[-1])

    assert outcome() == usual
    assert (tables[0] is not None) == (case in PLAIN)


def test_ids_whose_hashes_collide_are_left_to_the_exact_look_up(monkeypatch):
    sealed = pl.Series(list("abcd"))
    codes = {"a": 1 << 60, "b": 1 << 60, "c": 2 << 60, "d": 3 << 60, "x": 4 << 60}
    monkeypatch.setattr(pairing, "hashes", lambda ids: np.array([codes[i] for i in ids], np.uint64))

    assert pairing.pair_by_hash(pl.Series(list("xcba")), sealed).tolist() == [-1, 2, -1, -1]


def test_many_ids_are_sorted_and_digested_as_few_are():
    rng = np.random.default_rng(0)
    ids = [f"é{number}" for number in rng.permutation(70_000)]
    frame = pl.DataFrame({"id": ids, "y": rng.choice(["no", "yes"], len(ids))})
    labels = datasets.read_labels(frame.write_csv().encode(), datasets.LabelOptions(), Limits())
    ordered = frame.sort("id").with_columns(pl.col("y").replace({"no": "0", "yes": "1"}))

    by_machine, by_person = (frame["id"][order].to_list() for order in orders_of(frame["id"]))

    assert by_machine == sorted(ids)
    assert by_person == [f"é{number}" for number in range(len(ids))]
    whole = b"".join(map(datasets.canonical_bytes, ordered))
    assert labels.digest() == hashlib.sha256(whole).digest()
