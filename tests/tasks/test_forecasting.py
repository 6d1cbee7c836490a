"""Forecasts: cutting series, reading their files, and scoring them by the series."""

import io
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from holdout.protocol.checkpoints import VerifierKey
from holdout_service.metrics import Predicted, Truth, compare, score
from holdout_service.tasks import TASKS, find_metric
from holdout_service.tasks.forecasting.series import read_history
from holdout_service.vault.evidence.recompute import recompute
from tests.support.messages import refused_with
from tests.support.runners import runner_for

SERIES, DAYS, HORIZON, SEASON = 6, 70, 14, 7
IDS = ["unique_id", "ds"]
OPTIONS = {"horizon": HORIZON, "season": SEASON, "digits": "full", "quiet": True}


def sales():
    rng = np.random.default_rng(0)
    days = [date(2024, 1, 1) + timedelta(n) for n in range(DAYS)]
    weeks = np.tile(rng.normal(0, 10, (SERIES, SEASON)), DAYS // SEASON)
    return pl.DataFrame(
        {
            "unique_id": np.repeat([f"s{n}" for n in range(SERIES)], DAYS),
            "ds": days * SERIES,
            "y": (100 + weeks + rng.normal(size=weeks.shape)).round(2).ravel(),
            "promo": rng.integers(0, 2, SERIES * DAYS),
            "visitors": rng.integers(0, 999, SERIES * DAYS),
        }
    )


SALES = sales()
CUT = date(2024, 1, 1) + timedelta(DAYS - HORIZON)
PAST, FUTURE = SALES.filter(pl.col("ds") < CUT), SALES.filter(pl.col("ds") >= CUT)
HISTORY, TRUTH = (part["y"].to_numpy().reshape(SERIES, -1) for part in (PAST, FUTURE))
NAIVE = np.tile(HISTORY[:, -SEASON:], 2)
SCALES = np.abs(HISTORY[:, SEASON:] - HISTORY[:, :-SEASON]).mean(axis=1)
MASE = (np.abs(NAIVE - TRUTH).mean(axis=1) / SCALES).mean()


def heavy(*values):
    return pytest.param(*values, marks=pytest.mark.heavy)


def long(values):
    return FUTURE.select(*IDS, y=values.ravel())


def wide(values, headers=None):
    headers = headers or [f"F{n + 1}" for n in range(values.shape[1])]
    names = pl.Series("id", [f"s{n}" for n in range(SERIES)])
    return pl.DataFrame([names, *pl.DataFrame(values, headers, orient="row")])


def csv(frame, **options):
    return frame.write_csv(**options).encode()


def scores(test_set, file, **options):
    spec = test_set.freeze({"look": test_set.refresh()["looks_left"]})
    return {name: s.value for name, s in test_set.submit(spec, file, **options).scores.items()}


def table(test_set, part, *args):
    return getattr(test_set, part)(*args).to_polars().with_columns(pl.col("ds").dt.date())


@pytest.fixture
def shops(sqlite_vault):
    """Cut once: the same request gets the same set."""
    shuffled = SALES.sample(fraction=1, shuffle=True, seed=0)
    return sqlite_vault.split("forecast-shops", shuffled, known="promo", looks=99, **OPTIONS)


def test_a_split_cuts_the_last_horizons_and_serves_only_what_is_known(shops):
    train, dev = table(shops, "train"), table(shops, "dev")
    inputs = table(shops, "inputs", shops.freeze({"to": "look"}))

    assert (shops.task, shops.metrics) == ("forecasting", ["mase", "wape"])
    assert [part["ds"].max() for part in (train, dev)] == [
        CUT - timedelta(HORIZON + 1),
        CUT - timedelta(1),
    ]
    assert train.columns == dev.columns == SALES.columns
    assert inputs.equals(FUTURE.select(*IDS, "promo"))


DATES = [str(day) for day in FUTURE["ds"][:HORIZON]]
FORMS = {
    "long": csv(long(NAIVE)),
    "reversed, with other dates": csv(long(NAIVE).reverse(), date_format="%d/%m/%Y"),
    "semicolons": csv(long(NAIVE), separator=";", decimal_comma=True),
    "autogluon": csv(long(NAIVE).rename({"unique_id": "item_id", "ds": "timestamp", "y": "mean"})),
    "beside the inputs": csv(long(NAIVE).rename({"y": "ETS"}).with_columns(FUTURE["promo"])),
    "wide": csv(wide(NAIVE)),
    "wide, with sorted columns": csv(wide(NAIVE).select("id", *sorted(wide(NAIVE).columns[1:]))),
    "wide, with dates": csv(wide(NAIVE, DATES).reverse()),
    "wide, without a header": csv(wide(NAIVE), include_header=False),
}


@pytest.mark.parametrize("form", [f if f in ("long", "wide") else heavy(f) for f in FORMS])
def test_every_form_of_a_forecast_has_the_same_score(shops, form):
    spec = shops.freeze({"form": form})

    assert shops.submit(spec, FORMS[form]).scores["mase"].value == pytest.approx(MASE)


@pytest.mark.heavy
def test_dev_is_scaled_by_the_history_before_it(shops):
    before = HISTORY[:, :-HORIZON]
    naive, scales = (
        np.tile(before[:, -SEASON:], 2),
        np.abs(before[:, SEASON:] - before[:, :-SEASON]),
    )

    found = shops.check(wide(naive), on="dev").scores["mase"].value

    errors = np.abs(naive - HISTORY[:, -HORIZON:]).mean(axis=1)
    assert found == pytest.approx((errors / scales.mean(axis=1)).mean())


EARLY = np.column_stack([HISTORY[:, -1], NAIVE[:, :-1]])


@pytest.mark.parametrize(
    "file",
    [
        long(NAIVE).with_columns(pl.col("ds") - timedelta(1)),
        heavy(long(NAIVE).with_columns(pl.col("ds") + timedelta(1))),
        heavy(long(np.roll(NAIVE, -1, axis=1) + 0.5)),
        wide(EARLY + 0.5),
        wide(HISTORY[:, -1:] + np.arange(HORIZON)),
    ],
    ids=["early times", "late times", "season early", "season late", "last value first"],
)
def test_a_forecast_that_is_a_step_off_spends_nothing(shops, file):
    spec, before = shops.freeze({"shift": 1}), shops.refresh()["looks_left"]

    with refused_with("shifted"):
        shops.submit(spec, file)

    assert shops.refresh()["looks_left"] == before


@pytest.mark.heavy
def test_a_forecast_that_is_meant_so_is_scored(shops):
    errors = np.abs(EARLY - TRUTH).mean(axis=1)

    assert scores(shops, wide(EARLY), read_as="as-sent")["mase"] == pytest.approx(
        (errors / SCALES).mean()
    )


@pytest.mark.parametrize(
    "values",
    [TRUTH, HISTORY[:, -1:].repeat(HORIZON, 1), HISTORY[:, -1:] + np.arange(1, HORIZON + 1)],
    ids=["perfect", "naive", "drift"],
)
def test_an_honest_forecast_meets_no_question(shops, values):
    assert shops.check(wide(values)).rows == SERIES * HORIZON


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("file", "code"),
    [
        (wide(np.column_stack([HISTORY[:, -1], NAIVE])), "too_many_steps"),
        (wide(NAIVE[:, :-2]), "missing_ids"),
        (wide(NAIVE).with_columns(pl.col("id").replace("s1", "s9")), "unknown_ids"),
        (long(TRUTH).with_columns(ETS=NAIVE.ravel()), "several_columns"),
    ],
    ids=range(4),
)
def test_a_file_that_does_not_fit_is_refused(shops, file, code):
    with refused_with(code):
        shops.check(file)


