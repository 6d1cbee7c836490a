"""What sealing and splitting ask before anything is stored, and what each answer does."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.neighbors import KNeighborsClassifier

import holdout
from tests.splitting.tables import on_one_database, parts_of, sentences, visits
from tests.support.messages import codes, options, refused_with

VISITS = visits()


def noise(labels, seed=0, **columns):
    x = np.random.default_rng(seed).normal(size=len(labels)).round(6)
    return pd.DataFrame({**columns, "x": x, "y": labels})


def runs(length, rows=1000, seed=0):
    return np.repeat(np.random.default_rng(seed).integers(0, 2, rows // length), length)


def iris():
    return datasets.load_iris(as_frame=True).frame.assign(Id=range(1, 151))


@pytest.fixture
def split(sqlite_vault, name):
    return lambda data, **options: sqlite_vault.split(name, data, quiet=True, **options)


@pytest.fixture
def seal(sqlite_vault, name):
    return lambda labels, **options: sqlite_vault.seal(name, labels, **options)


@pytest.fixture
def asked(sqlite_vault, name):
    """The questions of a call, as each one's code and options. It must have stored nothing."""

    def questions(call, data, **options):
        with pytest.raises(holdout.InvalidFile) as refusal:
            call(data, **options)
        with pytest.raises(holdout.NotFound):
            sqlite_vault.test_set(name)
        return [
            (problem.code, [(option.name, option.value) for option in problem.options])
            for problem in refusal.value.problems
        ]

    return questions


def drop_or_keep(code, column):
    return code, [("drop", column), ("keep", column)]


BY_PATIENT = "groups_not_kept", [("group", "patient_id"), ("time", None), ("group", False)]


def test_recurring_patients_are_asked_about_and_then_kept_apart(asked, split):
    assert asked(split, VISITS, target="y") == [BY_PATIENT]
    assert asked(split, VISITS, target="y", drop="patient_id")[0] == BY_PATIENT

    train, dev, test = parts_of(split(VISITS, target="y", group="patient_id"))
    assert set(test.patient_id).isdisjoint([*train.patient_id, *dev.patient_id])


@pytest.mark.parametrize("answer", [{"group": False}, {"time": "day"}])
def test_independent_rows_or_a_time_settle_recurring_patients(split, answer):
    days = pd.date_range("2024-01-01", periods=len(VISITS)).strftime("%F")
    table = VISITS.assign(day=days) if "time" in answer else VISITS
    test_set = split(table, target="y", **answer)
    assert test_set.info["decisions"] == answer
    assert ("groups_not_kept" in codes(test_set.notes)) == ("group" in answer)


@pytest.mark.parametrize("where", ["labels", "inputs", "id"])
def test_a_seal_asks_about_patients_in_either_file_and_then_finds_them_in_training_data(
    asked, seal, where
):
    ids = ["patient_id", "id"] if where == "id" else ["id"]
    labels = VISITS[["id", "y"] if where == "inputs" else ["id", "patient_id", "y"]]
    inputs = VISITS[["id", "x"] if where == "labels" else ["id", "patient_id", "x"]]
    options = {"inputs": inputs, "id": ids, "target": "y"}
    assert asked(seal, labels, **options) == [BY_PATIENT]

    test_set = seal(labels, group="Patient ID", **options)
    train = VISITS[:12].assign(id=range(9000, 9012), x=np.arange(12) + 50.5)
    assert codes(test_set.leaks(train).findings) == ["shared_groups"]


@pytest.mark.parametrize("spelling", [str, "H{}".format])
def test_codes_whose_rows_share_their_label_are_asked_about_under_any_name(
    asked, split, seal, spelling
):
    owners = [spelling(number) for number in np.repeat(np.arange(100) * 37 % 101, 6)]
    table = noise(runs(6, 600), gospodarstwo=owners).sample(frac=1, random_state=0)
    question = "groups_not_kept", [("group", "gospodarstwo"), ("time", None), ("group", False)]
    assert asked(split, table, target="y") == [question]
    assert asked(seal, table[["y"]], inputs=table.drop(columns="y")) == [question]


