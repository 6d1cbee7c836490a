"""Splits, leak checks, plans and amendments."""

import csv
import shlex
from datetime import date, timedelta
from pathlib import Path

import pytest

from tests.support.data import LABELS


@pytest.fixture
def data(cli):
    days = (date(2025, 1, 1) + timedelta(row) for row in range(400))
    rows = (f"r{n},p{n // 4},{n * 37 % 1009},{day},{n * 7 % 5 % 2}\n" for n, day in enumerate(days))
    Path("data.csv").write_text("id,person,x,day,y\n" + "".join(rows))
    return "data.csv"


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


def test_a_split_writes_its_parts_and_can_be_repeated(cli, name, data):
    split = ["split", name, data, "--target", "y", "--group", "person", "--test", "20%"]
    split += ["--dev", "0.2", "--folds", 3, "--seed", 7]

    shown = cli(*split)

    train, dev = Path(name, "train.csv"), Path(name, "dev.csv")
    how = "stratified, seed 7, keeping each person together"
    for fact in (["parts", "240 train, 80 dev, 80 test"], ["cut", how], ["folds", "3"]):
        assert fact in shown.rows
    ones = column(train, "y").count("1")
    assert ["1", f"{ones} ({ones / 240:.1%})"] in [row[:2] for row in shown.rows]
    assert "still holds the test labels" in shown.out
    assert not set(column(train, "person")) & set(column(dev, "person"))
    assert column(Path(name, "folds.csv"), "id") == column(train, "id")
    assert cli.json(*split, "--out", "again")["replayed"]
    cli("download", name, "dev", "--out", "dev.csv")
    assert Path("again/dev.csv").read_bytes() == Path("dev.csv").read_bytes() == dev.read_bytes()

    checked = cli("check", name, dev, "--on", "Dev")
    assert ["accuracy", "1.000"] in [row[:2] for row in checked.rows]
    assert ["dev checks", "1"] in cli("show", name).rows


def test_a_split_by_time_takes_a_cut_off_and_a_gap(cli, name, data):
    by_time = ["--time", "day", "--test-from", "2026-01-01", "--gap", "5d", "--dev", 0]

    cli("split", name, data, "--target", "y", *by_time, "--out", "parts")

    assert max(column("parts/train.csv", "day")).startswith("2025-12-26")
    assert not Path("parts/dev.csv").exists()


def test_a_split_never_writes_over_its_data(cli, name, data):
    lines = Path(data).read_text().splitlines(keepends=True)
    Path("train.csv").write_text("".join(lines[:301]))
    Path("test.csv").write_text("".join(lines[:1] + lines[301:]))
    split = ["split", name, "train.csv", "--test-data", "test.csv", "--target", "y"]
    split += ["--group", "person"]

    cli(*split, "--out", ".", status=2)

    assert len(column("train.csv", "id")) == 300
    info = cli.json(*split, "--no-stratify")
    assert (info["rows"], info["split"]["rule"]["method"]) == (100, "random")


def test_leaks_give_status_7_and_stay_with_a_spec(cli, name, data):
    cli("split", name, data, "--target", "y", "--no-group", "--keep", "id,day")

    assert "No leak found" in cli("leaks", name, f"{name}/train.csv").out
    assert "40 of 400 training rows" in cli("leaks", name, data, status=7).out
    assert "shared_ids" in [
        it["code"] for it in cli.json("leaks", name, data, status=7)["findings"]
    ]

    frozen = cli("freeze", name, "pipeline.yaml", "--train", data, "--name", "leaky", status=7)
    assert frozen.err == ""
    assert "40 of 400" in cli("show", name, "leaky").out
    assert "leak" in cli("specs", name).rows[1]
    assert "No leak" in cli("freeze", name, "pipeline.yaml", "--train", f"{name}/train.csv").out
    assert "not checked" in cli("freeze", name, "pipeline.yaml", "--train", name).out


