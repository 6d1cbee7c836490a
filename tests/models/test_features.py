"""A model gets the columns that it was fitted on, in the form and the types that they had."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import holdout
from tests.models.tables import NUMBERS, labelled, near, values
from tests.support.messages import refused_with


def test_named_features_come_in_the_models_order_and_are_frozen(churn):
    sealed, train, test = churn
    results = []
    for features in (["b", "a"], ["c", "a"]):
        model = LogisticRegression().fit(train[features], train.y)
        results.append(sealed.evaluate(model, train=train))
        assert results[-1].scores["accuracy"].value == model.score(test[features], test.y)
        assert sealed.spec(results[-1].spec).pipeline["features"] == features
    assert [result.look for result in results] == [1, 2]


@pytest.mark.filterwarnings("ignore:The training data was not checked")  # An array has no names.
@pytest.mark.parametrize("how", ["no train", "frame", "arrays", "features", "polars"])
def test_a_model_fitted_on_an_array(seal, how):
    sealed, train, test = seal(labelled().assign(remark="none"), metrics=["accuracy"])
    order = NUMBERS if how in ("no train", "arrays") else ["c", "b", "a"]
    x = train[order].to_numpy(np.float32)
    model = LogisticRegression().fit(x, train.y)
    options = {
        "no train": {},
        "frame": {"train": train[[*order, "y"]]},
        "arrays": {"train": (x, train.y.to_numpy())},
        "features": {"features": order},
        "polars": {"train": pl.from_pandas(train[[*order, "y"]])},
    }

    expected = model.score(test[order].to_numpy(np.float32), test.y)
    assert values(sealed.evaluate(model, **options[how])) == near(accuracy=expected)


def test_arrays_sealed_without_ids_or_names(sqlite_vault, name):
    frame = labelled()
    x, y = frame[NUMBERS].to_numpy(), (frame.y == "gone").to_numpy(int)
    sealed = sqlite_vault.seal(name, y[200:], inputs=x[200:], metrics=["accuracy", "brier"])
    model = LogisticRegression().fit(x[:200], y[:200])

    result = sealed.evaluate(model, train=(x[:200], y[:200]))
    assert result.scores["accuracy"].value == model.score(x[200:], y[200:])


def test_a_column_of_vectors(seal):
    frame = labelled()
    vectors = frame[NUMBERS].to_numpy()
    sealed, train, test = seal(
        frame[["id", "y"]].assign(vector=vectors.tolist()), metrics=["accuracy"]
    )
    model = LogisticRegression().fit(vectors[:200], train.y)
    assert values(sealed.evaluate(model)) == near(accuracy=model.score(vectors[200:], test.y))


def reviews():
    frame = labelled()
    words = [np.where(frame[c] > 0, f"much{c}", f"little{c}") for c in NUMBERS]
    frame["text"] = [" ".join(row) for row in zip(*words, strict=True)]
    frame.loc[[5, 305], "text"] = ""
    return frame[["id", "a", "text", "y"]]


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(TfidfVectorizer(), MultinomialNB()),
        make_pipeline(make_union(CountVectorizer(), TfidfVectorizer()), MultinomialNB()),
        GridSearchCV(
            make_pipeline(CountVectorizer(), MultinomialNB()), {"multinomialnb__alpha": [1, 2]}
        ),
    ],
)
def test_a_text_pipeline_gets_one_column(seal, model):
    sealed, train, test = seal(reviews(), metrics=["accuracy"])
    model.fit(train.text, train.y)
    result = sealed.evaluate(model, train=train)
    assert values(result) == near(accuracy=model.score(test.text, test.y))


def test_of_two_text_columns_the_user_names_one(seal):
    sealed, train, test = seal(reviews().assign(title="A review"), metrics=["accuracy"])
    model = make_pipeline(TfidfVectorizer(), MultinomialNB()).fit(train.text, train.y)

    with pytest.raises(holdout.InvalidPipeline, match=r"'text' and 'title'.*features="):
        sealed.evaluate(model, train=train)
    for options in ({"features": "text"}, {"train": (train.text, train.y)}):
        result = sealed.evaluate(model, **options)
        assert values(result) == near(accuracy=model.score(test.text, test.y))


def test_a_column_transformer_may_have_been_shown_the_target(churn):
    sealed, train, test = churn
    dropping = make_column_transformer((StandardScaler(), ["a", "b"]))
    model = make_pipeline(dropping, LogisticRegression()).fit(train, train.y)

    result = sealed.evaluate(model, train=train)
    assert result.scores["accuracy"].value == model.score(test, test.y)


def test_categories_keep_their_codes(seal):
    frame = labelled()
    frame["plan"] = pd.cut(frame.a, [-9, -1, 0, 1, 9], labels=["z", "m", "q", "b"], ordered=False)
    sealed, train, test = seal(frame[["id", "plan", "b", "y"]], metrics=["accuracy"])
    model = HistGradientBoostingClassifier(max_iter=5).fit(train[["plan", "b"]], train.y)

    result = sealed.evaluate(model, train=train)
    assert values(result) == near(accuracy=model.score(test[["plan", "b"]], test.y))


class Recorder(BaseEstimator):
    def fit(self, rows):
        self.feature_names_in_ = list(rows.columns)
        return self

    def predict(self, rows):
        self.given = rows
        return ["gone"] * len(rows)


def test_a_model_may_remember_spaces_as_underscores(seal):
    sealed, train, _ = seal(labelled().rename(columns={"a": "monthly fee"}), metrics=["accuracy"])
    model = Recorder().fit(
        train[["monthly fee", "b"]].rename(columns={"monthly fee": "monthly_fee"})
    )
    sealed.evaluate(model)
    assert list(model.given) == ["monthly fee", "b"]


def every_dtype():
    rows = 40
    days = pd.Series(pd.date_range("2024-03-25 06:30", periods=rows, freq="D"))
    steps = np.arange(rows)
    gappy = pd.Series(steps).where(steps % 7 != 0)
    return pd.DataFrame(
        {
            "id": 1000 + steps,
            "day": days.astype("M8[ns]"),
            "local": days.dt.tz_localize("Europe/Paris"),
            "date": days.dt.date,
            "size": pd.Categorical.from_codes(steps % 3, ["s", "m", "l"], ordered=True),
            "floor": pd.Categorical(steps % 4),
            "code": pd.Categorical((steps % 4).astype(str)),
            "digits": (steps % 5 + 1).astype(str),
            "small": steps.astype("int8"),
            "single": (steps / 4).astype("float32"),
            "gappy": gappy,
            "nullable": gappy.astype("Int32"),
            "flag": steps % 2 == 0,
            "word": pd.Series(["x", np.nan] * 20, dtype=object),
            "y": ["gone", "stays", "stays", "gone"] * 10,
        }
    )


@pytest.mark.parametrize("through_csv", [False, True])
def test_every_dtype_arrives_as_in_train(sqlite_vault, name, through_csv):
    train, test = every_dtype()[:20], every_dtype()[20:].drop(columns="y").reset_index(drop=True)
    sealed = sqlite_vault.seal(
        name,
        every_dtype()[20:][["id", "y"]],
        inputs=test.to_csv(index=False).encode() if through_csv else test,
        keep=["floor", "code"],
        metrics=["accuracy"],
    )
    model = Recorder().fit(train.drop(columns="y"))

    sealed.evaluate(model, train=train)

    pd.testing.assert_frame_equal(model.given.sort_values("id", ignore_index=True), test)


def test_polars_training_rows_give_polars_inputs(seal):
    frame = every_dtype()[["id", "day", "size", "small", "nullable", "flag", "y"]]
    sealed, train, test = seal(frame, metrics=["accuracy"])
    sizes = {"size": pl.Enum(["s", "m", "l"])}
    train, test = (pl.from_pandas(part).cast(sizes) for part in (train, test))
    model = Recorder().fit(train.drop("y"))

    sealed.evaluate(model, train=train)

    assert model.given.schema == test.drop("y").schema
    assert model.given.sort("id").equals(test.drop("y"))


def test_values_that_training_lacked_are_not_cut_to_fit(seal):
    frame = pd.DataFrame(
        {
            "id": list("abcdefgh"),
            "count": [1, 2, 3, 4, 5, 300, 7, 8],
            "share": [1, 2, 3, 4, 0.5, 6, 7, 8],
            "gap": [1, 2, 3, 4, None, 6, 7, 8],
            "plan": ["z", "m", "z", "m", "a", "z", "m", "z"],
            "y": ["gone", "stays"] * 4,
        }
    )
    sealed, train, test = seal(frame, metrics=["accuracy"])
    plans = pd.CategoricalDtype(["z", "m"])
    train = train.astype({"count": "int8", "share": int, "gap": int, "plan": plans})
    model = Recorder().fit(train.drop(columns="y"))

    sealed.evaluate(model, train=train)

    given = model.given.sort_values("id")
    for column in ("count", "share", "gap"):
        np.testing.assert_array_equal(given[column], test[column])
    assert given.plan.cat.codes.tolist() == [2, 0, 1, 0]


def test_a_set_without_inputs_takes_the_callers(sqlite_vault, name):
    frame = labelled()
    train, test = frame[:200], frame[200:]
    sealed = sqlite_vault.seal(name, test[["id", "y"]], metrics=["accuracy"])
    model = LogisticRegression().fit(train[NUMBERS], train.y)

    with refused_with(holdout.NotFound, cause="no_inputs", match="inputs="):
        sealed.evaluate(model)
    result = sealed.evaluate(model, inputs=test.drop(columns="y")[::-1])
    assert result.scores["accuracy"].value == model.score(test[NUMBERS], test.y)