def test_only_test_rows_are_a_leak_in_training_data(shops):
    assert shops.leaks(PAST).leaked == 0
    assert shops.leaks(SALES).leaked == FUTURE.height


@pytest.mark.parametrize(
    ("labels", "history"),
    [
        heavy(FUTURE, PAST),
        (wide(TRUTH), wide(HISTORY).select(pl.exclude("id"), year=2024, id="id")),
        heavy(wide(TRUTH, DATES), PAST),
    ],
    ids=["long", "wide", "both"],
)
def test_labels_are_sealed_with_their_history(sqlite_vault, name, labels, history):
    test_set = sqlite_vault.seal(name, csv(labels), history=csv(history), season=7, digits="full")

    assert test_set.info["task_options"]["horizon"] == HORIZON
    assert len(test_set.train()) == PAST.height
    assert scores(test_set, wide(NAIVE))["mase"] == pytest.approx(MASE)


@pytest.mark.parametrize(
    ("labels", "history"),
    [(FUTURE, SALES), (wide(TRUTH), wide(np.hstack([HISTORY, TRUTH])))],
    ids=["long", "wide"],
)
def test_a_history_that_holds_the_labels_is_refused(sqlite_vault, name, labels, history):
    with refused_with("history_holds_test"):
        sqlite_vault.seal(name, labels, history=history, season=7)


