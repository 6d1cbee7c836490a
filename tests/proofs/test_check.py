"""`holdout-server check`, on an export and on a database."""

import csv
import json
import random

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

import holdout
from holdout_service.ops import app
from holdout_service.settings import Settings
from holdout_service.store.schema import Blob, BlobChunk, Entry, LogHead, Look, Spec, Submission
from holdout_service.testing import temporary_vault
from tests.proofs import tampering
from tests.support.data import LABELS, predictions, score

rng = random.Random(0)
ROWS = range(120)
WORDS = ["red", "green", "blue", "grey"]


def column(draw):
    return [draw() for _ in ROWS]


def word():
    return rng.choice(WORDS)


def table(**columns):
    return {"id": [f"r{row}" for row in ROWS], **columns}


TASKS = {
    "binary": (
        table(
            y=column(lambda: rng.randrange(2)),
            w=column(rng.random),
            g=column(lambda: rng.randrange(40)),
        ),
        {"metrics": ["roc_auc", "f1", "log_loss"], "weight": "w", "group": "g", "private": 0.5},
        table(y=column(rng.random)),
    ),
    "multiclass": (
        table(y=column(word), part=column(word)),
        {"metrics": ["f1_macro", "mcc"], "slices": ["part"], "digits": "full"},
        table(y=column(word)),
    ),
    "regression": (
        {"y": column(rng.random)},
        {"metrics": ["rmse", "spearman"]},
        {"y": column(rng.random)},
    ),
    "text": (table(y=column(word)), {"metrics": ["exact_match"]}, table(y=column(word))),
}


def check(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], catch_exceptions=False)