def test_a_measurement_that_decides_the_label_and_copied_rows_are_no_group(split):
    rng = np.random.default_rng(0)
    area = rng.integers(50, 200, 400)
    table = noise(
        (area + rng.normal(0, 8, 400) > 125).astype(int), area=area, weight=rng.permutation(400) * 7
    )
    copied = pd.concat([table] * 3).sample(frac=1, random_state=0)
    assert "groups_not_kept" not in codes(split(copied, target="y").notes)


@pytest.mark.parametrize("spelling", ["%F", "%d/%m/%Y", "%b %d, %Y"])
def test_a_series_with_dates_as_text_is_not_cut_at_random(asked, split, spelling):
    days = pd.date_range("2020-01-01", periods=600).strftime(spelling)
    table = noise(runs(10, 600), day=days).sample(frac=1, random_state=0)
    assert asked(split, table.to_csv(index=False).encode(), target="y") == [
        ("input_reveals_target", [("time", "day"), ("drop", "day"), ("keep", "day")])
    ]


def test_a_given_test_part_decides_the_tokenizer_and_the_meaning_of_map(sqlite_vault, name, asked):
    english = pd.DataFrame({"source": sentences(40), "y": [f"row {n} here" for n in range(40)]})
    chinese = pd.DataFrame({"source": ["a", "b"], "y": ["今天早上坐火车", "苹果非常便宜"]})
    options = {"target": "y", "metrics": ["bleu"], "quiet": True}
    translated = sqlite_vault.split(f"{name}-zh", english, test_data=chinese, **options)
    assert translated.info["tokenizer"] == "zh"

    few = pd.DataFrame({"user": [f"u{n}" for n in range(40)], "items": "a b"})
    many = pd.DataFrame({"user": ["v1", "v2"], "items": ["a b c", "d"]})
    options = {"test_data": many, "target": "items", "metrics": ["map@2"]}
    [(code, _)] = asked(partial(sqlite_vault.split, name), few, **options)
    assert code == "ambiguous_metric"


def test_groups_that_differ_only_in_case_are_one(sqlite_vault, name, split):
    typed = VISITS.patient_id.where(VISITS.index % 2 == 0, VISITS.patient_id.str.lower())
    parts = parts_of(split(VISITS.assign(patient_id=typed), target="y", group="patient_id"))
    assert sum(part.patient_id.str.upper().nunique() for part in parts) == 100

    def interval(suffix, patients):
        labels = VISITS[["id", "y"]].assign(patient=patients)
        test_set = sqlite_vault.seal(name + suffix, labels, target="y", group="patient")
        score = test_set.submit(test_set.freeze({"all": 1}), labels[["id"]].assign(y=1))
        return score.scores["accuracy"].low, score.scores["accuracy"].high

    assert interval("a", typed) == interval("b", VISITS.patient_id)


def test_a_leak_check_finds_a_group_in_another_case(split):
    test_set = split(VISITS, target="y", group="patient_id")
    _, _, test = parts_of(test_set)
    train = test.assign(id="new" + test.id, x=test.x + 50, patient_id=test.patient_id.str.lower())
    assert codes(test_set.leaks(train).findings) == ["shared_groups"]


