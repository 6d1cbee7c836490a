import numpy as np
import polars as pl
import pytest
import sacrebleu

from holdout_service.metrics import Predicted, Truth, score
from holdout_service.tasks import TASKS, find_metric
from holdout_service.tasks.text.normalisation import Normalisation
from holdout_service.tasks.text.tokenizers import Tokenizer
from tests.metrics.cases import EVERY_METRIC, JUDGED, binary, draw, estimate, regression, texts
from tests.metrics.oracles import expected

BMES = pl.Series([["B-X", "M-X", "E-X"]] * 2)
BEGIN_ONLY = pl.element().replace({"M-X": "O", "E-X": "O"})
OTHER_NUMBERS = [
    ("f0.5_macro", "multiclass"),
    ("recall@5", "ranking"),
    ("kaggle_map@3", "ranking"),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 100), marks=pytest.mark.heavy)])
@pytest.mark.parametrize(("name", "task"), EVERY_METRIC + OTHER_NUMBERS)
def test_every_metric_equals_its_oracle(name, task, seeds):
    if name == "brier" and task != "binary":
        pytest.importorskip("sklearn", "1.7")  # the first with a Brier score for several classes
    for seed in seeds:
        case = draw(task, seed, weighted=seed % 2)
        assert estimate(name, *case).value == pytest.approx(expected(name, *case), abs=1e-9), seed


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "log_loss", "f1", "mcc"])
def test_rows_that_span_many_blocks_equal_the_oracle(name, weighted):
    rng = np.random.default_rng(0)
    labels = rng.random(70_000) < 0.4
    scores = ((rng.random(70_000) + 0.3 * labels) / 1.3).round(4)
    case = binary(labels, scores, weights=rng.random(70_000).round(1) if weighted else None)

    assert estimate(name, *case).value == pytest.approx(expected(name, *case), abs=1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["f1_macro", "balanced_accuracy", "mcc", "kappa_quadratic"])
def test_more_classes_than_a_confusion_matrix_holds_equal_the_oracle(name):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 300, 1000)
    guesses = np.where(rng.random(1000) < 0.6, labels, rng.integers(0, 400, 1000))
    case = Truth(TASKS["multiclass"], labels, 400), Predicted(guesses)

    assert estimate(name, *case).value == pytest.approx(expected(name, *case), abs=1e-9)


def test_without_a_positive_class_a_probability_is_the_second_classes():
    truth = Truth(TASKS["binary"], np.array([1, 0, 1]), 2)

    loss = estimate("log_loss", truth, Predicted(scores=np.array([0.9, 0.2, 0.7])))

    assert loss.value == pytest.approx(0.228393, abs=1e-6)


@pytest.mark.parametrize("name", ["pearson", "spearman"])
def test_constant_predictions_have_no_correlation_unless_the_first_version_is_pinned(name):
    case = regression([1, 2, 3], [0.1, 0.1, 0.1])

    first, second = (score([find_metric(name, "regression", n)], *case) for n in (1, 2))

    assert (first.estimates[name].value, second.estimates) == (0, {})
    assert [note.code for note in first.notes + second.notes] == ["constant_predictions"] * 2


def test_a_correlation_does_not_depend_on_the_size_of_predictions():
    tiny = estimate("pearson", *regression([1, 2, 4], [1e-200, 3e-200, 2e-200]))

    assert tiny.value == pytest.approx(np.corrcoef([1, 2, 4], [1, 3, 2])[0, 1])


def ranked(*runs):
    judged = [[{"document": "a", "grade": 1}, {"document": "b", "grade": -1}]] * len(runs)
    truth = Truth(TASKS["ranking"], pl.Series(judged, dtype=JUDGED))
    return truth, Predicted(pl.Series(runs, dtype=pl.List(pl.String)))


def test_a_query_without_results_scores_zero_with_one_note():
    metrics = [find_metric(name, "ranking") for name in ("map", "ndcg")]

    scored = score(metrics, *ranked(["a"], []))

    assert [each.value for each in scored.estimates.values()] == [0.5, 0.5]
    assert [note.message for note in scored.notes] == ["1 query has no results and scores 0."]


def test_a_repeated_document_counts_once_and_a_negative_grade_costs_nothing():
    case = ranked(["a", "a", "b"], ["a", "b"])

    assert estimate("precision@2", *case).value == 0.5
    assert estimate("ndcg", *case).value == 1


@pytest.mark.parametrize(
    ("normalisation", "matches"),
    [(Normalisation.NONE, 1), (Normalisation.LOWERCASE, 2), (Normalisation.SQUAD, 3)],
)
def test_normalisation_applies_to_answers_and_references_alike(normalisation, matches):
    references = [["x", "Paris"], ["ÉCOLE"], ["The  Eiffel Tower!"], ["theatre"]]
    answers = ["Paris", "École", "an eiffel tower ", "atre"]

    case = texts(references, answers, normalisation=normalisation)

    assert estimate("exact_match", *case).value == matches / 4


@pytest.mark.parametrize("name", ["bleu", "chrf"])
@pytest.mark.parametrize(
    "answers",
    [["a x b y c", "d q"], ["a b", "d"], ["", ""], ["z z z z z", "z"], ["a b c d e f g", "d e f"]],
)
def test_translation_scores_equal_sacrebleu_when_ngrams_are_missing(name, answers):
    case = texts([["a b c d e"], ["d e"]], answers)

    assert estimate(name, *case).value == pytest.approx(expected(name, *case), abs=1e-9)


@pytest.mark.parametrize("tokenizer", ["intl", "zh", "ja-mecab", "char"])
def test_no_reference_stays_in_sacrebleus_caches(tokenizer):
    from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

    estimate("bleu", *texts([["a b"], ["東京"]], ["a", "京"], tokenizer=Tokenizer(tokenizer)))

    used = type(sacrebleu.BLEU(tokenize=tokenizer).tokenizer)
    assert used.__call__.cache_info().currsize == 0
    assert TokenizerRegexp.__call__.cache_info().currsize == 0


@pytest.mark.parametrize(
    ("name", "case", "values"),
    [
        ("rouge_l", texts([["один два"], ["three"]], ["один два", "three"]), [0.5, 1]),
        (
            "entity_f1",
            (Truth(TASKS["spans"], BMES), Predicted(BMES.list.eval(BEGIN_ONLY))),
            [0.5, 0],
        ),
    ],
    ids=["rouge_l", "entity_f1"],
)
def test_a_set_that_pins_the_first_version_keeps_its_formula(name, case, values):
    versions = [find_metric(name, case[0].task.name, version) for version in (1, 2)]

    found = [score([metric], *case).estimates[name].value for metric in versions]

    assert found == pytest.approx(values)


@pytest.mark.parametrize(
    "spelling",
    [
        ["B-PER", "L-PER", "O", "U-LOC"],
        ["B-PER", "E-PER", "O", "S-LOC"],
        ["b-per", "i-per", "o", "b-loc"],
        ["B_PER", "I_PER", "O", "B_LOC"],
        ["PER", "PER", "O", "LOC"],
        ["B-PER", "M-PER", "O", "W-LOC"],
        ["PER-B", "PER-I", "O", "LOC-S"],
    ],
)
def test_every_tagging_scheme_marks_the_same_entities(spelling):
    truth = Truth(TASKS["spans"], pl.Series([["B-PER", "I-PER", "O", "B-LOC"]] * 2))

    assert estimate("entity_f1", truth, Predicted(pl.Series([spelling] * 2))).value == 1