@pytest.mark.parametrize("lag", [heavy(0), 1, heavy(7)])
def test_a_lagged_target_is_not_known_in_advance(sqlite_vault, name, lag):
    rows = SALES.with_columns(lag=2 * pl.col("y").shift(lag).over("unique_id"))

    with refused_with("input_reveals_target", match="lag"):
        sqlite_vault.split(name, rows, known=["promo", "lag"], **OPTIONS)


@pytest.mark.parametrize("known", [["revenue"], ["price", "revenue"]])
def test_revenue_is_not_known_in_advance(sqlite_vault, name, known):
    own = pl.col("unique_id").rank("dense") ** 2
    price = own + pl.col("visitors") / 100 if "price" in known else own
    rows = SALES.with_columns(price=price, revenue=(price * pl.col("y")).round(2))

    with refused_with("input_reveals_target", match="revenue") as refused:
        sqlite_vault.split(name, rows, target="y", known=["promo", *known], **OPTIONS)

    assert len(refused.value.problems) == 1


def test_quantiles_that_mostly_fall_are_a_question(sqlite_vault, name):
    test_set = sqlite_vault.split(
        name, SALES, target="y", metrics=["mase", "coverage@0.8"], **OPTIONS
    )
    swapped = long(NAIVE).with_columns(**{"q0.1": pl.col("y") + 1, "q0.9": pl.col("y") - 1})

    with refused_with("quantiles_reversed"):
        test_set.check(swapped)
    assert scores(test_set, swapped, read_as="as-sent")["coverage@0.8"] == 0


def test_a_series_that_ends_before_the_others_is_a_question(sqlite_vault, name):
    rows = SALES.filter((pl.col("unique_id") != "s0") | (pl.col("ds") < CUT))
    with refused_with("cuts_differ", match="1 series"):
        sqlite_vault.split(name, rows, **OPTIONS)

    test_set = sqlite_vault.split(name, rows, drop="overlapping-rows", **OPTIONS)

    assert set(test_set.template()["unique_id"]) == set(SALES["unique_id"]) - {"s0"}


@pytest.mark.heavy
def test_a_time_that_cannot_be_read_is_named_by_its_line(sqlite_vault, name):
    with refused_with("unreadable_time") as raised:
        sqlite_vault.split(name, csv(SALES).replace(b"2024-01-03", b"soon", 1), **OPTIONS)

    assert raised.value.problems[0].lines == (4,)


@pytest.mark.heavy
def test_what_is_missing_is_asked_at_once(sqlite_vault, name):
    with refused_with("horizon") as raised:
        sqlite_vault.split(name, SALES, task="forecasting")
    assert [problem.code for problem in raised.value.problems] == ["horizon", "season"]
    with refused_with("no_history") as raised:
        sqlite_vault.seal(name, FUTURE, metrics="mase")
    assert [problem.code for problem in raised.value.problems] == ["no_history", "season"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"test": 0.2}, "impossible_split"),
        ({"horizon": DAYS}, "impossible_split"),
        ({"metrics": "coverage@0.9"}, "coverage_ranks"),
        ({"drop": "unique_id"}, "column_reused"),
        ({"known": "y", "target": "y"}, "missing_column"),
    ],
    ids=str,
)
def test_a_setting_that_cannot_hold_is_refused(sqlite_vault, name, options, code):
    with refused_with(code):
        sqlite_vault.split(name, SALES, **OPTIONS | options)