def test_a_plan_shows_its_means_after_the_last_run(cli, sealed):
    Path("plan.yaml").write_text("name: k\narms:\n  small: {k: 1}\n  large: {k: 9}\n")

    advice = cli("plan", sealed, "plan.yaml").out.splitlines()[-2]

    assert "0.6" not in cli(*shlex.split(advice.replace("PREDICTIONS", "worse.csv"))[1:]).out
    assert ["k", "open", "1 of 2"] in [row[:3] for row in cli("plans", sealed).rows]
    cli("submit", sealed, "good.csv", "--spec", "large")
    means = cli("plans", sealed, "k").rows
    assert ["small", "0.600"] in [row[:2] for row in means]
    assert ["large", "0.900", "+0.300"] in [[*row[:2], row[-1][:6]] for row in means]


def test_an_abandoned_plan_refunds_its_unscored_runs(cli, sealed):
    Path("plan.toml").write_text('name = "k"\nseeds = [1, 2, 3]\n[arms.only]\nk = 1\n')
    cli("plan", sealed, "plan.toml")
    cli("submit", sealed, "good.csv", "--spec", "only-seed-2")

    assert "2 looks came back" in cli("abandon", sealed, "k", "--reason", "no time").out

    assert cli.json("show", sealed)["looks_left"] == 2
    shown = cli("plans", sealed, "k").out
    assert "no time" in shown
    assert "0.9" not in shown


@pytest.mark.parametrize(
    "plan", ["model: knn", "arms: [a]", "{arms: {a: {k: 1}}, seeds: 3}", "arms: {a: 1}"]
)
def test_a_file_that_is_no_plan_is_refused(cli, shared_set, plan):
    Path("plan.yaml").write_text(plan)

    assert cli.json("plan", shared_set, "plan.yaml", status=3)["code"] == "invalid_pipeline"


def test_an_amendment_shows_old_scores_beside_new(cli, sealed):
    cli.score(sealed, 10)
    Path("fixes.csv").write_text(f"id,y\nr000,{1 - LABELS['r000']}\n")

    amended = cli("amend", sealed, "fixes.csv", "--as", f"{sealed}-2", "--reason", "a typo")

    for run in (amended, cli("rescored", f"{sealed}-2")):
        row = next(row for row in run.rows if row[:3] == ["w10", "1", "accuracy"])
        assert (row[3][:5], row[4][:5]) == ("0.900", "0.910")
    assert ["amended by", f"{sealed}-2"] in cli("show", sealed).rows


def test_a_terminal_asks_for_the_column_and_counts_the_changes_first(cli, sealed):
    right = LABELS["r000"]
    Path("fixes.csv").write_text(f"id,y,should_be\nr000,{right},{1 - right}\n")
    amend = ("amend", sealed, "fixes.csv", "--as", f"{sealed}-2", "--reason", "a typo")
    assert "--target should_be" in cli(*amend, status=3).err
    cli(*amend, "--target", "y", status=3)
    assert cli.json(*amend, "--target", "should_be", "--dry-run")["labels"]["changed"] == 1

    cli.is_at_terminal = True
    assert "changes in 1 of the file's 1 row" in cli(*amend, stdin=b"1\nn\n", status=1).err
    assert cli.json("show", sealed)["state"] == "open"
    cli(*amend, stdin=b"1\ny\n")
    assert cli.json("show", sealed)["state"] == "closed"


def test_an_amendment_takes_settings_without_a_file(cli, sealed):
    cli.score(sealed, 10)
    run = cli(
        "amend",
        sealed,
        "--metric",
        "recall",
        "--positive",
        "0",
        "--as",
        f"{sealed}-2",
        "--reason",
        "r",
    )

    assert ["positive", "1", "0"] in run.rows
    assert [row[3] for row in run.rows if row[:3] == ["w10", "1", "recall"]] == ["-"]


def test_a_fresh_set_is_linked_to_the_one_that_it_replaces(cli, sealed):
    fresh = cli("seal", f"{sealed}-fresh", "worse.csv", "--replaces", sealed)

    assert ["replaces", sealed] in fresh.rows


def test_an_amendment_can_end_the_slices(cli, name):
    rows = (f"r{row},{row % 3 % 2},{'ab'[row % 2]}\n" for row in range(200))
    Path("sliced.csv").write_text("id,y,site\n" + "".join(rows))
    cli("seal", name, "sliced.csv", "--id", "id", "--target", "y", "--slice", "site")

    info = cli.json("amend", name, "--no-slices", "--as", f"{name}-2", "--reason", "too few rows")

    assert info["columns"]["slices"] == []