def test_groups_within_a_person_are_asked_about(asked, split):
    table = noise(runs(1, 600), patient_id=VISITS.patient_id, scan_id=VISITS.index // 2)
    assert asked(split, table, target="y", group="scan_id") == [
        ("groups_not_kept", [("group", "patient_id"), ("keep", "patient_id")])
    ]
    assert "groups_not_kept" in codes(
        split(table, target="y", group="scan_id", keep="patient_id").notes
    )


def test_a_renamed_target_is_asked_about_and_served_only_if_kept(sqlite_vault, name, asked, split):
    table = noise(runs(1, 300))
    table["status"] = np.where(table.y, "left", "stayed")
    assert asked(split, table, target="y") == [drop_or_keep("input_reveals_target", "status")]

    assert not any("status" in part for part in parts_of(split(table, target="y", drop="STATUS")))
    kept = sqlite_vault.split(f"{name}-kept", table, target="y", keep="status")
    assert "status" in parts_of(kept)[2]
    assert "input_reveals_target" in codes(kept.notes)


@pytest.mark.parametrize(
    ("task", "labels"),
    [
        ("text", sentences(60)),
        ("multilabel", [["a b", "b", "c a", "c"][n] for n in runs(1, 60) * 2 + runs(1, 60, 1)]),
        ("spans", [["B-PER O O", "O B-LOC O"][n] for n in runs(1, 60)]),
    ],
)
def test_a_copy_of_the_labels_is_found_in_other_tasks_too(asked, seal, task, labels):
    table = noise(labels, id=range(60), copy=labels)
    assert asked(seal, table[["id", "y"]], inputs=table.drop(columns="y"), task=task) == [
        drop_or_keep("input_reveals_target", "copy")
    ]


@pytest.mark.parametrize("length", [20, 10, 5])
@pytest.mark.parametrize("ids", [range(1000), [f"img{n}.png" for n in range(1000)]])
def test_labels_in_runs_along_the_ids_are_asked_about(asked, split, length, ids):
    table = noise(runs(length), id=ids).sample(frac=1, random_state=0)
    assert asked(split, table, target="y") == [drop_or_keep("id_reveals_target", "id")]


def test_under_neutral_ids_the_nearest_training_id_tells_nothing(split):
    table = noise(runs(20), id=range(1000))
    test_set = split(table, target="y", drop="id", test=0.4, folds=3)
    train, dev, test = parts_of(test_set)

    def numbers(part):
        return part.id.str.extract(r"-(\d+)").astype(int)

    nearest = KNeighborsClassifier(1).fit(numbers(train), train.y).predict(numbers(test))
    truth = table.set_index("x").y[test.x].to_numpy()
    assert (nearest == truth).mean() < 0.62
    assert (np.diff(truth) != 0).mean() > 0.38
    assert len({*train.id, *dev.id, *test.id}) == 1000
    assert test_set.check(dev[["id", "y"]], on="dev").scores["accuracy"].value == 1
    result = test_set.submit(test_set.freeze({"the": "truth"}), truth, ids=test.id)
    assert result.scores["accuracy"].value == 1


def test_a_counter_or_a_date_among_the_inputs_is_judged_as_an_id_is(asked, split):
    ids = np.random.default_rng(1).permutation(1000)
    days = pd.date_range("2020-01-01", periods=1000)
    table = noise(runs(10), id=ids, line=range(1000), day=days)
    assert asked(split, table, target="y") == [
        drop_or_keep("input_reveals_target", "line"),
        ("input_reveals_target", [("time", "day"), ("drop", "day"), ("keep", "day")]),
    ]
    assert split(table.assign(id=range(1000)), target="y", time="day").rows == 100


@on_one_database
def test_iris_with_its_running_id_is_asked_about_and_amended_by_the_old_ids(vault, name):
    table = iris()
    with pytest.raises(holdout.InvalidFile) as refusal:
        vault.split(name, table, target="target")
    assert options(refusal.value) == [("drop", "Id"), ("keep", "Id")]
    test_set = vault.split(name, table, target="target", drop="Id", test=0.3)
    test = parts_of(test_set)[2]
    features = list(table.columns[:4])
    rows = test.merge(
        table.drop_duplicates(features, keep=False), on=features, suffixes=("", "_old")
    )
    truth = test.merge(table.drop_duplicates(features)[[*features, "target"]])[["Id", "target"]]
    test_set.submit(test_set.freeze({"the": "truth"}), truth)

    def amended(earlier, suffix, key, row):
        fix = pd.DataFrame({"Id": [rows[key][row]], "target": [(rows.target[row] + 1) % 3]})
        later = earlier.amend(fix, name=name + suffix, reason="a slip")
        result = later.submit(later.freeze({"the": "truth"}), truth)
        return later, round((1 - result.scores["accuracy"].value) * later.rows)

    second, wrong = amended(test_set, "-2", "Id_old", 0)
    third, more_wrong = amended(second, "-3", "Id", 1)
    assert (wrong, more_wrong, amended(third, "-4", "Id_old", 2)[1]) == (1, 2, 3)


def test_ids_that_spell_the_class_leave_no_trace_once_dropped(asked, seal):
    labels = np.repeat(["cat", "dog"], 50)
    table = noise(labels, id=[f"{label}/{n:03}.jpg" for n, label in enumerate(labels)])
    options = {"inputs": table[["id", "x"]]}
    assert asked(seal, table[["id", "y"]], **options) == [drop_or_keep("id_reveals_target", "id")]

    test_set = seal(table[["id", "y"]], drop="id", **options)
    spec = test_set.freeze({"model": "any"})
    served = test_set.inputs(spec).to_pandas()
    assert test_set.template()["id"] == list(served.id)
    assert not served.id.str.contains("cat|dog|jpg").any()
    assert 12 < (table.set_index("x").y[served.x[:50]] == "cat").sum() < 38
    with refused_with("missing_ids", match=" 100 ") as refusal:
        test_set.check(table[["id", "y"]][:1])
    assert "dog/" not in str(refusal.value)


def test_ids_cannot_be_dropped_where_nothing_else_tells_the_rows_apart(asked, seal):
    labels = {f"{label}/{n}": label for n, label in enumerate(["cat", "dog"] * 40)}
    assert codes_and_names(asked(seal, labels)) == [("id_reveals_target", ["keep"])]
    assert asked(seal, labels, drop="#1") == [("no_inputs", [])]


def test_what_is_left_of_a_compound_id_is_served_under_the_neutral_ids(seal):
    table = noise(
        runs(1, 60), batch=np.arange(60) % 3, sample=[f"s{n * 7 % 60}" for n in range(60)]
    )
    labels = table[["batch", "sample", "y"]]

    test_set = seal(labels, id=["batch", "sample"], target="y", drop="batch", group=False)

    served = test_set.inputs(test_set.freeze({"model": "any"})).to_pandas()
    assert list(served.columns) == ["id", "sample"]
    truth = served.merge(table, on="sample")[["id", "y"]]
    assert test_set.submit(test_set.freeze({"the": "truth"}), truth).scores["accuracy"].value == 1


def codes_and_names(questions):
    return [(code, [name for name, _ in options]) for code, options in questions]


@pytest.mark.parametrize("labels", [np.sort(runs(1, 200)), runs(10, 200)], ids=["sorted", "runs"])
def test_a_row_order_that_follows_the_labels_is_asked_about_and_shuffled(asked, seal, name, labels):
    table = noise(labels)
    assert asked(seal, table[["y"]], inputs=table[["x"]]) == [
        drop_or_keep("sorted_by_label", "row-order")
    ]

    test_set = seal(table[["y"]], inputs=table[["x"]], drop="row-order")
    spec = test_set.freeze({"the": "truth"})
    served = test_set.inputs(spec).to_pandas()
    truth = table.set_index("x").y[served.x].to_numpy()
    assert (np.diff(truth) != 0).mean() > 0.3
    assert test_set.submit(spec, truth, ids=served.id).scores["accuracy"].value == 1

    fixed = test_set.amend(
        pd.DataFrame({"row": [1], "y": [1 - labels[0]]}), name=f"{name}-2", reason="a slip"
    )
    truth = np.where(served.x == table.x[0], 1 - truth, truth)
    result = fixed.submit(fixed.freeze({"the": "new truth"}), truth, ids=served.id)
    assert result.scores["accuracy"].value == 1


def test_a_given_test_part_in_label_order_or_among_training_ids_is_asked_about(asked, split):
    table = noise(runs(5), id=range(1000)).sample(frac=1, random_state=0)
    rest, test = table[100:], table[:100]
    assert asked(split, rest, test_data=test, target="y") == [
        drop_or_keep("id_reveals_target", "id")
    ]

    rest, test = rest.drop(columns="id"), test.drop(columns="id").sort_values("y")
    assert asked(split, rest, test_data=test, target="y") == [
        drop_or_keep("sorted_by_label", "row-order")
    ]
    served = parts_of(split(rest, test_data=test, target="y", drop="row-order"))[2]
    assert sorted(served.x) == sorted(test.x)
    assert (np.diff(test.set_index("x").y[served.x]) != 0).mean() > 0.25


def test_patients_in_a_given_test_part_are_asked_about_at_once_and_left_out(asked, split):
    rest, test = VISITS[:500], VISITS[497:].drop(index=[498, 499]).assign(id=lambda t: t.id + 900)
    overlap = drop_or_keep("test_part_overlaps", "overlapping-rows")
    assert asked(split, rest, test_data=test, target="y") == [BY_PATIENT, overlap]

    test_set = split(rest, test_data=test, target="y", group="patient_id", drop="overlapping-rows")
    train, dev, _ = parts_of(test_set)
    assert set(test.patient_id).isdisjoint([*train.patient_id, *dev.patient_id])
    assert test_set.info["split"]["rows"]["left_out"] == 8
    assert len(train) + len(dev) == 492


@pytest.mark.parametrize("link", ["ids", "copies", "time"])
def test_any_link_of_a_given_test_part_to_the_rest_is_asked_about(asked, split, link):
    keys = [f"k{n}" for n in np.random.default_rng(2).permutation(9000)[:300]]
    table = noise(runs(1, 300), id=keys, step=np.arange(300) * 7)
    rest, test = table[:200], table[200:].copy()
    copied = {"ids": ["id"], "copies": ["x", "step"], "time": ["step"]}[link]
    test.loc[200:209, copied] = rest[copied][100:110].to_numpy()
    options = {"time": "step"} if link == "time" else {}
    assert asked(split, rest, test_data=test, target="y", **options) == [
        drop_or_keep("test_part_overlaps", "overlapping-rows")
    ]


def test_a_replacement_that_is_not_fresh_is_asked_about(sqlite_vault, name, asked, split):
    table = noise(runs(1, 600), seed=71, id=range(600))
    sqlite_vault.split(f"{name}-old", table[:300], target="y")
    options = {"target": "y", "replaces": f"{name}-old"}
    assert asked(split, table, **options) == [drop_or_keep("rows_not_fresh", "overlapping-rows")]

    fresh = split(table, drop="overlapping-rows", **options)
    assert sorted(pd.concat(parts_of(fresh)).id.astype(int)) == list(range(300, 600))
    sealed = sqlite_vault.seal(
        f"{name}-sealed",
        table[["id", "y"]][250:],
        inputs=table[["id", "x"]][250:],
        drop="overlapping-rows",
        **options,
    )
    assert sorted(map(int, sealed.template()["id"])) == list(range(300, 600))


def test_a_competition_asks_about_a_column_of_private_rows_that_is_not_used(asked, seal):
    labels = noise(runs(1, 100), id=range(100), Usage=["Public", "Private"] * 50)
    assert asked(seal, labels, target="y", competition=True) == [
        ("private_unused", [("private", "Usage"), ("drop", "Usage")])
    ]
    assert seal(labels, target="y", competition=True, drop="Usage").info["private_rows"] == 0


def test_one_reply_has_every_question_and_the_answers_are_logged_and_reported(
    sqlite_vault, new_user, asked, split
):
    table = VISITS.assign(y=np.where(VISITS.y, "ill", "well"), code=VISITS.y + 7)
    table["id"] = table.y + "/" + table.id.astype(str)
    table.loc[3, "y"] = None
    options = {"target": "y", "metrics": "f1"}
    assert [code for code, _ in asked(split, table, **options)] == [
        "unlabelled",
        "positive",
        "groups_not_kept",
        "id_reveals_target",
        "input_reveals_target",
    ]

    answers = {"drop_unlabelled": True, "positive": "ill", "group": False}
    answers |= {"drop": ["id"], "keep": ["code"]}
    test_set = split(table, **options, **answers)
    (entry,) = test_set.log(action="warn")
    assert entry["body"]["decisions"] == test_set.info["decisions"] == answers
    report = test_set.report(format="markdown")
    for answer in ("dropped “id”", "kept “code”", "no groups", "positive class “ill”"):
        assert answer in report

    submitter = new_user(sqlite_vault)
    test_set.grant(submitter.name, "submitter")
    theirs = submitter.test_set(test_set.name)
    assert theirs.info["decisions"] is None
    assert "kept “code”" not in theirs.report(format="markdown")


def test_group_text_time_and_slice_may_be_columns_of_the_inputs(sqlite_vault, name):
    inputs = VISITS[["id", "patient_id"]].assign(
        ward=np.where(VISITS.index % 2, "east", "west"), day=VISITS.id * 3, note=sentences(600)
    )
    roles = {"group": "patient_id", "slices": ["ward"], "text": "note", "time": "day"}
    of_inputs = sqlite_vault.seal(name, VISITS[["id", "y"]], inputs=inputs[::-1], **roles)
    of_labels = sqlite_vault.seal(
        f"{name}-2", inputs.assign(y=VISITS.y), inputs=inputs, target="y", **roles
    )

    assert {role: of_inputs.info["columns"][role] for role in roles} == roles
    guesses = VISITS[["id"]].assign(y=(VISITS.x > 0).astype(int))
    ours, theirs = (one.submit(one.freeze({"a": 1}), guesses) for one in (of_inputs, of_labels))
    assert ours.raw["slices"]
    assert (ours.scores, ours.raw["slices"]) == (theirs.scores, theirs.raw["slices"])


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"drop": "nothing"}, "missing_column"),
        ({"drop": "x", "keep": "X"}, "column_reused"),
        ({"drop": "y"}, "column_reused"),
    ],
)
def test_a_choice_that_cannot_be_followed_is_refused(asked, split, options, code):
    assert asked(split, noise(runs(1, 100)), target="y", **options) == [(code, [])]