@pytest.mark.heavy
def test_a_lone_series_says_why_it_has_no_interval_unless_its_steps_are_independent(
    sqlite_vault, name
):
    one = SALES.head(DAYS).select(date="ds", y="y")
    with refused_with("lone_series", match="group=False"):
        sqlite_vault.split(name, one, **OPTIONS)

    test_set = sqlite_vault.split(name, one, group=False, **OPTIONS)
    found = test_set.submit(test_set.freeze({"n": 1}), NAIVE[0]).scores["mase"]

    assert "steps_independent" in [note.code for note in test_set.notes]
    assert found.low < np.abs(NAIVE[0] - TRUTH[0]).mean() / SCALES[0] == pytest.approx(found.value)


@pytest.mark.heavy
def test_a_series_without_a_scale_or_a_history_is_left_out_and_counted(sqlite_vault, name):
    flat = SALES.head(DAYS).with_columns(unique_id=pl.lit("flat"), y=5.0)
    young = SALES.tail(3).with_columns(unique_id=pl.lit("young"))
    test_set = sqlite_vault.split(name, pl.concat([SALES, flat, young]), dev=0, **OPTIONS)

    found = scores(test_set, pl.concat([long(NAIVE), flat.tail(HORIZON).select(*IDS, y=9.0)]))

    assert {"series_without_scale", "short_series"} <= {note.code for note in test_set.notes}
    assert test_set.info["split"]["rows"]["left_out"] == 3
    assert found["mase"] == pytest.approx(MASE)
    errors = np.abs(NAIVE - TRUTH).sum() + 4 * HORIZON
    assert found["wape"] == pytest.approx(errors / (TRUTH.sum() + 5 * HORIZON))


def test_a_season_counts_the_times_that_a_series_lacks():
    gappy = PAST.with_row_index().filter(pl.col("index") != 20)

    context = read_history(FUTURE.select(IDS), gappy, "y", SEASON)

    changes = np.abs(HISTORY[0, SEASON:] - HISTORY[0, :-SEASON])
    assert context.for_scores[0, 1] == pytest.approx(np.delete(changes, [20 - SEASON, 20]).mean())
    assert context.for_scores[-1, 1] == pytest.approx(SCALES[-1])


