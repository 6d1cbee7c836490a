"""Each task from sealing to its score on a real server, against the reference tools."""

import io
import json
import zipfile

import jiwer
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import pytrec_eval
import sacrebleu
from hatchling.builders.wheel import WheelBuilder
from scipy import special, stats
from seqeval import metrics as seqeval
from sklearn import metrics as sk

import holdout
from holdout_service.metrics.task import installed_plug_ins
from tests.metrics.test_plug_ins import EXAMPLE
from tests.support.clients import http
from tests.support.messages import codes

ROWS = 120
RNG = np.random.default_rng(0)
IDS = [f"r{n:03}" for n in RNG.permutation(ROWS)]
Y = RNG.integers(0, 2, ROWS)
P = special.expit(RNG.normal(2 * Y - 1))


def by_id(values):
    return dict(zip(IDS, values, strict=True))


def scored(vault, name, labels, predictions, expected, **options):
    """Seal and submit, and hold each metric to its `expected` value."""
    test_set = vault.seal(name, labels, metrics=list(expected), digits="full", **options)
    result = test_set.submit(test_set.freeze({"model": "any"}), predictions)
    found = {metric: score.value for metric, score in result.scores.items()}
    assert found == pytest.approx(expected, abs=1e-9)
    return test_set, result


def test_multiclass_probabilities(vault, name):
    classes = ["cat", "dog", "fox", "owl"]
    y, p = RNG.choice(classes, ROWS), RNG.dirichlet(np.ones(4), ROWS)
    predictions = pd.DataFrame(p, columns=classes).assign(id=IDS).iloc[::-1, ::-1]
    expected = {
        "log_loss": sk.log_loss(y, p),
        "accuracy@2": sk.top_k_accuracy_score(y, p, k=2),
        "f1_macro": sk.f1_score(y, np.take(classes, p.argmax(axis=1)), average="macro"),
        "roc_auc": sk.roc_auc_score(y, p, multi_class="ovr"),
    }

    scored(vault, name, by_id(y.tolist()), predictions, expected)


def test_multilabel_lists_against_columns(sqlite_vault, name):
    y, p = RNG.random((ROWS, 3)) < 0.4, RNG.random((ROWS, 3))
    labels = by_id([np.compress(row, list("abc")).tolist() for row in y])
    expected = {
        "f1_micro": sk.f1_score(y, p > 0.5, average="micro"),
        "hamming_loss": sk.hamming_loss(y, p > 0.5),
        "roc_auc": sk.roc_auc_score(y, p),
    }

    scored(sqlite_vault, name, labels, pd.DataFrame(p, IDS, list("abc")), expected)


