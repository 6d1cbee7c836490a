"""How often the interval holds the score of endless images. `pytest -s` prints the figures."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from holdout_service.metrics import Predicted, Truth, compare, score
from holdout_service.tasks import TASKS, find_metric
from holdout_service.tasks.detection.objects import BOX, by_image, ranked_by_image

METRIC = find_metric("box_ap", "detection")
RUNS = 300


def draw(rng, images, classes, blurs=(0.07,)):
    """Class k is 1/k as common as the first. An image's objects share their difficulty."""
    odds = 1 / np.arange(1, classes + 1)
    owners = np.repeat(np.arange(images), rng.negative_binomial(1.5, 0.3, images))
    count, hardness = len(owners), rng.lognormal(0, 0.4, images)[owners]
    own, themes = (rng.choice(classes, n, p=odds / odds.sum()) for n in (count, images))
    kinds = np.where(rng.random(count) < 0.5, themes[owners], own)
    boxes = np.hstack([rng.uniform(0, 400, (count, 2)), rng.uniform(20, 200, (count, 2))])

    def fields(boxes, kinds, **others):
        columns = dict(zip(BOX, boxes.T, strict=True)) | {"area": boxes[:, 2] * boxes[:, 3]}
        return pl.DataFrame({"class": kinds, **columns, **others})

    labels = by_image(fields(boxes, kinds, crowd=np.zeros(count, bool)), owners, images)
    shared, predictions = rng.normal(size=(count, 4)), []
    is_seen = rng.random(count) < 0.9
    alarms = np.abs(boxes + rng.normal(0, 60, boxes.shape))
    for blur in blurs:
        errors = (shared + 0.5 * rng.normal(size=(count, 4))) * blur * hardness[:, None]
        found = np.vstack([(boxes + errors * np.tile(boxes[:, 2:], 2))[is_seen], alarms])
        sure = np.append((2 - 8 * np.abs(errors).mean(axis=1))[is_seen], np.zeros(count))
        scores = sure + rng.normal(0, 0.7, len(sure))
        guesses = fields(found, np.append(kinds[is_seen], kinds), score=scores)
        places = np.append(owners[is_seen], owners)
        predictions.append(Predicted(ranked_by_image(guesses, places, np.arange(images))))
    return Truth(TASKS["detection"], labels, classes), *predictions


def value(truth, predicted):
    return score([METRIC], truth, predicted).estimates["box_ap"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("images", "classes", "copies"),
    [(50, 1, 1), (100, 5, 1), (100, 5, 4), (200, 40, 1), (2000, 40, 1)],
)
def test_intervals_cover_the_score_and_the_paired_difference(images, classes, copies):
    rng, blurs = np.random.default_rng(0), (0.07, 0.08)
    everything, *models = draw(rng, 20_000 if classes < 10 else 100_000, classes, blurs)
    first, second = (value(everything, model).value for model in models)

    scores, gaps = [], []
    for _ in range(RUNS):
        rows = np.repeat(rng.integers(len(everything), size=images), copies)
        groups = np.repeat(np.arange(images), copies) if copies > 1 else None
        truth = replace(everything.take(rows), groups=groups)
        a, b = (model.take(rows) for model in models)
        scores.append(value(truth, a))
        gaps.append(compare(METRIC, truth, a, b))

    covered = np.mean([each.low <= first <= each.high for each in scores])
    paired = np.mean([each.low <= first - second <= each.high for each in gaps])
    values, widths = np.array([(each.value, each.high - each.low) for each in scores]).T
    print(
        f"\n{images} images, {classes} classes, {copies} of each: {covered:.1%}, "
        f"paired {paired:.1%}. Bias {values.mean() - first:.3f}, "
        f"sd {values.std():.3f}, width {widths.mean():.3f}"
    )
    assert min(covered, paired) >= 0.92
    assert widths.mean() < 1.5 * (3.92 * values.std() + abs(values.mean() - first))