@pytest.mark.heavy
def test_a_group_joins_series_and_a_slice_scores_its_own(sqlite_vault, name):
    number = pl.col("unique_id").str.tail(1).cast(int)
    rows = SALES.select(*IDS, "y", shop=number // 2, item=number % 2)
    options = OPTIONS | {"horizon": 21, "metrics": "mae", "slices": "item"}
    file = rows.filter(pl.col("ds") >= CUT - timedelta(7)).select(*IDS, y=pl.col("y") + number)
    by_series = sqlite_vault.split(name, rows, **options)
    by_shop = sqlite_vault.split(f"{name}-2", rows, group="shop", **options)

    fine, coarse = (each.submit(each.freeze({"n": 1}), file) for each in (by_series, by_shop))

    assert [coarse.slices["item"][item]["mae"].value for item in "01"] == pytest.approx([2, 3])
    assert coarse.scores["mae"].high > fine.scores["mae"].high > 4  # The errors are 0 to 5.
    assert by_shop.leaks(by_shop.train().to_polars()).leaked == 0


def test_quantiles_weights_amendments_and_the_export(sqlite_vault, name, tmp_path):
    weights = np.arange(1, SERIES + 1)
    rows = SALES.select(*IDS, "y", w=weights.repeat(DAYS))
    metrics = ["crps", "coverage@0.8", "pinball@0.9", "mase"]
    options = {"metrics": metrics, "quantiles": [0.1, 0.5, 0.9], "weight": "w"}
    test_set = sqlite_vault.split(name, rows, **options, **OPTIONS)
    assert list(test_set.template().columns) == [*IDS, "y", "q0.1", "q0.5", "q0.9"]
    models = {
        f"{model}{suffix}": (NAIVE + bias + reach).ravel()
        for model, bias in (("ETS", 0), ("Theta", 1))
        for suffix, reach in (("", 0), ("-lo-80", -2), ("-hi-80", 2))
    }
    nixtla, specs = FUTURE.select(*IDS, **models), [test_set.freeze({"n": n}) for n in (0, 1)]
    with refused_with("several_columns"):
        test_set.check(nixtla)

    result = test_set.submit(specs[0], nixtla, column="ETS")
    other = test_set.submit(specs[1], nixtla, column="Theta")

    errors = np.abs(NAIVE - TRUTH)
    covered = np.average((np.abs(TRUTH - NAIVE) <= 2).mean(axis=1), weights=weights)
    assert result.scores["coverage@0.8"].value == pytest.approx(covered)
    gap = test_set.compare(*specs).differences["mase"]
    assert gap.low < result.scores["mase"].value - other.scores["mase"].value < gap.high

    fix = FUTURE.head(1).select(*IDS, y=NAIVE[0, 0])
    fixed = test_set.amend(fix, name=f"{name}-2", reason="A slip.", season=1, metrics="mase")
    errors[0, 0] = 0
    mase = np.average(errors.mean(axis=1) / np.abs(np.diff(HISTORY)).mean(axis=1), weights=weights)
    assert fixed.spec(specs[0].hash).result.scores["mase"].value == pytest.approx(mase)
    assert fixed.check(wide(HISTORY[:, -HORIZON:]), on="dev").scores["mase"].value == 0

    for step in (fixed.close, fixed.reveal, fixed.retire, test_set.retire):
        step()
    key = VerifierKey.parse(sqlite_vault.key())
    assert recompute(test_set.export(tmp_path / "export", labels=True), [key], tmp_path).scores == 8


HOURLY = SALES.select(
    store=pl.col("unique_id") < "s3",
    item=pl.col("unique_id").str.tail(1).cast(int) % 3,
    when=pl.datetime(2024, 1, 1) + pl.duration(hours=pl.int_range(pl.len()) % DAYS),
    units="y",
    promo="promo",
)


@pytest.mark.heavy
def test_a_competition_of_hours_by_store_and_item_is_replaced(sqlite_vault, name):
    options = OPTIONS | {"series": ["store", "item"], "target": "units", "known": "promo"}
    is_test = pl.int_range(pl.len()) % DAYS >= DAYS - HORIZON
    old = sqlite_vault.split(name, csv(HOURLY), competition=True, private=0.5, **options)
    file = HOURLY.filter(is_test).with_columns(units=NAIVE.ravel())

    assert old.info["columns"]["id"] == ["store", "item", "when"]
    assert old.info["private_rows"] == SERIES // 2 * HORIZON
    assert old.check(csv(file, datetime_format="%m/%d/%Y %I:%M %p")).rows == file.height
    assert "horizon 14" in old.report()
    with refused_with("rows_not_fresh"):
        sqlite_vault.split(f"{name}-2", HOURLY, replaces=name, **options)

    later = HOURLY.with_columns(pl.col("when") + timedelta(hours=HORIZON))
    new = sqlite_vault.split(f"{name}-2", later, replaces=name, **options)
    plain = new.amend(name=f"{name}-3", reason="Not planned ahead.", drop="promo")
    assert plain.info["columns"]["inputs"] == ["store", "item", "when"]
    assert plain.check(plain.dev().to_polars(), on="dev").scores["mase"].value == 0
    with refused_with("impossible_split"):
        plain.amend(name=f"{name}-4", reason="Shorter.", horizon=7)


@pytest.mark.heavy
def test_a_split_asks_before_it_serves_an_earlier_set_s_labels(sqlite_vault, name, new_user):
    host = new_user(sqlite_vault)
    host.split(name, SALES, **OPTIONS).grant(new_user(sqlite_vault).name, "submitter")

    with refused_with("earlier_test_served"):
        host.split(f"{name}-2", SALES, **OPTIONS | {"horizon": 7})


@pytest.mark.heavy
@pytest.mark.parametrize("rehearses_on", ["dev", "examples"])
def test_a_job_forecasts_from_hidden_inputs(sqlite_vault, name, new_user, tmp_path, rehearses_on):
    options = {"known": "promo", "season": 7, "hidden_inputs": True, "digits": "full"}
    if rehearses_on == "dev":
        test_set = sqlite_vault.split(name, SALES, horizon=HORIZON, quiet=True, **options)
    else:
        labels, inputs = FUTURE.select(*IDS, "y"), FUTURE.drop("y")
        beside = {"history": PAST, "inputs": inputs, "example_inputs": PAST.drop("y").tail(5)}
        test_set = sqlite_vault.seal(name, labels, **beside, **options)
    box = new_user(sqlite_vault, "box")
    test_set.grant(box.name, "runner")
    (tmp_path / "forecast.sh").write_text(
        "head -1 /input/inputs.csv | grep -qx unique_id,ds,promo || exit 1\n"
        "cut -d, -f1,2 /input/inputs.csv | sed '1s/$/,y/; 2,$s/$/,100/' >/output/p.csv"
    )
    job = test_set.run(tmp_path, command="sh forecast.sh", wait=False)

    with runner_for(box) as runner:
        assert runner.run_next()

    mase = (np.abs(TRUTH - 100).mean(axis=1) / SCALES).mean()
    assert job.wait().scores["mase"].value == pytest.approx(mase)


@pytest.mark.heavy
def test_m4_gives_its_published_figures(sqlite_vault, name, shared_data):
    train, test = (shared_data / "m4" / f"Hourly-{part}.csv" for part in ("train", "test"))
    options = {"season": 24, "metrics": ["mase", "smape"], "digits": "full"}
    test_set = sqlite_vault.seal(name, test, history=train, **options)
    rows = pl.read_csv(io.BytesIO(train.read_bytes()), infer_schema=False).iter_rows()
    series = {key: [float(cell) for cell in cells if cell] for key, *cells in rows}

    for season, mase, smape in ((1, 11.607687, 0.43002987), (24, 1.193210, 0.13912273)):
        values = np.array([np.resize(each[-season:], 48) for each in series.values()])
        file = pl.DataFrame(values, [f"F{n}" for n in range(1, 49)], orient="row")

        found = scores(test_set, file.insert_column(0, pl.Series("id", list(series))))

        assert found == pytest.approx({"mase": mase, "smape": smape}, abs=1e-6)


@pytest.mark.heavy
@pytest.mark.parametrize("count", [10, 30, 200])
def test_intervals_cover_their_truth_though_errors_carry_on(count):
    """Random walks of unlike sizes and noise, forecast by their last value or with a bias."""
    rng, horizon, quantiles = np.random.default_rng(0), 12, (0.1, 0.5, 0.9)
    names = ("mase", "rmsse", "wape", "smape", "mae", "rmse", "crps", "pinball@0.9", "coverage@0.8")
    metrics = [find_metric(name, "forecasting") for name in names]

    def case(count):
        level, noise = rng.lognormal(4, 0.7, (count, 1)), rng.lognormal(-3.5, 0.4, (count, 1))
        labels = level * (1 + noise * rng.normal(size=(count, horizon)).cumsum(axis=1))
        series = np.arange(count).repeat(horizon)
        scale = (level * noise * rng.lognormal(0, 0.15, (count, 1)))[series, 0]
        options = {"quantiles": quantiles, "of_crps": quantiles}
        context = np.column_stack([series, scale, scale**2])
        truth = Truth(TASKS["forecasting"], labels.ravel(), 0, None, None, series, options, context)
        reach = 1.28 * scale * np.tile(np.sqrt(np.arange(1, horizon + 1)), count)
        plain = level[series] + reach[:, None] * [0, -1, 0, 1]
        return truth, Predicted(plain), Predicted(plain + scale[:, None])

    def run(count):
        truth, plain, biased = case(count)
        gap = compare(metrics[0], truth, plain, biased)
        return score(metrics, truth, plain).estimates | {"difference": gap}

    truths, runs = run(100_000), [run(count) for _ in range(500)]
    covered = {
        name: float(np.mean([each[name].low <= truth.value <= each[name].high for each in runs]))
        for name, truth in truths.items()
    }

    print(covered)
    assert min(covered.values()) > (0.92 if count >= 30 else 0.9)  # Below 30, the set warns.


def test_python_may_give_the_steps_of_each_series_under_its_name(sqlite_vault, name):
    test_set = sqlite_vault.split(name, SALES, target="y", **OPTIONS)
    series = [f"s{n}" for n in range(SERIES)][::-1]

    by_key = test_set.submit({"a": 1}, dict(zip(series, NAIVE[::-1], strict=True)), freeze=True)
    by_row = test_set.submit({"a": 2}, NAIVE[::-1], ids=series, freeze=True)

    assert by_key.scores["mase"].value == by_row.scores["mase"].value == pytest.approx(MASE)
