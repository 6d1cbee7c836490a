import io

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, mean_absolute_error
from sklearn.model_selection import GridSearchCV, cross_val_score

import holdout
from tests.splitting.tables import on_one_database, parts_of, people, sentences
from tests.support.clients import http
from tests.support.messages import codes, refused_with

KINDS = {
    "stratified": {},
    "unstratified": {"stratify": False},
    "by group": {"group": "street"},
    "by time": {"time": "day"},
    "by cut-off": {"time": "day", "dev_from": "2024-10-01", "test_from": "1 Dec 2024"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_parts_are_disjoint_and_complete_and_the_test_labels_score(sqlite_vault, name, kind):
    table = people()
    test_set = sqlite_vault.split(name, table, target="churned", **KINDS[kind])
    train, dev, inputs = parts_of(test_set)

    assert sorted([*train.id, *dev.id, *inputs.id]) == sorted(table.id)
    assert "churned" not in inputs
    source = table.set_index("id")
    pd.testing.assert_frame_equal(train.set_index("id"), source.loc[train.id], check_dtype=False)
    guesses = np.where(inputs.age > 50, "yes", "no")
    result = test_set.submit(test_set.freeze({"rule": "age"}), guesses, ids=inputs.id)
    expected = accuracy_score(source.churned[inputs.id], guesses)
    assert result.scores["accuracy"].value == pytest.approx(expected, abs=5e-4)


@on_one_database
def test_a_split_is_stratified_repeatable_and_logged(vault, name):
    def split(suffix, **options):
        return vault.split(name + suffix, people(), target="churned", test=0.2, **options)

    first = split("a", seed=7)
    train, dev, _ = parts_of(first)

    assert first.info["split"]["rows"] == {"train": 280, "dev": 40, "test": 80, "left_out": 0}
    assert first.info["split"]["balance"]["yes"] == {"train": 84, "dev": 12}
    assert [(part.churned == "yes").sum() for part in (train, dev)] == [84, 12]
    assert split("a", seed=7).info["replayed"]
    assert split("b", seed=7).train()["id"] == list(train.id)
    assert split("c", seed=8).train()["id"] != list(train.id)
    rule = next(iter(first.log(action="seal")))["body"]["split"]["rule"]
    assert (rule["method"], rule["seed"], rule["test"]) == ("stratified", 7, 0.2)


def test_the_user_is_told_sizes_balance_noise_and_where_the_labels_still_are(
    sqlite_vault, name, capsys
):
    sqlite_vault.split(name, people(1000), target="churned")

    printed = capsys.readouterr().err
    assert "800 train, 100 dev, 100 test" in printed
    assert "'yes' 30.0%" in printed
    assert "±0.078" in printed  # Wilson's, at 80 of 100
    assert "still holds the test labels" in printed


def test_groups_and_periods_never_straddle_parts_or_folds(sqlite_vault, name):
    by_group = sqlite_vault.split(name, people(), target="churned", group="street", folds=4)
    parts = parts_of(by_group)
    assert sum(part.street.nunique() for part in parts) == 80
    for fit, held in by_group.folds().split(parts[0]):
        assert set(parts[0].street[fit]).isdisjoint(parts[0].street[held])

    by_time = sqlite_vault.split(
        f"{name}-t", people(), target="churned", time="DAY", gap="7d", folds=3
    )
    train, dev, inputs = (pd.to_datetime(part.day) for part in parts_of(by_time))
    assert (dev.min() - train.max()).days == (inputs.min() - dev.max()).days == 8
    assert by_time.info["split"]["rows"]["left_out"] == 14
    folds = list(by_time.folds().split(train))
    assert [(train[held].min() - train[fit].max()).days for fit, held in folds] == [8, 8, 8]


def test_folds_plug_into_a_search_that_can_be_frozen(sqlite_vault, name):
    iris = sqlite_vault.split(name, load_iris(return_X_y=True), folds=5)
    train, folds = iris.train().to_pandas(), iris.folds()
    x, y = train.drop(columns="target"), train.target
    search = GridSearchCV(LogisticRegression(max_iter=500), {"C": [0.1, 1]}, cv=folds)

    assert search.fit(x, y).n_splits_ == 5
    assert iris.freeze(search).pipeline["search"]["cv"]["folds"] == 5
    kept = x.x0 < 7
    assert len(cross_val_score(search.estimator, x[kept], y[kept], cv=folds[kept])) == 5
    with pytest.raises(holdout.HoldoutError, match=r"use folds\[kept\]"):
        list(folds.split(x[kept]))


def test_a_file_sorted_by_label_does_not_leak_through_the_order_of_rows_without_ids(
    sqlite_vault, name
):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=400), "y": [0, 1] * 200})
    table = table.sort_values("y", kind="stable")
    test_set = sqlite_vault.split(name, table.to_csv(index=False).encode(), target="y", test=0.5)
    by_order = test_set.submit(test_set.freeze({"guess": "by order"}), [0] * 100 + [1] * 100)
    assert by_order.scores["accuracy"].value < 0.62

    resaved = table.to_csv(index=False, sep=";", decimal=",").encode()
    again = sqlite_vault.split(f"{name}-2", resaved, target="y", test=0.5)
    assert parts_of(again)[2].equals(parts_of(test_set)[2])


