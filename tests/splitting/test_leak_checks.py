import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from tests.splitting.tables import on_one_database, people, sentences
from tests.support.messages import codes, refused_with

TABLE = people(300).assign(review=sentences(300))
TRAIN, TEST = TABLE[:200], TABLE[200:]


@pytest.fixture
def test_set(sqlite_vault, name):
    labels = TEST[["id", "street", "churned"]]
    inputs = TEST.drop(columns=["churned", "street"])
    return sqlite_vault.seal(name, labels, inputs=inputs, group="street", time="day")


def with_row(**changes):
    return pd.concat([TRAIN[:9], pd.DataFrame([TRAIN.iloc[9].to_dict() | changes]), TRAIN[10:]])


def test_clean_training_data_passes_every_check(test_set):
    leaks = test_set.leaks(TRAIN)
    assert not leaks
    assert len(leaks.checked) == 6


@pytest.mark.parametrize(
    ("code", "changes"),
    [
        ("shared_ids", {"id": TEST.id.iloc[0]}),
        ("shared_groups", {"street": "h59"}),
        ("later_than_test", {"day": "31 Dec 2024"}),
        ("near_duplicate_text", {"review": f"{TEST.review.iloc[5].title()}, ok?"}),
    ],
)
def test_each_leak_is_found_in_the_callers_own_row(test_set, code, changes):
    (finding,) = test_set.leaks(with_row(**changes)).findings
    assert (finding.code, finding.count, finding.rows) == (code, 1, (10,))


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table,
        lambda table: table.to_csv(sep=";", decimal=",").encode("utf-16"),
        lambda table: table.rename(columns=str.upper).to_json(orient="records").encode(),
    ],
)
def test_a_copied_row_is_found_however_the_file_is_saved(test_set, save):
    copy = TEST.iloc[0][["day", "age", "income", "review"]].to_dict()
    assert "duplicate_rows" in codes(test_set.leaks(save(with_row(**copy))).findings)


def test_the_answer_does_not_depend_on_any_target(test_set):
    guessing = [test_set.leaks(TEST.assign(churned=guess)).raw for guess in ("yes", "no")]
    assert guessing[0] == guessing[1] == test_set.leaks(TEST).raw


@on_one_database
def test_findings_at_a_freeze_stay_with_the_spec_and_its_result(vault, name):
    test_set = vault.seal(name, TEST[["id", "churned"]])
    with pytest.warns(UserWarning, match="100 of 300 training rows have the id of a test row"):
        spec = test_set.freeze({"model": "m"}, train=TABLE)

    assert not test_set.leaks(TRAIN, spec=spec)
    assert test_set.spec(spec).raw["leaks"]["findings"][0]["count"] == 100
    result = test_set.submit(spec, TEST[["id", "churned"]], accept_leak="a ceiling")
    assert "shared_ids" in codes(result.notes)
    entry = next(iter(test_set.log(action="check_leaks")))
    assert entry["body"]["findings"] == [{"code": "shared_ids", "count": 100}]


def test_findings_are_told_with_the_size_of_the_file_that_had_them(test_set):
    spec = test_set.freeze({"model": "m"})
    for train in (TRAIN, TABLE, TRAIN[:50]):
        test_set.leaks(train, spec=spec)
    assert test_set.spec(spec).raw["leaks"]["rows"] == len(TABLE)


def test_arrays_are_checked_against_a_split_of_arrays(sqlite_vault, name):
    x, y = load_breast_cancer(return_X_y=True)
    test_set = sqlite_vault.split(name, (x, y))
    train = test_set.train().to_pandas().drop(columns="target").to_numpy()

    assert test_set.leaks((x, y)).findings[0].count == test_set.rows
    assert test_set.leaks(train).checked == ["duplicate_rows"]
    assert not test_set.leaks(train)


def test_texts_one_a_line_are_checked_against_inputs_one_a_line(sqlite_vault, name):
    texts = [it.replace(" ", ", ", row % 3) for row, it in enumerate(sentences(60))]
    test_set = sqlite_vault.seal(name, [0, 1] * 10, inputs="\n".join(texts[:20]).encode())
    findings = test_set.leaks("\n".join(texts[18:]).encode()).findings
    assert {(finding.code, finding.rows) for finding in findings} == {
        ("duplicate_rows", (1, 2)),
        ("near_duplicate_text", (1, 2)),
    }


def test_data_with_nothing_to_compare_is_no_clean_bill(test_set):
    with refused_with("nothing_to_compare"):
        test_set.leaks(pd.DataFrame({"a": [1, 2], "b": [3, 4]}))


def test_training_data_that_is_no_table_still_freezes(test_set, tmp_path):
    (tmp_path / "cat.jpg").write_bytes(b"\xff\xd8")
    with pytest.warns(UserWarning, match="not checked for leaks"):
        assert test_set.freeze({"model": "m"}, train=tmp_path).raw["leaks"] is None


def test_shards_are_checked_as_one_table(test_set, tmp_path):
    leaking = with_row(id=TEST.id.iloc[0])
    shards = leaking[:4], leaking[4:]
    paths = [tmp_path / "train.csv", tmp_path / "dev.csv"]
    for shard, path in zip(shards, paths, strict=True):
        shard.to_csv(path, index=False)
    for train in (shards, paths):
        assert [finding.rows for finding in test_set.leaks(train).findings] == [(10,)]


def test_an_array_of_features_is_checked_against_inputs_with_ids(sqlite_vault, name):
    features = ["age", "income"]
    test_set = sqlite_vault.seal(name, TEST[["id", "churned"]], inputs=TEST[["id", *features]])
    (finding,) = test_set.leaks(TABLE[features].to_numpy()).findings
    assert (finding.code, finding.count) == ("duplicate_rows", 100)
