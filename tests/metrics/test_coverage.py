"""Seeded simulations behind the figures in docs/benchmarks.md. `pytest -s` prints them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, logit

from holdout_service.metrics import compare, optimism, released, rounded, rows_to_tell_apart, score
from holdout_service.tasks import find_metric
from tests.metrics.cases import binary, estimate, regression

FULL = 4000
normal = stats.norm


@dataclass(frozen=True)
class Classes:
    """Scores are unit normals `gap` apart, then calibrated."""

    gap: float
    share: float = 0.5
    task = "binary"

    def probability(self, x):
        return expit(self.gap * x - self.gap**2 / 2 + logit(self.share))

    def draw(self, rng, rows):
        labels = np.zeros(rows)
        while labels.min() == labels.max():  # sealing refuses such labels
            labels = rng.random(rows) < self.share
        return self.scored(rng, labels)

    def scored(self, rng, labels):
        return binary(labels, self.probability(rng.normal(self.gap * labels)))

    def truths(self):
        """The metrics on endless rows. All but AUC assume balanced classes."""

        def of_positives(function):
            return integrate.quad(lambda x: function(x) * normal.pdf(x - self.gap), -8, 12)[0]

        accuracy = normal.cdf(self.gap / 2)
        return {
            "accuracy": accuracy,
            "f1": accuracy,
            "mcc": 2 * accuracy - 1,
            "roc_auc": normal.cdf(self.gap / math.sqrt(2)),
            "average_precision": of_positives(
                lambda x: 1 / (1 + normal.sf(x) / normal.sf(x - self.gap))
            ),
            "log_loss": of_positives(lambda x: -math.log(self.probability(x))),
        }


@dataclass(frozen=True)
class Errors:
    """A signal of variance 4, with normal or t(3) errors."""

    heavy: bool = False
    task = "regression"

    def draw(self, rng, rows):
        signal = rng.normal(0, 2, rows)
        errors = rng.standard_t(3, rows) if self.heavy else rng.normal(size=rows)
        return regression(signal + errors, signal)

    def truths(self):
        if self.heavy:
            return {"rmse": math.sqrt(3), "r2": 4 / 7}
        return {"rmse": 1, "mae": math.sqrt(2 / math.pi), "r2": 0.8}


BALANCED = "accuracy f1 mcc roc_auc average_precision log_loss"
ORDINARY, HARD = (94, 97.5), (90, 100)
TABLE = [
    (Classes(1.5), BALANCED, ORDINARY),
    (Errors(), "rmse mae r2", ORDINARY),
    (Classes(2, 0.05), "roc_auc", HARD),
    (Classes(3.5), "roc_auc", HARD),
    (Classes(4.65), "log_loss", HARD),
    (Errors(heavy=True), "rmse r2", HARD),
]


def quick_and_full(quick):
    return pytest.mark.parametrize("runs", [quick, pytest.param(FULL, marks=pytest.mark.heavy)])


def assert_coverage(world, names, cases, stated):
    """Of the exact interval, and of the released one where the metric is first or is not."""
    metrics, truths = [find_metric(name, world.task) for name in names.split()], world.truths()
    leader = find_metric("brier" if world.task == "binary" else "mse", world.task)
    hits = {(way, name): [] for way in ("exact", "first", "further") for name in names.split()}
    for truth, predicted in cases:
        exact = score(metrics, truth, predicted).estimates
        further = released(exact, [leader, *metrics], truth, 3)
        for metric in metrics:
            ways = {
                "exact": exact,
                "first": released(exact, [metric], truth, 3),
                "further": further,
            }
            for way, scores in ways.items():
                low, high = scores[metric.name].low, scores[metric.name].high
                hits[way, metric.name].append(low <= truths[metric.name] <= high)

    runs = len(hits["exact", metrics[0].name])
    slack = 0 if runs == FULL else 2.5 * math.sqrt(stated[0] * (100 - stated[0]) / runs)
    coverage = {key: 100 * np.mean(each) for key, each in hits.items()}
    print(world, len(truth), *(f"{way} {name} {c:.1f};" for (way, name), c in coverage.items()))
    for (way, _), percent in coverage.items():
        # A step makes coverage swing with where the truth lies between two of its multiples.
        lowest, highest = HARD if way == "further" else stated
        if way == "first" and stated is ORDINARY:
            lowest, highest = lowest - 1, highest + 1
        assert lowest - slack <= percent <= highest + slack


@pytest.mark.parametrize(
    ("rows", "runs"),
    [(50, 300), *(pytest.param(rows, FULL, marks=pytest.mark.heavy) for rows in (50, 200, 2000))],
)
@pytest.mark.parametrize(("world", "names", "stated"), TABLE)
def test_intervals_cover_the_truth_as_often_as_stated(world, names, stated, rows, runs):
    rng = np.random.default_rng(rows)

    assert_coverage(world, names, (world.draw(rng, rows) for _ in range(runs)), stated)


@quick_and_full(300)
@pytest.mark.parametrize("groups", [5, 30])
def test_intervals_cover_the_truth_when_rows_of_a_group_are_alike(groups, runs):
    rng, world = np.random.default_rng(groups), Classes(1.5)

    def draw():
        codes = np.repeat(np.arange(groups), 2 + rng.geometric(1 / 18, groups))
        labels = rng.random(len(codes)) < 0.5
        noise = (rng.normal(size=groups)[codes] + rng.normal(size=len(codes))) / math.sqrt(2)
        x = world.gap * labels + (2 * labels - 1) * noise
        return binary(labels, world.probability(x), groups=codes)

    assert_coverage(world, "accuracy roc_auc log_loss", (draw() for _ in range(runs)), HARD)


@quick_and_full(250)
@pytest.mark.parametrize("rows", [50, 200])
@pytest.mark.parametrize("name", ["accuracy", "f1", "roc_auc", "log_loss"])
def test_equal_models_seldom_differ_significantly(name, rows, runs):
    rng, world, metric = np.random.default_rng(rows), Classes(1.5), find_metric(name, "binary")
    alarms = 0
    for _ in range(runs):
        truth, a = world.draw(rng, rows)
        gap = compare(metric, truth, a, world.scored(rng, truth.values)[1])
        alarms += not gap.low <= 0 <= gap.high

    print(name, rows, f"{alarms / runs:.1%}")
    assert 0.01 < alarms / runs <= (0.07 if runs == FULL else 0.09)


@pytest.mark.parametrize(("looks", "stated"), [(1, 0), (5, 1.18), (20, 1.87), (100, 2.50)])
def test_optimism_is_what_luck_gives_the_best_of_equal_models(looks, stated):
    rows, se = 2500, 0.01
    luck = np.random.default_rng(looks).binomial(rows, 0.5, (FULL, looks)).max(axis=1) / rows - 0.5
    typical = estimate("accuracy", *binary(np.arange(rows) % 2, np.ones(rows)))

    shown = optimism(rounded(typical, find_metric("accuracy", "binary"), None), looks)

    assert shown / se == pytest.approx(stated, abs=0.01)
    assert shown / se == pytest.approx(luck.mean() / se, abs=0.1)


@pytest.mark.parametrize(("disagreement", "alone"), [(None, (0.135, 0.085)), (0.11, (0.08, 0.03))])
def test_the_advised_rows_find_the_gap_four_times_in_five(disagreement, alone):
    rng, metric = np.random.default_rng(0), find_metric("accuracy", "binary")
    rows = rows_to_tell_apart(0.9, 0.85, disagreement)
    found = 0
    for _ in range(600):
        right = rng.choice(3, rows, p=[*alone, 1 - sum(alone)])  # only a, only b, or both
        truth, a = binary(np.ones(rows), right != 1)
        found += compare(metric, truth, a, replace(a, values=(right != 0) * 1)).low > 0

    assert found / 600 == pytest.approx(0.8, abs=0.05)
