"""A pipeline that comes with its predictions is frozen only if they are scored."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import holdout
from tests.support.data import LABELS, predictions, score
from tests.support.scenes import table


def test_a_refused_command_freezes_nothing_so_a_corrected_name_counts(cli, sealed, sqlite_vault):
    Path("short.csv").write_text("id,guess\nr000,1\n")
    Path("10.yaml").write_text("wrong: 10\n")
    sent = ["short.csv", "--spec", "10.yaml", "--freeze", "--name", "misspelt"]
    assert cli.json("submit", sealed, *sent, status=3)["code"] == "invalid_file"
    assert not sqlite_vault.test_set(sealed).specs()

    cli.score(sealed, 10)
    assert [spec.name for spec in sqlite_vault.test_set(sealed).specs()] == ["w10"]


def test_a_name_that_comes_too_late_is_not_dropped_in_silence(cli, sealed, sqlite_vault):
    sqlite_vault.test_set(sealed).freeze({"wrong": 10}, name="first")
    late = cli.score(sealed, 10, "--json").json
    assert (late["name"], late["notes"][0]["code"]) == ("first", "frozen_before")


def test_no_refusal_in_python_leaves_a_spec_behind(vault, name):
    churn = vault.seal(name, LABELS, metrics="accuracy", looks=1)
    with pytest.raises(holdout.InvalidFile):
        churn.submit({"model": "a"}, {"r000": 1}, freeze=True)
    with pytest.raises(holdout.LeakFound):
        churn.submit({"leaked_transform": "Scaler"}, predictions(5), freeze=True)
    score(churn, 5)
    with pytest.raises(holdout.BudgetSpent):
        churn.submit({"model": "a"}, predictions(10), freeze=True)
    assert len(churn.specs()) == 1
    assert [entry["outcome"] for entry in churn.log(action="freeze")] == ["ok"]


def test_racing_sends_of_one_pipeline_make_one_spec_and_a_sound_history(vault, name, tmp_path):
    churn = vault.seal(name, LABELS, metrics="accuracy")
    ids, guesses = list(LABELS), list(predictions(10).values())
    shards = [tmp_path / "even.csv", tmp_path / "odd.csv"]
    for start, shard in enumerate(shards):
        shard.write_bytes(table(id=ids[start::2], guess=guesses[start::2]))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: churn.submit({"k": 1}, shards, freeze=True), range(4)))

    assert sorted(result.replayed for result in results) == [False, True, True, True]
    assert (len(churn.specs()), churn.refresh()["looks_used"]) == (1, 1)
    holdout.verify(churn.export(tmp_path / "history.zip"))


def test_python_names_the_spec_that_it_freezes_with_a_score(sqlite_vault, name):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])

    assert sealed.submit({"model": "m"}, LABELS, freeze=True, name="first").name == "first"
    with pytest.raises(TypeError, match="freeze=True"):
        sealed.submit("first", LABELS, name="other")