def test_the_parts_share_dtypes_wherever_the_gaps_fall(sqlite_vault, name):
    table = people().astype({"age": "Int64"}).assign(member=pd.array([True] * 400, "boolean"))
    table.loc[3, ["age", "member"]] = None
    test_set = sqlite_vault.split(name, table.to_csv(index=False).encode(), target="churned")
    train, dev, inputs = parts_of(test_set)

    assert train.dtypes.equals(dev.dtypes)
    assert train.dtypes.drop("churned").equals(inputs.dtypes)
    with http(sqlite_vault) as api:
        files = [api.get(f"/test-sets/{name}/{part}").content for part in ("train", "dev")]
    assert pd.read_csv(io.BytesIO(files[0])).dtypes.equals(pd.read_csv(io.BytesIO(files[1])).dtypes)


def test_a_class_called_na_survives_in_the_training_rows(sqlite_vault, name):
    rows = "".join(f"{row}.5,{['1', '2', 'NA'][row % 3]}\n" for row in range(90))
    test_set = sqlite_vault.split(name, f"x,y\n{rows}".encode(), target="y", classes=[1, 2, "NA"])
    assert set(test_set.train()["y"]) == {"1", "2", "NA"}


def test_near_duplicates_stay_on_one_side_unless_they_are_different_cases(sqlite_vault, name):
    texts = sentences(150)
    table = pd.DataFrame(
        {"text": texts + [f"{text.upper()}!!" for text in texts], "y": [0, 1] * 150}
    )

    plain = sqlite_vault.split(name, table, target="y", text=False)
    assert "near_duplicate_text" not in plain.leaks(plain.train()).checked
    assert (
        sum(len({text.lower().strip("!") for text in part.text}) for part in parts_of(plain)) > 150
    )
    own_rows = plain.leaks(plain.train())
    assert (own_rows.findings, codes(own_rows.notes)) == ([], ["parts_overlap"])

    careful = sqlite_vault.split(f"{name}-2", table, target="y")
    sides = [{text.lower().strip("!") for text in part.text} for part in parts_of(careful)]
    assert sum(map(len, sides)) == 150
    assert not careful.leaks(careful.train())


def test_a_common_template_makes_no_near_duplicates_and_hides_none(sqlite_vault, name):
    prompt = " ".join(sentences(12, seed=1))
    questions = sentences(100)
    texts = [f"{prompt} {question}{end}" for end in ("", " ok") for question in questions]
    table = pd.DataFrame({"text": texts, "y": [0, 1] * 100})

    parts = parts_of(sqlite_vault.split(name, table, target="y"))

    assert list(map(len, parts)) == [160, 20, 20]
    assert sum(part.text.str.removesuffix(" ok").nunique() for part in parts) == 100


def test_a_surveys_long_choices_are_no_free_text(sqlite_vault, name):
    table = people().assign(answer=["I have seen it, and liked it", "I have not seen it"] * 200)
    test_set = sqlite_vault.split(name, table, target="churned")
    assert not test_set.leaks(test_set.train())


def test_a_test_part_that_came_cut_is_sealed_in_its_order(sqlite_vault, name):
    images, digits = load_digits().images, load_digits().target
    is_test = (np.arange(len(digits)) >= 1500) & (digits != 9)
    test_set = sqlite_vault.split(
        name, (images[:1500], digits[:1500]), test_data=(images[is_test], digits[is_test])
    )

    assert test_set.classes == list("0123456789")
    assert test_set.info["split"]["rows"]["dev"] == 150
    assert test_set.submit(test_set.freeze({"a": 1}), digits[is_test]).scores["accuracy"].value == 1


def test_files_that_each_number_their_own_rows_can_be_the_rest_and_the_test_part(
    sqlite_vault, name
):
    rest = pd.DataFrame({"id": range(100), "x": np.arange(100) / 7, "y": list("ab") * 50})
    test = pd.DataFrame({"Y": list("cba") * 10, "ID": range(30), "X": np.arange(30) + 50})
    test_set = sqlite_vault.split(name, rest, test_data=test, target="y")

    assert (test_set.task, test_set.classes, test_set.rows) == ("multiclass", list("abc"), 30)
    result = test_set.submit(test_set.freeze({"a": 1}), test[["ID", "Y"]].sample(frac=1))
    assert result.scores["accuracy"].value == 1
    assert parts_of(test_set)[2].x.dtype == float


