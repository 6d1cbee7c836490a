"""Survival labels in their usual spellings, and risks that may be times."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import holdout
from holdout_service import datasets
from holdout_service.metrics import Predicted, Truth
from holdout_service.tasks import TASKS
from tests.bundles.unpacked import score_of
from tests.datasets.helpers import LIMITS, predict, refusal, saved, value
from tests.metrics.cases import draw, estimate
from tests.metrics.oracles import concordance

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"id": RNG.permutation(300), "x": RNG.normal(size=300)})
ROWS["z"] = RNG.normal(size=300)
ROWS["days"] = (RNG.exponential(100, 300) / np.exp(ROWS.x)).round()
ROWS["died"] = (RNG.random(300) < 0.6).astype(int)
RISKS = ROWS[["id"]].assign(risk=ROWS.x)
WANTED = concordance(ROWS.days.to_numpy(), ROWS.died.to_numpy(), ROWS.x.to_numpy())
COLUMNS = {"duration": "days", "event": "died"}


def csv(frame):
    return frame.to_csv(index=False).encode()


def seal(rows, **own):
    options = datasets.LabelOptions(metrics=("c_index",), task_options=own)
    return datasets.read_labels(csv(rows), options, LIMITS)


def spelled(censored, event):
    return ROWS.assign(died=ROWS.died.map({0: censored, 1: event}))


def answers(*args, **options):
    (problem,) = refusal(*args, **options).problems
    return problem.code, [(option.name, option.value) for option in problem.options]


@pytest.mark.parametrize(
    "words",
    [(0.0, 1.0), (False, True), ("No", "YES"), ("Alive", "Dead"), ("0:LIVING", "1:DECEASED")],
)
def test_the_usual_spellings_of_an_event_need_no_question(words):
    assert value(seal(spelled(*words), **COLUMNS), csv(RISKS)) == pytest.approx(WANTED)


def test_usual_names_need_no_option_and_others_are_asked_for():
    usual = ROWS.rename(columns={"days": "Time", "died": "Status"}).iloc[:, ::-1]

    assert value(seal(usual), csv(RISKS)) == pytest.approx(WANTED)
    assert [p.code for p in refusal(seal, ROWS).problems] == ["duration_column", "event_column"]


@pytest.mark.parametrize(
    ("rows", "event_value", "offered"),
    [
        (spelled(1, 2), 2, ["2", None]),
        (spelled(True, False).rename(columns={"died": "censored"}), "false", ["0", "1"]),
        (ROWS.assign(died=ROWS.died * (1 + ROWS.id % 2)), "2, 1", [None]),
        (spelled("stayed", "Left"), "left", [None]),
    ],
)
def test_another_coding_is_asked_about_and_survives_a_download(rows, event_value, offered):
    columns = {"duration": "days", "event": rows.columns[-1]}
    assert answers(seal, rows, **columns) == ("event_value", [("event_value", v) for v in offered])

    sealed = seal(rows, event_value=event_value, **columns)

    served = datasets.labels_frame(sealed.layout, sealed.ids, sealed.answers).to_pandas()
    assert seal(served, **sealed.layout.own).digest() == sealed.digest()
    assert value(sealed, csv(RISKS)) == pytest.approx(WANTED)


TIMES = 100 / np.exp(ROWS.x)


@pytest.mark.parametrize(
    "column", [{"prediction": TIMES}, {"days": -1 / TIMES}, {"probability": TIMES / TIMES.max()}]
)
def test_what_may_be_times_is_asked_about_whichever_way_the_labels_run(column):
    file, sealed = csv(ROWS[["id"]].assign(**column)), seal(ROWS, **COLUMNS)
    turned = seal(ROWS.assign(days=ROWS.days.max() - ROWS.days), **COLUMNS)

    for labels in (sealed, turned):
        offered = [("read_as", "times"), ("read_as", "risks")]
        assert answers(predict, labels, file) == ("times_or_risks", offered)
    assert value(sealed, file, read_as=("times",)) == pytest.approx(WANTED)
    assert value(sealed, file, read_as=("risks",)) == pytest.approx(1 - WANTED)


@pytest.mark.parametrize(
    "column", [{"risk_score": 1e4 / TIMES}, {"pred": ROWS.x}, {"hazard": np.exp(ROWS.x)}]
)
def test_plain_risks_meet_no_question(column):
    file = csv(ROWS[["id"]].assign(**column))

    assert value(seal(ROWS, **COLUMNS), file) == pytest.approx(WANTED)


def test_a_time_may_be_infinite_and_risks_may_not_all_be_tied():
    sealed, longest = seal(ROWS, **COLUMNS), TIMES.replace(TIMES.max(), np.inf)

    found = value(sealed, csv(ROWS[["id"]].assign(time=longest)), read_as=("times",))

    assert found == pytest.approx(WANTED)
    assert answers(predict, sealed, csv(RISKS.assign(risk=ROWS.x * 1e-9)))[0] == "tiny_risks"


def test_durations_may_be_differences_of_dates():
    rows = ROWS.assign(days=pd.to_timedelta(ROWS.days, "D"))
    options = datasets.LabelOptions(task_options=COLUMNS)

    for file in (csv(rows), saved(pl.from_pandas(rows).write_parquet)):
        assert (
            datasets.read_labels(file, options, LIMITS).digest() == seal(ROWS, **COLUMNS).digest()
        )


def test_rows_are_compared_in_less_than_quadratic_memory():
    rows = np.arange(60_000.0)  # Their pairs would take 3.6 GB even as booleans.
    truth = Truth(TASKS["survival"], np.column_stack([rows, np.ones(len(rows))]))

    found = estimate("c_index", truth, Predicted(-(rows // 2)))

    assert found.value == pytest.approx(1 - 0.5 / 59_999, abs=1e-12)


@pytest.mark.heavy
def test_it_equals_scikit_survivals():
    from sksurv.metrics import concordance_index_censored

    for seed in range(300):
        truth, predicted = draw("survival", seed, rows=10 + seed)
        times, events = truth.values.T

        theirs = concordance_index_censored(events == 1, times, predicted.values)[0]
        assert estimate("c_index", truth, predicted).value == pytest.approx(theirs, abs=1e-12)


def test_a_split_serves_neither_column_and_shares_out_the_events(sqlite_vault, name):
    test_set = sqlite_vault.split(name, ROWS, test=0.3, dev=0.3, quiet=True, **COLUMNS)
    inputs, dev = (
        test_set.inputs(test_set.freeze({"model": "a"})).to_pandas(),
        test_set.dev().to_pandas(),
    )

    assert (list(inputs), test_set.template().columns) == (["id", "x", "z"], ["id", "risk"])
    assert dev.died.mean() == pytest.approx(ROWS.died.mean(), abs=0.025)
    checked = test_set.check(dev.x.to_numpy(), ids=dev.id, on="dev").scores["c_index"]
    wanted = concordance(dev.days.to_numpy(), dev.died.to_numpy(), dev.x.to_numpy())
    assert checked.value == pytest.approx(wanted, abs=0.005)


@pytest.mark.parametrize("copy", [ROWS.days / 30.4, ROWS.died.map({0: "a", 1: "b"})])
def test_an_input_that_copies_either_column_is_asked_about(sqlite_vault, name, copy):
    with pytest.raises(holdout.InvalidFile, match="'other'"):
        sqlite_vault.split(name, ROWS.assign(other=copy), quiet=True, **COLUMNS)


@pytest.mark.heavy
@pytest.mark.parametrize("is_fitted_here", [False, True])
def test_scikit_survivals_estimators_are_evaluated(sqlite_vault, name, is_fitted_here, tmp_path):
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
    from sksurv.util import Surv

    rows = spelled(1, 2).assign(days=ROWS.days + 1)
    options = {"test": 0.4, "digits": "full", "event_value": 2, **COLUMNS}
    test_set = sqlite_vault.split(name, rows, quiet=True, **options)
    train = test_set.train().to_pandas()
    x, y = train[["x", "z"]], Surv.from_arrays(train.died == 2, train.days)
    models = [
        GridSearchCV(CoxPHSurvivalAnalysis(), {"alpha": [0.1, 1]}, cv=2),
        RandomSurvivalForest(5, min_samples_leaf=15, random_state=0),  # Its risks look like times.
        make_pipeline(StandardScaler(), IPCRidge()),  # It predicts times.
    ]
    for model in models:
        if is_fitted_here:
            result = test_set.evaluate(model, fit=True)
        else:
            result = test_set.evaluate(model.fit(x, y), train=(x, y))

        test = rows[rows.id.isin(test_set.template().to_pandas().id.astype(int))]
        theirs = model.fit(x, y).score(
            test[["x", "z"]], Surv.from_arrays(test.died == 2, test.days)
        )
        assert result.scores["c_index"].value == pytest.approx(theirs)
        assert theirs > 0.6

    bundled = test_set.bundle(model, fit=is_fitted_here)
    assert score_of(sqlite_vault, test_set, bundled, tmp_path).scores[
        "c_index"
    ].value == pytest.approx(theirs)