def test_several_targets_with_ids_of_two_columns_in_shards(vault, name, tmp_path):
    y, p = RNG.normal(size=(2, ROWS, 2))
    keys = {"shop": np.arange(ROWS) % 11, "day": np.arange(ROWS) // 11}
    labels, whole = (pd.DataFrame(it, columns=["low", "high"]).assign(**keys) for it in (y, p))
    shards = [tmp_path / "0.csv.gz", tmp_path / "1.parquet", tmp_path / "2.jsonl"]
    whole[2::3].to_csv(shards[0])
    whole[1::3].iloc[:, ::-1].to_parquet(shards[1])
    whole[::3].to_json(shards[2], orient="records", lines=True, double_precision=15)
    expected = {"mae": sk.mean_absolute_error(y, p), "r2": sk.r2_score(y, p)}
    columns = {"id": ["shop", "day"], "target": ["low", "high"]}

    test_set, result = scored(vault, name, labels, shards, expected, **columns)

    assert test_set.submit(result.spec, whole).replayed


def test_a_ranking_set_shows_no_judged_document(sqlite_vault, name):
    grades, run = (
        {f"q{q}": {f"doc{d}": draw() for d in RNG.permutation(30)[:9]} for q in range(8)}
        for draw in (lambda: int(RNG.integers(0, 3)), RNG.random)
    )
    run["q3"] = {}
    each = pytrec_eval.RelevanceEvaluator(grades, {"ndcg", "map"}).evaluate(run).values()
    expected = {metric: sum(query[metric] for query in each) / 8 for metric in ("ndcg", "map")}

    test_set, result = scored(sqlite_vault, name, json.dumps(grades).encode(), run, expected)

    assert "queries_without_results" in codes(result.notes)
    with pytest.raises(holdout.InvalidFile) as refused:
        test_set.check({"nobody": ["x"]})
    shown = [test_set.refresh(), test_set.template().to_records(), result.raw, str(refused.value)]
    assert not any(document in str(shown) for judged in grades.values() for document in judged)
    judged, unjudged = (
        {query: [document] for query in run} for document in (next(iter(grades["q0"])), "x")
    )
    assert test_set.check(judged).notes == test_set.check(unjudged).notes


def test_a_text_set_publishes_no_classes(sqlite_vault, name):
    words = ["zebra", "yak", "walrus", "vole"]
    references, answers = ([" ".join(RNG.choice(words, 6)) for _ in IDS] for _ in range(2))
    expected = {
        "wer": jiwer.wer(references, answers),
        "chrf": sacrebleu.corpus_chrf(answers, [references]).score,
    }

    test_set, _ = scored(sqlite_vault, name, by_id(references), by_id(answers), expected)

    assert (test_set.task, test_set.classes) == ("text", None)
    assert "zebra" not in str([test_set.info, test_set.template().to_records()])


def test_tag_sequences(sqlite_vault, name):
    tags, guesses = RNG.choice(["O", "B-PER", "I-PER", "B-LOC"], (2, ROWS, 5)).tolist()
    expected = {"entity_f1": seqeval.f1_score(tags, guesses)}

    scored(sqlite_vault, name, by_id(tags), by_id(guesses), expected)


def test_weights_and_groups_set_the_value_and_the_interval(sqlite_vault, name):
    n = np.arange(60)
    y, weights = (n % 3 == 0).astype(int), 1 + n % 4
    p = (7 * n % 11 + 4 * y + 1) / 16
    labels = pd.DataFrame({"id": n, "y": y, "w": weights, "g": n // 5})
    expected = {"roc_auc": sk.roc_auc_score(y, p, sample_weight=weights)}

    _, result = scored(
        sqlite_vault, name, labels, dict(enumerate(p)), expected, weight="w", group="g"
    )

    score = result.scores["roc_auc"]
    assert (score.low, score.high) == pytest.approx((0.6147, 0.9443), abs=1e-4)
    assert "rough_interval" in codes(result.notes)


def test_slices_are_scored_on_their_rows(sqlite_vault, name):
    labels = pd.DataFrame({"id": IDS, "y": Y, "site": ["north", "south"] * (ROWS // 2)})
    expected = {"brier": sk.brier_score_loss(Y, P)}

    _, result = scored(
        sqlite_vault, name, labels, by_id(P), expected, slices="site", open_slices=True
    )

    south = result.slices["site"]["south"]["brier"].value
    assert south == pytest.approx(sk.brier_score_loss(Y[1::2], P[1::2]))
    assert "rough_interval" not in codes(result.notes)


def test_an_installed_plug_in_is_listed_and_scored(sqlite_vault, name, tmp_path, monkeypatch):
    (wheel,) = WheelBuilder(str(EXAMPLE)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    y, p = RNG.normal(size=(2, ROWS))
    expected = {"huber": special.huber(1, p - y).mean(), "pearson": stats.pearsonr(y, p)[0]}

    installed_plug_ins.cache_clear()  # as a restart does
    try:
        scored(sqlite_vault, name, y, p, expected)
        assert "huber" in [metric["name"] for metric in sqlite_vault.metrics()]
    finally:
        installed_plug_ins.cache_clear()


def test_every_kind_of_python_object_is_the_same_submission(sqlite_vault, name):
    columns = {"id": IDS, "p": P}
    expected = {"roc_auc": sk.roc_auc_score(Y, P)}
    test_set, result = scored(sqlite_vault, name, by_id(Y), pd.DataFrame(columns), expected)
    with_ids = [
        pl.DataFrame(columns),
        pl.LazyFrame(columns),
        pa.table(columns),
        pd.Series(P, IDS),
        by_id(P),
        columns,
        list(zip(IDS, P.tolist(), strict=True)),
        pl.DataFrame(columns).to_dicts(),
        [pl.DataFrame(columns)[:50], pd.DataFrame(columns)[50:]],
    ]
    matrix = np.column_stack([1 - P, P])
    without_ids = [P, P.astype(np.float32), P.tolist(), pl.Series(P), pa.array(P), matrix]

    assert all(test_set.submit(result.spec, it).replayed for it in with_ids)
    assert all(test_set.submit(result.spec, it, ids=IDS).replayed for it in without_ids)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_every_kind_of_frame_seals_the_same_labels_and_inputs(sqlite_vault, name, kind):
    labels, inputs = kind({"id": IDS, "y": Y}), kind({"id": IDS[::-1], "x": P[::-1]})
    expected = {"log_loss": sk.log_loss(Y, P)}

    test_set, result = scored(sqlite_vault, name, labels, by_id(P), expected, inputs=inputs)

    served = test_set.inputs(result.spec)
    assert dict(zip(served["id"], served["x"], strict=True)) == by_id(P)


def test_nothing_served_follows_a_file_that_is_sorted_by_label(sqlite_vault, name):
    labels = pd.DataFrame({"id": IDS, "y": np.sort(Y)})
    test_set = sqlite_vault.seal(name, labels, inputs=pd.DataFrame({"id": IDS, "x": P}))

    with pytest.raises(holdout.InvalidFile) as refused:
        test_set.check({"r119": 0})

    assert test_set.template()["id"] == sorted(IDS)
    assert test_set.inputs(test_set.freeze({"model": "any"}))["id"] == sorted(IDS)
    assert "'r000', 'r001', 'r002'" in str(refused.value)


def test_downloaded_text_is_inert_in_a_sheet_and_exact_in_python(sqlite_vault, name, monkeypatch):
    texts = ["=1+1", "'=1+1", "''=A1", "@SUM(A1)", "-5", " spaced\n", "", None, 'a "b", c']
    ids = [f"={n}" for n in range(len(texts))]
    labels = {key: n % 2 for n, key in enumerate(ids)}
    test_set = sqlite_vault.seal(name, labels, inputs=pl.DataFrame({"id": ids, "text": texts}))
    spec = test_set.freeze({"model": "any"})
    with http(sqlite_vault) as client:
        file = client.get(f"/test-sets/{name}/inputs", params={"format": "csv"}).content

    assert not pl.read_csv(io.BytesIO(file))["text"].str.contains("^[=@]").any()
    assert test_set.inputs(spec)["text"] == texts
    monkeypatch.setattr("holdout._models.tables.installed", lambda library: False)
    assert test_set.inputs(spec)["text"] == texts
    guarded = pl.read_csv(io.BytesIO(file)).select("id", y=pl.Series(labels.values()))
    assert test_set.submit(spec, guarded.write_csv().encode()).scores["accuracy"].value == 1