@pytest.mark.parametrize(
    "data", ["iris", "wine", "breast_cancer", "digits", "diabetes", "linnerud"]
)
def test_scikit_learn_s_tables_meet_no_question(sqlite_vault, name, data):
    bunch = getattr(datasets, f"load_{data}")(as_frame=True)
    targets = list(pd.DataFrame(bunch.target))
    options = {"target": targets}
    assert sqlite_vault.split(name, bunch.frame, test=0.2, **options).rows

    shuffled = bunch.frame.sample(frac=1, random_state=0).reset_index(drop=True)
    sealed = sqlite_vault.seal(f"{name}-2", shuffled[targets], inputs=shuffled, **options)
    assert sealed.rows == len(shuffled)


def test_public_tables_meet_only_the_question_that_they_deserve(
    sqlite_vault, name, shared_data, asked, split
):
    survey = shared_data / "star-wars" / "StarWars.csv"
    options = {"header_rows": 2, "drop_unlabelled": True, "target": "#3"}
    assert sqlite_vault.split(f"{name}-fans", survey, **options).rows
    assert sqlite_vault.seal(f"{name}-all", survey, **options).rows

    asah = shared_data / "asah" / "aSAH.csv"
    assert asked(split, asah, target="outcome") == [drop_or_keep("input_reveals_target", "gos6")]
    assert split(asah, target="outcome", drop="gos6").rows
