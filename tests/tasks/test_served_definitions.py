"""A set's definitions hold in its slices, its splits, its successor and its export."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn import metrics as sk
from sklearn.tree import DecisionTreeClassifier

from tests.support.operating import operate
from tests.tasks.test_scripts import corpus, file

RNG = np.random.default_rng(0)
GRADES = ["low", "mid", "high"]


def require_recomputed(vault, test_set, folder):
    test_set.retire()
    test_set.export(folder / "export.json", labels=True)
    checked = operate("check", folder / "export.json", "--key", vault.key(), data=folder)
    assert checked.exit_code == 0, checked.output
    assert "recomputed" in checked.output.lower()


def test_quantiles_keep_their_columns_in_slices_comparisons_and_exports(vault, name, tmp_path):
    y, shop = RNG.uniform(10, 20, 240), np.repeat(["north", "south"], 120)
    low, high = y + RNG.normal([[-2], [2]], 1, (2, 240))
    labels = pd.DataFrame({"id": range(240), "y": y, "shop": shop})
    rules = {"metrics": ["pinball@0.9", "pinball@0.1"], "slices": "shop", "open_slices": True}
    test_set = vault.seal(name, labels, target="y", digits="full", **rules)

    first, second = (
        test_set.submit(
            {"shift": shift},
            pd.DataFrame({"id": range(240), "q0.1": low, "q0.9": high + shift}).iloc[::-1],
            freeze=True,
        )
        for shift in (0, 5)
    )

    south = sk.mean_pinball_loss(y[120:], high[120:], alpha=0.9)
    assert first.slices["shop"]["south"]["pinball@0.9"].value == pytest.approx(south)
    assert second.scores["pinball@0.1"].value == first.scores["pinball@0.1"].value
    gap = first.scores["pinball@0.9"].value - second.scores["pinball@0.9"].value
    assert test_set.compare(first.spec, second.spec).differences[
        "pinball@0.9"
    ].value == pytest.approx(gap)
    test_set.close()
    require_recomputed(vault, test_set, tmp_path)


def test_a_constant_baseline_gets_its_error_and_no_correlation(sqlite_vault, name, tmp_path):
    test_set = sqlite_vault.seal(name, [1.5, 2.5, 3.5, 4.5], metrics=["mae", "pearson"])

    result = test_set.submit({"model": "mean"}, [3.0] * 4, freeze=True)

    assert {metric: score.value for metric, score in result.scores.items()} == {"mae": 1}
    assert "constant_predictions" in str(result.raw["notes"])
    test_set.close()
    require_recomputed(sqlite_vault, test_set, tmp_path)


def test_a_successor_and_its_export_keep_the_tokenizer(sqlite_vault, name, tmp_path):
    references, answers = corpus("Chinese")
    test_set = sqlite_vault.seal(name, file(references), metrics=["bleu", "token_f1"])
    first = test_set.submit({"model": "any"}, file(answers), freeze=True)

    successor = test_set.amend({"r0": "In English"}, name=f"{name}-2", reason="A wrong reference.")

    again = successor.submit({"model": "any"}, file(answers))
    assert successor.info["tokenizer"] == "zh"
    assert 20 < again.scores["bleu"].value < first.scores["bleu"].value
    successor.close()
    test_set.retire()
    require_recomputed(sqlite_vault, successor, tmp_path)


def test_a_split_with_ordered_words_scores_a_tree_as_scikit_learn_does(sqlite_vault, name):
    x = RNG.normal(size=200)
    table = pd.DataFrame(
        {"x": x, "y": np.take(GRADES, np.digitize(x + RNG.normal(size=200), [-1, 1]))}
    )
    rules = {"metrics": ["qwk", "brier"], "classes": GRADES, "digits": "full"}
    test_set = sqlite_vault.split(name, table, target="y", **rules)
    train = test_set.train().to_pandas()
    tree = DecisionTreeClassifier(random_state=0).fit(train[["x"]], train["y"])

    result = test_set.evaluate(tree)

    inputs = test_set.inputs(result.spec).to_pandas()
    labels = inputs.merge(table, on="x")["y"]
    kappa = sk.cohen_kappa_score(labels, tree.predict(inputs), labels=GRADES, weights="quadratic")
    assert test_set.classes == GRADES
    assert result.scores["kappa_quadratic"].value == pytest.approx(kappa)


@pytest.mark.parametrize(
    ("loader", "metrics"),
    [
        (datasets.load_breast_cancer, ["roc_auc", "f1"]),
        (datasets.load_wine, ["log_loss", "qwk"]),
        (datasets.load_diabetes, ["pearson", "pinball@0.9"]),
    ],
)
def test_scikit_learn_s_tables_meet_no_question(sqlite_vault, name, loader, metrics):
    test_set = sqlite_vault.split(
        name, loader(as_frame=True).frame, target="target", metrics=metrics
    )

    assert len(test_set.metrics) == 2
