"""Multilabel sets with many classes, which are held sparsely."""

import resource
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

from holdout.protocol.checkpoints import VerifierKey
from holdout_service import datasets
from holdout_service.limits import Limits
from holdout_service.metrics import Predicted, Takes, compare, score
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.classes.sparse import as_sparse
from holdout_service.vault.evidence.recompute import recompute
from tests.metrics.cases import draw
from tests.support.processes import forked_server

ON_CLASSES = [m for m in TASKS["multilabel"].listed_metrics() if m.takes == Takes.CLASS]
METRICS = ["accuracy", "f1_micro", "f1_macro", "jaccard_samples", "hamming_loss"]


def tags(rows, classes, seed=0):
    """One to three tags a row. Every tag occurs, and a later seed changes a third of the rows."""
    drawn = np.random.default_rng(0).integers(classes, size=(rows, 3))
    drawn[:, 0] = np.arange(rows) % classes
    rng = np.random.default_rng(seed)
    drawn[rng.random(rows) < bool(seed) / 3, 0] = rng.integers(classes)
    return [[f"t{tag}" for tag in row[: 1 + n % 3]] for n, row in enumerate(drawn)]


def file(lists):
    return pl.DataFrame({"id": [f"r{n}" for n in range(len(lists))], "tags": map(" ".join, lists)})


def by_scikit_learn(labels, predictions, classes):
    binarizer = MultiLabelBinarizer(classes=classes, sparse_output=True)
    pair = binarizer.fit_transform(labels), binarizer.transform(predictions)
    return {
        "accuracy": sk.accuracy_score(*pair),
        "f1_micro": sk.f1_score(*pair, average="micro"),
        "f1_macro": sk.f1_score(*pair, average="macro", zero_division=0),
        "jaccard_samples": sk.jaccard_score(*pair, average="samples", zero_division=0),
        "hamming_loss": sk.hamming_loss(*pair),
    }


def values(result):
    return {name: each.value for name, each in result.scores.items()}


@pytest.mark.parametrize("seed", range(4))
def test_lists_give_the_scores_intervals_and_comparisons_of_a_matrix(seed):
    truth, predicted = draw("multilabel", seed, weighted=seed % 2)
    dense = truth, predicted, Predicted(predicted.scores > 0.3)
    sparse = (
        replace(truth, values=as_sparse(truth.values)),
        *(Predicted(as_sparse(each.values)) for each in dense[1:]),
    )

    def figures(truth, a, b):
        scores = score(ON_CLASSES, truth, a).estimates.values()
        gaps = [compare(metric, truth, a, b) for metric in ON_CLASSES]
        return np.array([(each.value, each.low, each.high) for each in (*scores, *gaps)])

    assert figures(*sparse) == pytest.approx(figures(*dense), abs=1e-12)


def test_a_set_that_was_sealed_as_a_matrix_keeps_its_fingerprints():
    content = datasets.write_table(file(tags(300, 100)), "csv")
    options = datasets.LabelOptions(task="multilabel")
    labels = datasets.read_labels(content, options, Limits())
    with_scores = datasets.read_labels(content, replace(options, metrics=("roc_auc",)), Limits())
    earlier = datasets.Layout(**labels.layout.model_dump(exclude={"sparse"}))
    matrix = with_scores.answers.truth.values

    read = datasets.read_predictions([content], earlier, labels.ids, Limits())

    assert isinstance(labels.answers.truth.values, pl.Series)
    assert labels.digest() == with_scores.digest()
    assert read.digest == datasets.Predictions(earlier, Predicted(matrix), []).digest


def test_lists_and_columns_of_the_same_tags_are_one_look(sqlite_vault, name):
    labels, predictions = tags(300, 100), tags(300, 100, seed=1)
    test_set = sqlite_vault.seal(name, file(labels), task="multilabel")
    flags = MultiLabelBinarizer(classes=test_set.classes).fit_transform(predictions)
    columns = file(labels).select("id").hstack(pl.DataFrame(flags, test_set.classes, orient="row"))
    files = file(predictions), columns, file([row[::-1] * 2 for row in predictions]).reverse()

    looks = [test_set.submit({"n": n}, each, freeze=True).look for n, each in enumerate(files)]

    assert looks == [1, 1, 1]


@pytest.mark.parametrize("change", ["correction", "classes", "scores"])
def test_an_amendment_scores_the_lists_again(sqlite_vault, name, change):
    labels, predictions = tags(300, 100), tags(300, 100, seed=1)
    old = sqlite_vault.seal(name, file(labels), task="multilabel", metrics=METRICS, digits="full")
    old.submit({"model": 1}, file(predictions), freeze=True)
    fixes, settings = None, {}
    if change == "correction":
        labels[:2] = ["t7", "t8"], ["t9"]
        fixes = file(labels[:2])
    elif change == "classes":
        settings = {"classes": ["a first", *old.classes]}
    else:
        settings = {"metrics": [*METRICS, "roc_auc"], "allow_unscored": True}

    new = old.amend(fixes, name=f"{name}-2", reason="why", **settings)

    rescored = {metric: each["value"] for metric, each in new.rescored()[0]["new_scores"].items()}
    assert rescored == pytest.approx(by_scikit_learn(labels, predictions, new.classes))


@pytest.mark.heavy
def test_twenty_thousand_labels_take_little_memory(tmp_path):
    """As a matrix, one copy of the labels would take 800 MB."""
    labels, first, second = (tags(40_000, 20_000, seed) for seed in range(3))
    caps = {resource.RLIMIT_DATA: 2**30, resource.RLIMIT_CPU: 60}
    with forked_server(tmp_path, None, caps=caps) as server, server.admin() as vault:
        settings = {"target": "tags", "metrics": METRICS, "digits": "full"}
        test_set = vault.seal("tags", file(labels[::-1]), private=0.5, **settings)
        results = [
            test_set.submit({"model": n}, file(each), freeze=True)
            for n, each in enumerate((first, second))
        ]
        gap = test_set.compare(*(result.spec for result in results))
        whole = vault.seal("whole", file(labels), **settings)
        result = whole.submit({"model": 1}, file(second), freeze=True)
        inputs = file(second).with_columns(x=np.random.default_rng(0).random(len(second)))
        parts = vault.split("parts", inputs, quiet=True, **settings)
        train = parts.train().to_polars()
        whole.close()
        whole.reveal()
        whole.retire()
        served, export = whole.labels().to_polars(), whole.export(tmp_path / "all", labels=True)
        key = VerifierKey.parse(vault.key())
        print(server.usage())

    assert values(result) == pytest.approx(by_scikit_learn(labels, second, whole.classes))
    assert all(each.low < each.value < each.high for each in result.scores.values())
    exact = results[0].scores["f1_micro"].value - results[1].scores["f1_micro"].value
    assert gap.differences["f1_micro"].value == pytest.approx(exact)
    assert len(train) + parts.rows == pytest.approx(36_000, abs=10)
    assert dict(served.iter_rows()) == {f"r{n}": sorted(set(row)) for n, row in enumerate(labels)}
    assert recompute(export, [key], None).looks == 1
