"""Seeded labels and predictions for every task, with ties, weights and absent classes."""

import numpy as np
import polars as pl

from holdout_service.metrics import Predicted, Truth, score
from holdout_service.tasks import TASKS, catalogue, find_metric
from holdout_service.tasks.forecasting.series import read_history
from tests.detection.scenes import as_arrays
from tests.tasks.masks import blobs, stored

# Average precision by size is the same code, and tests/detection holds it to its oracle.
EVERY_METRIC = [
    (info.name, task)
    for info in catalogue()
    for task in info.tasks
    if not info.name.endswith(("_ap_small", "_ap_medium", "_ap_large"))
]

WORDS = ["the", "The", "cat", "sat", "on", "a", "mat.", "café", "3,5", "dog's", "", "x\ty", "(B)"]
TAGS = ["O", "O", "O", "B-PER", "I-PER", "B-LOC", "I-LOC", "E-LOC", "S-PER", "B-A-B", "B", "I"]
JUDGED = pl.List(pl.Struct({"document": pl.String, "grade": pl.Int64}))


def estimate(name, truth, predicted):
    metric = find_metric(name, truth.task.name)
    scored = score([metric], truth, predicted)
    assert "metric_failed" not in [note.code for note in scored.notes]
    return scored.estimates[metric.name]


def binary(labels, scores, **options):
    labels, scores = np.asarray(labels, dtype=np.int32), np.asarray(scores, dtype=float)
    predicted = Predicted((scores > 0.5).astype(np.int32), scores)
    return Truth(TASKS["binary"], labels, 2, 1, **options), predicted


def regression(labels, predictions, **options):
    labels, predictions = (np.array(each, dtype=float)[:, None] for each in (labels, predictions))
    return Truth(TASKS["regression"], labels, **options), Predicted(predictions)


def texts(references, answers, **options):
    return Truth(TASKS["text"], pl.Series(references), options=options), Predicted(
        pl.Series(answers)
    )


def draw(task, seed, *, weighted=False, rows=None):
    """Weights are whole numbers, so that repeating rows tells an oracle about them."""
    rng = np.random.default_rng(seed)
    rows = rows or int(rng.integers(8, 40))
    labels, predicted, options = _DRAWS[task](rng, rows)
    weights = rng.integers(1, 4, rows).astype(float) if weighted else None
    return Truth(TASKS[task], labels, weights=weights, **options), predicted


def repeated(truth, predicted):
    """The same rows without weights, each as often as its weight says."""
    if truth.weights is None:
        return truth, predicted
    rows = np.repeat(np.arange(len(truth)), truth.weights.astype(int))
    return truth.take(rows), predicted.take(rows)


def _probabilities(rng, *shape):
    return rng.random(shape).round(rng.choice([0, 1, 1, 9]))


def _binary(rng, rows):
    labels = np.append([0, 1], rng.random(rows - 2) < rng.random()).astype(np.uint8)
    positive, scores = int(rng.integers(2)), _probabilities(rng, rows)
    guesses = np.where(scores > rng.uniform(0.2, 1.1), positive, 1 - positive).astype(np.uint8)
    return labels, Predicted(guesses, scores), {"class_count": 2, "positive": positive}


def _multiclass(rng, rows):
    classes = int(rng.choice([6, 7, 20]))
    labels = np.append([0, 2], rng.choice(rng.choice(classes, 4), rows - 2)).astype(np.uint8)
    guesses = np.where(rng.random(rows) < 0.5, labels, rng.integers(0, classes, rows))
    scores = _probabilities(rng, rows, classes)
    scores[np.arange(rows), guesses] += 0.5
    scores /= scores.sum(axis=1, keepdims=True)
    return labels, Predicted(guesses.astype(np.uint8), scores), {"class_count": classes}


def _multilabel(rng, rows):
    labels = rng.random((rows, 4)) < [0.5, 0.3, 0.1, 0.02]
    labels[:2, 0] = True, False
    scores = _probabilities(rng, rows, 4)
    return labels, Predicted(scores > [0.5, 0.6, 0.8, 0.95], scores), {"class_count": 4}


def _regression(rng, rows):
    shape, decimals = (rows, int(rng.integers(1, 4))), rng.choice([0, 6])
    labels = rng.uniform(1, 9, shape).round(decimals)
    return labels, Predicted(np.abs(labels + rng.normal(0, 2, shape)).round(decimals)), {}


