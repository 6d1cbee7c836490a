import re
from pathlib import Path

import pytest

from holdout.protocol.codes import Code
from holdout_service.messages import FileRefused, Refusal
from holdout_service.metrics import Takes
from holdout_service.tasks import TASKS, catalogue, find_metric, tasks_of


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" ROC-AUC ", "roc_auc"),
        ("roc_auc_score", "roc_auc"),
        ("LogLoss", "log_loss"),
        ("brier_score", "brier"),
        ("Macro F1", "f1_macro"),
        ("F1-score", "f1"),
        ("f2.0", "f2"),
        ("f.5_macro", "f0.5_macro"),
        ("top_5_accuracy", "accuracy@5"),
        ("top1", "accuracy"),
        ("nDCG@010", "ndcg@10"),
        ("P_5", "precision@5"),
        ("map_at_12", "map@12"),
        ("recall@1000000", "recall@1000000"),
        ("pinball@.90", "pinball@0.9"),
        ("pinball", "pinball@0.5"),
        ("R²", "r2"),
        ("ROUGE-L", "rouge_l"),
        ("QWK", "kappa_quadratic"),
    ],
)
def test_a_name_is_found_however_it_is_written(typed, name):
    assert {find_metric(typed, task).name for task in tasks_of(typed)} == {name}


@pytest.mark.parametrize(
    ("typed", "task", "advice"),
    [
        ("acuracy", "binary", "Did you mean accuracy"),
        ("f1", "multiclass", "f1 is for binary tasks, not multiclass. Did you mean f1_macro"),
        ("f1", "spans", "Did you mean entity_f1"),
        ("precision", "ranking", "Did you mean precision@10"),
        ("rmse", "text", "is for regression or forecasting tasks"),
        ("ndcg@0", "ranking", "a whole number from 1"),
        ("ndcg@2.5", "ranking", "a whole number from 1"),
        ("pinball@90", "regression", "between 0 and 1"),
        ("f0", "binary", "above 0"),
        ("", "binary", "no metric"),
        pytest.param("ndcg@" + "9" * 5000, "ranking", "no metric", id="long"),
    ],
)
def test_an_unusable_name_is_refused_with_advice(typed, task, advice):
    with pytest.raises(FileRefused, match=advice):
        find_metric(typed, task)


def test_an_unknown_name_has_no_tasks():
    with pytest.raises(FileRefused, match="spearman"):
        tasks_of("spearmen")


@pytest.mark.parametrize(("name", "cure"), [("mae", "holdout-vault"), ("removed", "plug-in")])
def test_a_pinned_version_that_is_missing_says_what_to_install(name, cure):
    with pytest.raises(Refusal, match=f"version 9 .* install .*{cure}") as refusal:
        find_metric(name, "regression", version=9)

    assert refusal.value.code is Code.CONFLICT


@pytest.mark.parametrize("task", TASKS)
def test_default_metrics_need_no_scores_and_no_positive_class(task):
    for name in TASKS[task].default_metrics:
        metric = find_metric(name, task, version=1)

        assert metric.name == name
        assert metric.takes not in (Takes.SCORE, Takes.PROBABILITY)
        assert not metric.needs_positive


def test_every_metric_is_described_and_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text(encoding="utf-8")

    for info in catalogue():
        stem = re.sub("_(macro|micro|weighted|samples)$|(?<=@).*", "", info.name)
        assert info.description.endswith(".")
        assert f"`{stem}" in manual