def saved(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def retired(test_set, path):
    test_set.close()
    test_set.reveal()
    test_set.retire()
    return test_set.export(path, labels=True)


@pytest.mark.parametrize("task", TASKS)
def test_each_score_is_recomputed_without_the_vault(sqlite_vault, name, task, tmp_path):
    labels, options, predicted = TASKS[task]
    test_set = sqlite_vault.seal(name, saved(tmp_path / "y.csv", labels), target="y", **options)
    for model in ("first", "the same"):
        test_set.submit({"model": model}, saved(tmp_path / "p.csv", predicted), freeze=True)
    export = retired(test_set, tmp_path / "export.json")

    done = check(export, "--key", sqlite_vault.key(), "--out", tmp_path / "out")
    scores = 2 * len(options["metrics"]) * (2 if "private" in options else 1)
    assert done.exit_code == 0, done.output
    assert f"Looks recomputed: 1. Scores compared: {scores}." in done.output
    names = sorted(it.name for it in (tmp_path / "out").iterdir())
    assert names == ["labels.csv", "predictions-everyone-1.csv"]
    with (tmp_path / "out" / "labels.csv").open(encoding="utf-8-sig") as file:
        assert sorted(row["y"] for row in csv.DictReader(file)) == sorted(map(str, labels["y"]))


@pytest.mark.parametrize("kind", ["scores", "private_scores"])
def test_a_score_that_the_vault_made_up_is_found(own_vault, kind, tmp_path):
    test_set = own_vault.seal("churn", LABELS, metrics=["accuracy"], private=0.5)
    entry = score(test_set, 20).raw["entry"] + (kind == "private_scores")
    tampering.improve_first_score(own_vault.database, own_vault.data, rehash=True, kind=kind)
    export = retired(test_set, tmp_path / "export.json")

    holdout.verify(export)
    done = check(export, "--key", own_vault.key())
    assert done.exit_code == 6
    assert f"at entry {entry}: the value of accuracy was logged as" in done.output


def test_other_labels_than_the_sealed_ones_are_found(sqlite_vault, name, tmp_path):
    exports = []
    for wrong in (0, 1):
        test_set = sqlite_vault.seal(f"{name}-{wrong}", predictions(wrong))
        exports.append(json.loads(retired(test_set, tmp_path / "export.json").read_text()))
    exports[0]["parts"][1]["data"] = exports[1]["parts"][1]["data"]
    (tmp_path / "export.json").write_text(json.dumps(exports[0]))
    done = check(tmp_path / "export.json", "--key", sqlite_vault.key())
    assert done.exit_code == 6
    assert "'answers' is not what the log fingerprinted" in done.output


def test_it_says_what_an_export_or_a_key_lacks(sqlite_vault, name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDOUT_DATA", str(tmp_path))
    export = sqlite_vault.seal(name, LABELS).export(tmp_path / "export.json")
    for arguments, advice in (([], "give --key"), (["--key", sqlite_vault.key()], "--labels")):
        done = check(export, *arguments)
        assert (done.exit_code, advice in done.output) == (1, True)


SUBMIT = Entry.action == "submit"
DAMAGE = {
    "leaf does not match": sa.update(Entry).where(SUBMIT).values(leaf=Entry.leaf + " "),
    "body is not the one": sa.update(Entry).where(SUBMIT).values(body="{}"),
    "it is missing": sa.delete(Entry).where(Entry.action == "freeze"),
    "columns that filters read": sa.update(Entry).where(SUBMIT).values(actor="someone"),
    "head does not match": sa.update(LogHead).where(LogHead.id == "vault").values(frontier=b""),
    "pipeline is not the one": sa.update(Spec).values(pipeline="{}"),
    "result is not the logged one": sa.update(Look).values(scores={}),
    "encrypted score is damaged": sa.update(Look).values(signed_score=bytes(36)),
    "score is damaged": sa.update(Entry).where(SUBMIT).values(body="encrypted:AAAA"),
    "submission is gone": sa.delete(Submission),
    "'answers' is damaged": (
        sa.update(BlobChunk)
        .where(BlobChunk.blob_id.in_(sa.select(Blob.id).where(Blob.name.endswith("answers"))))
        .values(sealed=bytes(99))
    ),
    "/1' is damaged or missing": sa.update(Blob).where(Blob.name.endswith("/1")).values(name=None),
}


@pytest.fixture
def data(monkeypatch, database, tmp_path):
    """Makes the test's own vault, and the command, use this data folder."""
    monkeypatch.setenv("HOLDOUT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("HOLDOUT_DATABASE", database)
    return Settings().data


def test_each_kind_of_damage_to_a_database_is_found(data, database, tmp_path):
    with temporary_vault(database=database, data=data) as vault:
        test_set = vault.seal("churn", LABELS, metrics=["accuracy"])
        score(test_set, 10)
        assert "Looks recomputed: 1." in check(retired(test_set, tmp_path / "export.json")).output
        sound = tampering.copy_of(database)
        assert "The vault is sound. Logs: 2." in check().output
        assert tampering.copy_of(database) == sound
        for fault, statement in DAMAGE.items():
            tampering.run(database, statement, data=data)
            done = check()
            assert (done.exit_code, fault in done.output) == (6, True), done.output
            tampering.roll_back(database, sound)

        tampering.as_a_later_version(database, data)
        for done in (check(), check(test_set.export(tmp_path / "later.json", labels=True))):
            assert (done.exit_code, "Upgrade" in done.output) == (1, True), done.output


def test_lost_example_inputs_are_found(data, database):
    with temporary_vault(database=database, data=data) as vault:
        ids = {"id": ["a", "b", "c", "d"]}
        labels, inputs = ids | {"y": [0.5, 1.5, 2.5, 4.0]}, ids | {"x": [7.5, 3.5, 9.5, 6.5]}
        examples = {"id": ["e", "f"], "x": [0.25, 0.75]}
        vault.seal("small", labels, inputs=inputs, example_inputs=examples, id="id")
    lose = sa.update(Blob).where(Blob.name.endswith("/examples")).values(name=None)
    tampering.run(database, lose, data=data)

    assert "'examples' is damaged or missing" in check().output
