"""How often luck decides a verdict. Each function gives a share of simulated test sets."""

from functools import cache

import numpy as np

from holdout_service.metrics import Predicted, Truth, gaps, score
from holdout_service.tasks import TASKS, find_metric

SLICES = 20
RARE = 0.05  # a share of the rows


def hits(rows, losses, gains):
    """A candidate and a baseline. Only the rows on which they differ matter to accuracy."""
    labels, place = np.arange(rows, dtype=np.int32) % 2, np.arange(rows)
    candidate, baseline = labels ^ (place < losses), labels ^ (place >= rows - gains)
    return Truth(TASKS["binary"], labels, 2, 1), Predicted(candidate), Predicted(baseline)


def _by_counts(decide, rows, lost, gained, shape):
    """Draw all sets' counts at once, and have each distinct pair of them decided once."""
    drawn = np.random.default_rng(0).multinomial(rows, [lost, gained, 1 - lost - gained], shape)
    pairs, places = np.unique(drawn[..., 0] * (rows + 1) + drawn[..., 1], return_inverse=True)
    decided = np.array([decide(*hits(rows, *divmod(pair, rows + 1))) for pair in pairs])
    return decided[places].reshape(shape)


def accuracy_passes(rows, margin, lost, gained, sets=100_000):
    """`lost` is the share of rows that only the baseline gets right, and `gained` the reverse."""
    metric = find_metric("accuracy", "binary")

    def passes(*pair):
        return gaps.judge_gap(gaps.gap(metric, *pair), margin, metric) == "pass"

    return _by_counts(passes, rows, lost, gained, sets).mean()


def accuracy_fails_a_slice(rows, lost, gained, sets=20_000, slices=SLICES):
    """The models differ on so many `slices` of the twenty, of `rows` each."""
    metric = find_metric("accuracy", "binary")

    def fails(*pair):
        return gaps.judge_gap(gaps.gap(metric, *pair, among=SLICES), 0, metric) == "fail"

    return _by_counts(fails, rows, lost, gained, (sets, slices)).any(axis=1).mean()


@cache
def _population(task, share, noise, rows=1_000_000):
    """Two models that share most of their error. The candidate's own is `noise` times as large.

    `share` is that of the positives, or of the rarest of six classes.
    """
    rng = np.random.default_rng(1)
    if task == "multiclass":
        shares = np.geomspace(0.5, share, 6)
        labels = rng.choice(6, rows, p=shares / shares.sum()).astype(np.int32)
        common, first, second = rng.standard_normal((3, rows, 6), dtype=np.float32)
        common[np.arange(rows), labels] += 2
        scores = common + 0.5 * noise * first, common + 0.5 * second
        models = (Predicted(each.argmax(axis=1).astype(np.int32)) for each in scores)
        return Truth(TASKS[task], labels, 6), *models
    common, first, second = rng.normal(size=(3, rows))
    own, bar = (0.5, 2.5) if 0 < share < RARE else (0.3, 1.5)  # A rare class is seldom predicted.
    errors = common + own * noise * first, common + own * second
    if task == "regression":
        return Truth(TASKS[task], np.zeros((rows, 1))), *(Predicted(e[:, None]) for e in errors)
    labels = (rng.random(rows) < share).astype(np.int32)
    scores = (1 / (1 + np.exp(bar - 2 * labels - error)) for error in errors)
    models = (Predicted((each > 0.5).astype(np.int32), each) for each in scores)
    return Truth(TASKS[task], labels, 2, 1), *models


def passes(name, task, rows, share=0.5, sets=4000):
    """The margin is the candidate's true loss."""
    metric, whole = find_metric(name, task), _population(task, share, 1.5)
    first, second = (score([metric], whole[0], model).estimates[name].value for model in whole[1:])
    drawn = np.random.default_rng(2).integers(len(whole[0]), size=(sets, rows))
    found = (gaps.gap(metric, *(part.take(taken) for part in whole)) for taken in drawn)
    return np.mean([gaps.judge_gap(gap, abs(first - second), metric) == "pass" for gap in found])


def fails_a_slice(name, task, rows, share=0.5, sets=400):
    """The two models are equally good."""
    metric, whole = find_metric(name, task), _population(task, share, 1.0)
    drawn = np.random.default_rng(3).integers(len(whole[0]), size=(sets, SLICES, rows))
    slices = ({("column", str(at)): taken for at, taken in enumerate(each)} for each in drawn)
    found = (gaps.slice_gaps(metric, *whole, each) for each in slices)
    return np.mean([gaps.clearest_failure(each, 0, metric) is not None for each in found])


def wild_errors_pass(rows, sets=4000):
    """The errors follow t on 3 degrees, so their squares have a mean of 3 and no variance."""
    metric, rng = find_metric("mse", "regression"), np.random.default_rng(5)
    truth = Truth(TASKS["regression"], np.zeros((rows, 1)))
    pairs = (rng.standard_t(3, (3, rows, 1)) for _ in range(sets))
    models = ((both + 0.75 * first, both + 0.5 * second) for both, first, second in pairs)
    found = (gaps.gap(metric, truth, *map(Predicted, pair)) for pair in models)
    margin = 3 * (0.75**2 - 0.5**2)
    return np.mean([gaps.judge_gap(gap, margin, metric) == "pass" for gap in found])


def uneven_errors_fail_a_slice(rows, sets=500):
    """The baseline's errors have the candidate's mean, but come from a few rows."""
    metric, rng = find_metric("mae", "regression"), np.random.default_rng(4)
    truth, shape = Truth(TASKS["regression"], np.zeros((rows, 1))), (sets * SLICES, rows, 1)
    pairs = zip(np.abs(rng.normal(1, 0.3, shape)), rng.exponential(size=shape), strict=True)
    found = (gaps.gap(metric, truth, *map(Predicted, pair), among=SLICES) for pair in pairs)
    fails = np.array([gaps.judge_gap(gap, 0, metric) == "fail" for gap in found])
    return fails.reshape(sets, SLICES).any(axis=1).mean()