def _ranking(rng, rows):
    def documents(fewest, most):
        return [f"d{n}" for n in rng.permutation(30)[: rng.integers(fewest, most)]]

    judged = [
        [{"document": name, "grade": int(rng.integers(-1, 4))} for name in documents(1, 16)]
        for _ in range(rows)
    ]
    runs = pl.Series([documents(0, 20) for _ in range(rows)], dtype=pl.List(pl.String))
    return pl.Series(judged, dtype=JUDGED), Predicted(runs), {}


def _blur(rng, tokens, choices, chance):
    return [str(rng.choice(choices)) if rng.random() < chance else token for token in tokens]


def _text(rng, rows):
    most = rng.choice([1, 3])
    sources = [rng.choice(WORDS, rng.integers(0, 12)).tolist() for _ in range(rows)]
    references = [
        [" ".join(_blur(rng, words, WORDS, 0.1)) for _ in range(rng.integers(1, most + 1))]
        for words in sources
    ]
    answers = [" ".join(_blur(rng, words, WORDS, 0.15)[rng.integers(2) :]) for words in sources]
    return pl.Series(references), Predicted(pl.Series(answers)), {}


def _spans(rng, rows):
    tags = [rng.choice(TAGS, rng.integers(0, 9)).tolist() for _ in range(rows)]
    guesses = [_blur(rng, sequence, TAGS, 0.2) for sequence in tags]
    listed = pl.List(pl.String)
    return pl.Series(tags, dtype=listed), Predicted(pl.Series(guesses, dtype=listed)), {}


def _detection(rng, rows):
    """Without ties, since copies of an image would break them otherwise than its weight does."""
    truth, predicted = as_arrays(int(rng.integers(1000)), rows)
    return truth.values, predicted, {"class_count": truth.class_count}


def _segmentation(rng, rows):
    shape, classes = [(6, 9), (5, 4, 6)][rng.integers(2)], int(rng.integers(2, 5))
    labels = [blobs(rng, shape, classes) for _ in range(rows)]
    noise = rng.integers(0, classes, (rows, *shape))
    guesses = np.where(rng.random(noise.shape) < rng.choice([0.02, 0.3]), noise, labels)
    return stored(labels), Predicted(stored(guesses)), {"options": {"background": 0}}


def _survival(rng, rows):
    """Times are tied, and so are risks: exactly, or within 1e-8 of some but not all others."""
    times, events = rng.integers(1, rng.choice([4, 100]), rows), rng.random(rows) < 0.6
    times[0], events[0] = 0, True
    risks = rng.normal(size=rows).round(rng.choice([0, 9])) + rng.integers(0, 4, rows) * 5e-9
    return np.column_stack([times, events]).astype(float), Predicted(risks), {}


def _forecasting(rng, rows):
    """Series of uneven lengths, one of them without a scale. `history` is for the oracle."""
    series = np.sort(np.append(np.arange(4), rng.integers(0, 5, rows - 4)))
    pasts = [rng.uniform(1, 9, rng.integers(4, 12)) * (n != 1) for n in range(5)]
    history = pl.DataFrame(
        [(str(n), step, y) for n, past in enumerate(pasts) for step, y in enumerate(past)],
        ["unique_id", "ds", "y"],
        orient="row",
    )
    ids = pl.DataFrame({"unique_id": series.astype(str), "ds": 100 + np.arange(rows)})
    context = read_history(ids, history, "y", season=2).for_scores
    labels, quantiles = rng.uniform(1, 9, rows).round(rng.choice([0, 6])), (0.05, 0.5, 0.9, 0.95)
    forecasts = (labels + rng.normal(0, 2, rows))[:, None] + [0.5, -2, 0, 1, 2]
    options = {"quantiles": quantiles, "of_crps": quantiles[1:], "history": history}
    return labels, Predicted(forecasts.round()), {"context": context, "options": options}


_DRAWS = {
    "forecasting": _forecasting,
    "detection": _detection,
    "segmentation": _segmentation,
    "survival": _survival,
    "binary": _binary,
    "multiclass": _multiclass,
    "multilabel": _multilabel,
    "regression": _regression,
    "ranking": _ranking,
    "text": _text,
    "spans": _spans,
}
