"""Answers that name no class, on a set that counts them as wrong."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk

from holdout.protocol.checkpoints import VerifierKey
from holdout_service.metrics import Predicted, Takes
from holdout_service.tasks import find_metric
from holdout_service.vault.evidence.recompute import recompute
from tests.datasets.helpers import predict, refusal, seal
from tests.metrics.cases import EVERY_METRIC, draw, estimate
from tests.metrics.oracles import expected
from tests.support.messages import refused_with

ON_CLASSES = [
    (name, task)
    for name, task in EVERY_METRIC
    if task in ("binary", "multiclass") and find_metric(name, task).takes == Takes.CLASS
]
PETS = b"id,y\na,cat\nb,dog\nc,eel\nd,cat\n"
ANSWERS = b"id,y\na,Cat\nb,I cannot answer that\nc,\nd,cat\n"


def oracle(name, truth, guesses, is_invalid):
    labels, last = truth.values.astype(int), truth.class_count - 1
    if last == 1 or name == "kappa_quadratic":
        farthest = np.where(labels > last - labels, 0, last)
        return expected(name, truth, Predicted(np.where(is_invalid, farthest, guesses)))
    said = np.where(is_invalid, 99, guesses)
    if name.endswith("_macro"):
        classes = sorted({*labels, *said} - {99})
        options = {"labels": classes, "sample_weight": truth.weights, "zero_division": 0}
        ratio = name.removesuffix("_macro")
        function = getattr(sk, f"{ratio}_score", partial(sk.fbeta_score, beta=2))
        return function(labels, said, average="macro", **options)
    return expected(name, truth, Predicted(said))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seeds", [[1], pytest.param(range(2, 12), marks=pytest.mark.heavy)])
@pytest.mark.parametrize(("name", "task"), ON_CLASSES)
def test_every_metric_on_classes_counts_them_as_wrong(name, task, seeds):
    for seed in seeds:
        truth, predicted = draw(task, seed, weighted=seed % 2)
        is_invalid = np.random.default_rng(seed).random(len(truth)) < 0.3
        invalid = replace(predicted, values=np.where(is_invalid, -1, predicted.values.astype(int)))

        found = estimate(name, truth, invalid).value

        assert found == pytest.approx(oracle(name, truth, predicted.values, is_invalid), abs=1e-9)


def test_a_file_that_names_no_class_at_all_is_still_refused():
    labels = seal(PETS, invalid="wrong")

    (problem,) = refusal(predict, labels, b"id,y\na,0\nb,1\nc,2\nd,0\n").problems

    assert problem.code == "unknown_classes"


def test_a_metric_on_scores_cannot_count_them():
    (problem,) = refusal(seal, PETS, "accuracy", "log_loss", invalid="wrong").problems

    assert problem.code == "invalid_with_scores"


def test_the_refusal_names_the_option_and_an_amendment_sets_it(sqlite_vault, name):
    strict = sqlite_vault.seal(name, PETS, metrics="accuracy")
    with refused_with("unknown_classes", match='invalid="wrong"'):
        strict.check(ANSWERS)

    lenient = strict.amend(name=f"{name}-2", reason="Models refuse.", invalid="wrong")
    spec = lenient.freeze({"model": "chat"})

    (note,) = [note for note in lenient.check(ANSWERS).notes if note.code == "unparsed_answers"]
    assert "2 answers" in note.message
    assert lenient.submit(spec, ANSWERS).scores["accuracy"].value == 0.5

    classes = ["ant", "cat", "dog", "eel"]
    wider = lenient.amend({"c": "ant"}, name=f"{name}-3", reason="An ant.", classes=classes)
    assert wider.spec(spec.hash).result.scores["accuracy"].value == 0.5


TAGS = {"a": ["x", "y"], "b": ["y"], "c": [], "d": ["z"], "e": []}
TAGGED = {"a": ["x", "y"], "b": ["y", "w"], "c": ["no idea"], "d": ["z", "x"], "e": []}


def test_a_list_with_an_unknown_class_is_wrong_also_after_an_amendment(
    sqlite_vault, name, tmp_path
):
    metrics = ["accuracy", "f1_micro", "f1_macro"]
    strict = sqlite_vault.seal(name, TAGS, task="multilabel", metrics=metrics, digits="full")
    with refused_with("unknown_classes", match='invalid="wrong"'):
        strict.check(TAGGED)
    lenient = strict.amend(name=f"{name}-2", reason="Models invent tags.", invalid="wrong")
    with refused_with("unknown_classes"):
        lenient.check({key: ["w"] for key in TAGS})

    assert "unparsed_answers" in [note.code for note in lenient.check(TAGGED).notes]
    result = lenient.submit({"model": "chat"}, TAGGED, freeze=True)

    truth = [[1, 1, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1], [0, 0, 0]]
    said = [[1, 1, 0], [0, 0, 0], [1, 0, 0], [1, 0, 1], [0, 0, 0]]
    wanted = [2 / 5, *(sk.f1_score(truth, said, average=kind) for kind in ("micro", "macro"))]
    assert [result.scores[metric].value for metric in metrics] == pytest.approx(wanted)

    fixed = lenient.amend({"b": ["w"]}, name=f"{name}-3", reason="A w.", classes=[*"wxyz"])
    assert fixed.spec(result.spec).result.scores["accuracy"].value == pytest.approx(2 / 5)
    for step in (fixed.close, fixed.reveal, fixed.retire, lenient.retire, strict.retire):
        step()
    export, key = fixed.export(tmp_path / "export", labels=True), sqlite_vault.key()
    assert recompute(export, [VerifierKey.parse(key)], tmp_path / "out").scores == 3
