"""What crafted files learn from a look. `pytest -m heavy -s` prints the figures of the docs.

Each probe also runs against method 1, which rounded to fixed digits: that shows that it works.
"""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from holdout_service.metrics import (
    Better,
    Takes,
    compare,
    mean_of_rows,
    released,
    rounded_difference,
    score,
    scores_by_method_1,
)
from holdout_service.tasks import find_metric
from tests.metrics.cases import binary, regression

ROWS = 200
OF_ACCURACY = stats.binom(ROWS, 0.5).entropy() / np.log(2)  # 4.9 bits
heavy = pytest.mark.heavy


@mean_of_rows("cost", takes=Takes.PROBABILITY, better=Better.LOWER, bounds=(0, np.inf))
def cost(labels, predictions):
    """A plug-in."""
    return 5 * np.abs(labels - predictions)


def named(names, task):
    return [cost if name == "cost" else find_metric(name, task) for name in names.split()]


def look(names, truth, predicted):
    metrics = named(names, truth.task.name)
    return tuple(released(score(metrics, truth, predicted).estimates, metrics, truth, 3).values())


def look_at_fixed_digits(names, truth, predicted):
    return tuple(scores_by_method_1(named(names, truth.task.name), truth, predicted, 3).values())


TELLS = (look_at_fixed_digits, look)


def bits(outcomes):
    """The entropy of equally likely cases' outcomes, which is all that they tell on average."""
    return stats.entropy(list(Counter(outcomes).values()), base=2)


def halving(rows, top=30.0, ratio=0.5):
    """Each of these rows moves the log loss half as much as the one before. No other row does."""
    logits = np.zeros(ROWS)
    logits[rows] = top * ratio ** np.arange(len(rows))
    return expit(logits)


def halving_squares(rows):
    """The same for the Brier score, and for any loss that is linear in the prediction."""
    probabilities = np.full(ROWS, 0.5)
    probabilities[rows] += 0.5 ** (1 + np.arange(len(rows)))
    return probabilities


def every_labelling(count):
    labels = np.tile(np.arange(ROWS) % 2, (2**count, 1))
    labels[:, :count] = list(itertools.product((0, 1), repeat=count))
    return labels


@pytest.mark.parametrize("count", [7, pytest.param(12, marks=heavy)])
@pytest.mark.parametrize(
    ("names", "craft"),
    [
        ("log_loss", halving),
        ("cost", halving_squares),
        ("log_loss brier", halving),
        ("log_loss brier cost", halving),
    ],
)
def test_rows_of_halving_weight_spell_out_no_more_than_accuracy_tells(names, craft, count):
    cases = [binary(labels, craft(range(count))) for labels in every_labelling(count)]

    before, now = (bits(tell(names, *case) for case in cases) for tell in TELLS)

    print(f"{names}, {count} rows: {before:.1f} → {now:.1f} bits")
    assert now <= OF_ACCURACY < before


def read_labels(tell, names, labels, looks, window):
    """How many labels are certain after so many looks, each aimed at the next unread rows.

    The prober keeps every labelling of those rows that would have given the scores that it saw.
    """
    unread, aimed, possible, read = list(range(ROWS)), [], np.zeros((1, 0), dtype=int), 0
    for _ in range(looks):
        while unread and len(possible) < 2**window:
            aimed.append(unread.pop(0))
            possible = np.vstack([np.insert(possible, len(aimed) - 1, n, axis=1) for n in (0, 1)])
        # The rows that it knows least about get the most weight.
        order = np.argsort(np.abs(possible.mean(axis=0) - 0.5), kind="stable")
        file = halving(np.array(aimed)[order])
        seen, guesses = tell(names, *binary(labels, file)), np.tile(labels, (len(possible), 1))
        guesses[:, aimed] = possible
        possible = possible[[tell(names, *binary(guess, file)) == seen for guess in guesses]]

        is_certain = (possible == possible[0]).all(axis=0)
        assert (possible[0] == labels[aimed])[is_certain].all()
        read += is_certain.sum()
        aimed, possible = np.array(aimed)[~is_certain].tolist(), possible[:, ~is_certain]
    return read


@heavy
@pytest.mark.parametrize("names", ["log_loss", "log_loss brier"])
def test_twenty_crafted_looks_read_fewer_labels_than_accuracy_holds_bits(names):
    labels = np.random.default_rng(0).integers(2, size=ROWS)

    before, now = (read_labels(tell, names, labels, 20, window=10) for tell in TELLS)

    print(f"{names}: {before} → {now} of {ROWS} labels")
    assert now < 20 * OF_ACCURACY < 140 <= before