@pytest.mark.parametrize(
    ("task", "header", "row"),
    [
        ("regression", "id,x,y", lambda n: f"r{n},{n % 7},{n * 37 % 101}"),
        ("multilabel", "id,x,y", lambda n: f"r{n},{n}.5,{['a b', 'b', '', 'c a'][n % 4]}"),
        ("text", "id,x,y", lambda n: f"r{n},question {n},answer {n}"),
        ("spans", "id,x,y", lambda n: f"r{n},Ada met {n},B-PER O {['O', 'B-LOC'][n % 2]}"),
        ("ranking", "query,document,grade", lambda n: f"q{n // 2},d{n % 5},{n % 2 + 1}"),
    ],
)
def test_every_task_splits_and_its_dev_rows_are_their_own_perfect_predictions(
    sqlite_vault, name, task, header, row
):
    data = "\n".join([header, *map(row, range(120))]).encode()
    target = None if task == "ranking" else "y"
    test_set = sqlite_vault.split(name, data, task=task, target=target, dev=0.25)
    dev = test_set.dev().to_pandas().rename(columns={"grade": "score"})

    scores = test_set.check(dev.drop(columns="x", errors="ignore"), on="dev").scores
    assert scores[test_set.metrics[0]].value == (0 if task == "regression" else 1)
    assert len(test_set.train()) + len(dev) == 108


def test_dev_checks_are_free_scored_and_counted(vault, name, new_user):
    test_set = vault.split(name, people(seed=1), target="income", metrics="mae", digits="full")
    dev = test_set.dev().to_pandas()
    ada = new_user(vault)
    test_set.grant(ada.name, "submitter")

    test_set.check(dev.age, ids=dev.id, on="dev")
    with pytest.raises(holdout.InvalidFile, match="nobody"):
        test_set.check({"nobody": 1}, on="dev")
    check = ada.test_set(name).check(dev.age * 500.0, ids=dev.id, on="dev")

    expected = mean_absolute_error(dev.income, dev.age * 500.0)
    assert check.scores["mae"].value == pytest.approx(expected)
    assert check.raw["dev_checks"] == test_set.refresh()["dev_checks"] == 2
    assert test_set.looks_left == 20


def test_test_rows_cannot_be_scored_as_dev_rows(sqlite_vault, name):
    test_set = sqlite_vault.split(name, people(), target="churned")
    guesses = dict.fromkeys(test_set.template()["id"], "no")

    assert test_set.check(guesses).scores is None
    with pytest.raises(holdout.InvalidFile):
        test_set.check(guesses, on="dev")


@pytest.mark.parametrize("feature", ["tomorrow", "target"])
def test_a_target_shifted_into_a_feature_is_noticed(sqlite_vault, name, feature):
    table = people().assign(**{feature: lambda rows: rows.income.shift(-1)})
    with pytest.raises(holdout.InvalidFile, match=f"{feature!r} is a copy .* 1 row further down"):
        sqlite_vault.split(name, table, target="income")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"test": 0.7, "dev": 0.4}, "bad_fraction"),
        ({"test": 20}, "bad_fraction"),
        ({"gap": "7d"}, "no_time_column"),
        ({"time": "churned"}, "column_reused"),
        ({"time": "when"}, "missing_column"),
        ({"time": "day", "test": 0.2, "test_from": "2024-12-01"}, "invalid_request"),
        ({"folds": 1}, "bad_folds"),
    ],
)
def test_a_split_that_cannot_be_made_says_why_and_leaves_nothing(sqlite_vault, name, options, code):
    with refused_with(code):
        sqlite_vault.split(name, people(), target="churned", **options)
    with pytest.raises(holdout.NotFound):
        sqlite_vault.test_set(name)


def test_an_unreadable_time_is_named_by_its_line_in_the_file(sqlite_vault, name):
    table = people()
    table.loc[2, "churned"], table.loc[10, "day"] = None, "soon"
    data = f"Export of our customers\n\n{table.to_csv(index=False)}".encode()
    with pytest.raises(holdout.InvalidFile) as refusal:
        sqlite_vault.split(name, data, target="churned", time="day", drop_unlabelled=True)
    assert refusal.value.problems[0].lines == (14,)


def test_a_part_that_a_set_lacks_is_explained(sqlite_vault, name):
    test_set = sqlite_vault.split(name, people(), target="churned", dev=0)
    for fetch in (test_set.dev, test_set.folds, lambda: test_set.check([1], on="dev")):
        with refused_with("not_found"):
            fetch()