@pytest.mark.parametrize("names", ["mse", "rmse mae", "r2"])
def test_one_look_does_not_read_a_price(names):
    rng = np.random.default_rng(0)
    prices = rng.lognormal(12.5, 0.4, ROWS)
    model = prices * rng.lognormal(0, 0.1, ROWS)
    model[0] = 1e7  # so large that its row is nearly all of the loss
    guesses = prices[0] * np.geomspace(0.5, 2, 70)

    def still_possible(tell):
        seen = tell(names, *regression(prices, model))
        fits = [tell(names, *regression([p, *prices[1:]], model)) == seen for p in guesses]
        return np.mean(fits)

    before, now = map(still_possible, TELLS)

    assert before < 0.05
    assert now > 0.5


def crafted(rng):
    """Weights for rows: a few or all, falling off fast or not, over a floor of any size."""
    count, ratio = rng.choice([1, 3, 6, 9, 14, 25, 60, ROWS]), rng.choice([0.5, 0.7, 0.85, 0.95, 1])
    weights = rng.normal(size=ROWS) * rng.choice([0, 0, 0.003, 0.03, 0.2])
    weights[:count] = ratio ** np.arange(count) * rng.choice([-1, 1], count)
    return weights


def of_two_classes(rng):
    file = expit(crafted(rng) * np.exp(rng.uniform(0, 3.6)))
    return lambda: binary(rng.random(ROWS) < 0.5, file)


def of_separate_channels(rng):
    """Sure rows drive the log loss, moderate ones the Brier score, and tiny leanings the others."""
    sure, moderate = rng.choice([5, 10, 20, 30]), rng.choice([40, 70, 100])
    logits = rng.normal(size=ROWS) * 1e-6
    logits[:moderate] = rng.choice([-1, 1], moderate) * rng.uniform(0.5, 2)
    logits[:sure] = rng.normal(size=sure) * rng.uniform(5, 20)
    return lambda: binary(rng.random(ROWS) < 0.5, expit(logits))


def of_numbers(rng):
    file = crafted(rng) * np.exp(rng.uniform(0, 7))
    return lambda: regression(rng.normal(size=ROWS), file)


@heavy
@pytest.mark.parametrize(
    ("world", "names"),
    [
        *((of_two_classes, name) for name in ("log_loss", "brier", "cost")),
        *((of_numbers, name) for name in ("mse", "mae", "r2", "pearson")),
        (of_numbers, "rmse mae"),
        (of_two_classes, "log_loss brier"),
        (of_separate_channels, "log_loss brier"),
    ],
)
def test_the_most_telling_of_many_crafted_files(world, names):
    rng = np.random.default_rng(0)
    files = [world(rng) for _ in range(40)]

    def entropy(tell, draw, runs):
        return bits(tell(names, *draw()) for _ in range(runs))

    before, now = (
        entropy(tell, max(files, key=lambda draw: entropy(tell, draw, 100)), 4096) for tell in TELLS
    )

    print(f"{names}: {before:.1f} → {now:.1f} bits")
    assert now < 5.5 + 2 * names.count(" ") < before


def test_a_comparison_adds_little_to_what_its_two_scores_told():
    metric, count = find_metric("log_loss", "binary"), 7
    files = halving(range(count)), halving(range(count), top=29)
    scores, with_gap = [], []
    for labels in every_labelling(count):
        (truth, a), (_, b) = (binary(labels, file) for file in files)
        scores.append((*look("log_loss", truth, a), *look("log_loss", truth, b)))
        gap = rounded_difference(compare(metric, truth, a, b), *scores[-1], metric, 3)
        with_gap.append((scores[-1], gap))

    assert bits(with_gap) - bits(scores) < 0.5


@pytest.mark.parametrize("rows", [200, pytest.param(2000, marks=heavy)])
@pytest.mark.parametrize("name", ["log_loss", "roc_auc", "rmse"])
def test_ordinary_models_keep_their_order(name, rows):
    rng = np.random.default_rng(rows)
    labels, shared = rng.random(rows) < 0.5, rng.normal(size=rows)
    metric = find_metric(name, "regression" if name == "rmse" else "binary")
    exact, shown = [], []
    for weakness in np.linspace(0.1, 1, 30):
        error = shared + weakness * rng.normal(size=rows)
        case = binary(labels, expit(1.5 * (1.5 * labels + error) - 1.125))
        case = regression(labels, labels + error) if name == "rmse" else case
        exact.append(score([metric], *case).estimates[name])
        shown += look(name, *case)

    tau = stats.kendalltau([e.value for e in exact], [s.value for s in shown]).statistic
    print(f"{name}, {rows} rows: {exact[0].value:.4f} shows as {shown[0]}; τ = {tau:.2f}")
    assert tau > 0.85
    assert all(abs(s.value - e.value) < e.se * 0.75 for e, s in zip(exact, shown, strict=True))
