import csv
import hashlib
import json
import shlex
from pathlib import Path

import pytest

from tests.support.clients import http
from tests.support.data import LABELS

KNN = "sha256:" + hashlib.sha256(b'{"model":"knn","params":{"k":5}}').hexdigest()


def looks_left(cli, name):
    return cli.json("show", name)["looks_left"]


def test_a_score_comes_with_its_interval_at_the_released_digits(cli, sealed):
    cli("freeze", sealed, "pipeline.yaml", "--name", "knn")

    run = cli("submit", sealed, "good.csv", "--spec", "knn")

    # Wilson's interval for 90 of 100 is 0.8256 to 0.9448.
    assert ["accuracy", "0.900", "0.825 to 0.945"] in run.rows
    assert "look 1, 2 left" in run.out


def test_json_is_the_reply_that_http_gives(cli, sealed, sqlite_vault):
    assert cli.json("freeze", sealed, "pipeline.yaml")["hash"] == KNN
    first = cli.json("submit", sealed, "good.csv", "--spec", KNN)

    with http(sqlite_vault) as plain:
        path = f"/test-sets/{sealed}"
        again = plain.put(f"{path}/submissions/{KNN}", content=Path("good.csv").read_bytes())
        assert first | {"replayed": True} == again.json()
        assert cli.json("show", sealed) == plain.get(path).json()
        assert cli.json("show", sealed, KNN) == plain.get(f"{path}/specs/{KNN}").json()
        assert cli.json("specs", sealed) == plain.get(f"{path}/specs").json()
        assert cli.json("leaderboard", sealed) == plain.get(f"{path}/leaderboard").json()
        assert cli.json("show", "absent", status=5) == plain.get("/test-sets/absent").json()


@pytest.mark.parametrize("spec", [KNN, KNN[7:15], "knn", "pipeline.yaml", "same.json"])
def test_a_spec_is_a_hash_a_prefix_a_name_or_a_file(cli, sealed, spec):
    Path("same.json").write_text('{"params": {"k": 5.0}, "model": "knn"}')
    Path("knn").write_text("a stray file: with the spec's name")
    cli("freeze", sealed, "pipeline.yaml", "--name", "knn")

    assert cli.json("submit", sealed, "good.csv", "--spec", spec)["spec"] == KNN


def test_an_edited_pipeline_file_spends_no_look_unasked(cli, sealed):
    cli("freeze", sealed, "pipeline.yaml")
    Path("pipeline.yaml").write_text("model: knn\nparams: {k: 7}\n")
    submit = ["submit", sealed, "good.csv", "--spec", "pipeline.yaml"]

    assert "add --freeze" in cli(*submit, status=5).err
    assert looks_left(cli, sealed) == 3
    assert cli.json(*submit, "--freeze")["look"] == 1


def test_a_slip_about_the_spec_is_explained(cli, sealed):
    submit = ["submit", sealed, "good.csv", "--spec"]
    cli("freeze", sealed, "pipeline.yaml", "--name", "knn")

    assert "Nor is there a file" in cli(*submit, "pipelin.yaml", status=5).err
    assert "leave --freeze out" in cli(*submit, "knn", "--freeze", status=3).err
    assert "needs --freeze" in cli(*submit, "pipeline.yaml", "--name", "x", status=2).err
    assert looks_left(cli, sealed) == 3


def test_other_predictions_are_shown_the_first_result_and_a_way_on(cli, sealed):
    cli.score(sealed, 10)
    assert "Replayed" in cli.score(sealed, 10).out

    refused = cli("submit", sealed, "worse.csv", "--spec", "w10", status=4)

    assert refused.out == ""
    assert "by admin" in refused.err
    assert "0.900" in refused.err
    assert "0.600" not in refused.err
    problem = cli.json("submit", sealed, "worse.csv", "--spec", "w10", status=4)
    assert (problem["code"], problem["result"]["look"]) == ("already_scored", 1)

    advice = refused.err.splitlines()[-1].replace("PIPELINE_FILE", "10.yaml")
    mended = cli.json(*shlex.split(advice)[1:])
    both = cli("submit", sealed, "worse.csv", "--spec", mended["hash"])
    assert ["accuracy", "0.600 (0.502 to 0.691)", "0.900 (0.825 to 0.945)"] in both.rows


def test_a_spent_budget_and_a_closed_set_have_status_4(cli, sealed):
    for wrong in (1, 2, 3):
        cli.score(sealed, wrong)
    submit = ["submit", sealed, "good.csv", "--spec", "pipeline.yaml", "--freeze"]

    assert cli.json(*submit, status=4)["code"] == "budget_spent"
    assert "1 of 4 left" in cli("top-up", sealed, 1, "--reason", "review").out
    cli("close", sealed)
    assert cli.json(*submit, status=4)["code"] == "closed"


def test_a_refused_file_lists_each_problem_with_its_lines(cli, sealed):
    lines = Path("good.csv").read_text().splitlines()
    lines[2], lines[4], lines[7] = "r001,", "r003,", "r006,maybe"
    Path("bad.csv").write_text("\n".join(lines))
    submit = ["submit", sealed, "bad.csv", "--spec", "pipeline.yaml", "--freeze"]

    for words in (submit, ["check", sealed, "bad.csv"]):
        refused = cli(*words, status=3).err
        assert "lines 3, 5" in refused
        assert "line 8" in refused
    problems = cli.json(*submit, status=3)["problems"]
    assert sorted((it["count"], it["lines"]) for it in problems) == [(1, [8]), (2, [3, 5])]
    assert looks_left(cli, sealed) == 3


def test_shards_and_standard_input_are_the_same_predictions(cli, sealed):
    header, *rows = Path("good.csv").read_text().splitlines(keepends=True)
    Path("a.csv").write_text("".join([header, *rows[:30]]))
    Path("b.csv").write_text("".join([header, *rows[30:]]))
    cli("freeze", sealed, "pipeline.yaml")

    assert not cli.json("submit", sealed, "b.csv", "a.csv", "--spec", KNN)["replayed"]
    piped = Path("good.csv").read_bytes()
    assert cli.json("submit", sealed, "-", "--spec", KNN, stdin=piped)["replayed"]
    cli("submit", sealed, "a.csv", "-", "--spec", KNN, status=2)


def test_a_check_prints_the_command_that_submits(cli, sealed):
    rows = "".join(f"{key};{label};{1 - label}\n" for key, label in LABELS.items())
    Path("my $file's.csv").write_text(f"id;right;été\n{rows}", encoding="cp1252")
    cli("freeze", sealed, "pipeline.yaml")
    options = ["--column", "été", "--encoding", "cp1252", "--spec", "pipeline.yaml"]

    checked = cli("check", sealed, "my $file's.csv", *options)

    assert "100 rows" in checked.out
    assert looks_left(cli, sealed) == 3
    submit = shlex.split(checked.out.splitlines()[-1])[1:]
    assert cli.json(*submit)["scores"]["accuracy"]["value"] == 0


def test_a_freeze_records_what_was_declared(cli, sealed):
    Path("model.py").write_text("k = 5\n")
    hashed = ["--file", "model.py"]
    declared = ["--note", "first try", "--trials", 12, "--dev-score", "accuracy=99%, f1=0,5"]

    spec = cli.json("freeze", sealed, "pipeline.yaml", *hashed, *declared)

    assert spec["declared"]["dev_scores"] == {"accuracy": 0.99, "f1": 0.5}
    assert cli("hash", "pipeline.yaml", *hashed).out.strip() == spec["hash"] != KNN
    assert "already" in cli("freeze", sealed, "pipeline.yaml", *hashed).out
    shown = cli("show", sealed, spec["hash"])
    assert ["note", "first try"] in shown.rows
    assert ["trials", "12"] in shown.rows
    assert "not scored" in shown.out
    assert "The dev accuracy" in cli("submit", sealed, "good.csv", "--spec", spec["hash"]).out
    cli("freeze", sealed, "pipeline.yaml", "--dev-score", "0.9", status=2)


def test_a_threshold_is_any_number_but_no_word(logged_out):
    check = ["check", "any", "good.csv", "--threshold"]

    assert "such as 0.3" in logged_out(*check, "high", status=2).err
    assert "not logged in" in logged_out(*check, "-1,5", status=5).err


def test_hash_needs_no_login(logged_out):
    assert logged_out.json("hash", "pipeline.yaml") == {"hash": KNN}


def test_each_table_is_downloaded_when_the_rules_allow(cli, name):
    Path("inputs.csv").write_text("id,x\n" + "".join(f"{key},{int(key[1:])}.5\n" for key in LABELS))
    cli("seal", name, "labels.csv", "--inputs", "inputs.csv")

    def fetch(table, *options, status=0):
        cli("download", name, table, "--out", "new/folder/rows.csv", *options, status=status)
        return status or list(csv.DictReader(Path("new/folder/rows.csv").read_text().splitlines()))

    assert {row["id"] for row in fetch("Template")} == set(LABELS)
    fetch("inputs", status=5)
    fetch_inputs = cli("freeze", name, "pipeline.yaml").out.splitlines()[4]
    cli(*shlex.split(fetch_inputs)[1:])
    assert {"id": "r007", "x": "7.5"} in fetch("inputs", "--spec", "pipeline.yaml")
    assert len(cli.json("log", name, "--action", "fetch-template")["items"]) == 1
    cli("download", name, "inputs", "--out", "inputs.Parquet")
    assert Path("inputs.Parquet").read_bytes().startswith(b"PAR1")
    fetch("labels", status=5)
    cli("close", name)
    cli("retire", name)
    assert {row["id"]: int(row["y"]) for row in fetch("labels")} == LABELS
    fetch("answers", status=2)


def test_the_board_and_a_comparison_tell_who_is_ahead(cli, sealed):
    assert "Nothing has been scored" in cli("leaderboard", sealed).out
    for wrong in (40, 10, 11):
        cli.score(sealed, wrong)

    board = cli("leaderboard", sealed).rows
    assert [(it[0], it[1], it[3], "~" in it[6]) for it in board[2:5]] == [
        ("1", "w10", "0.900", False),
        ("2", "w11", "0.890", True),
        ("3", "w40", "0.600", False),
    ]
    for a, b, gap, better in (
        ("w40", "w10", "-0.300", "w10"),
        ("w10", "w11", "+0.010", "cannot tell"),
    ):
        row = next(it for it in cli("compare", sealed, a, b).rows if gap in it)
        assert (row[0], row[-1]) == ("accuracy", better)

    cli("leaderboard", sealed, "--out", "board.JSON")
    assert json.loads(Path("board.JSON").read_text())["items"][0]["name"] == "w10"


def test_a_lower_error_is_the_better_one(cli, name):
    cli("seal", name, "labels.csv", "--task", "regression", "--metric", "mae")
    cli.score(name, 10)
    cli.score(name, 40)

    assert [it[-1] for it in cli("compare", name, "w40", "w10").rows if "+0.3" in str(it)] == [
        "w10"
    ]


def test_slices_and_large_errors_are_shown(cli, name):
    rows = (f"r{row},{'ab'[row % 2]},{row * 1000}\n" for row in range(100))
    Path("sales.csv").write_text("id,shop,y\n" + "".join(rows))
    guesses = (f"r{row},{row * 1000 + (5000 if row % 2 else 1000)}\n" for row in range(100))
    Path("off.csv").write_text("id,y\n" + "".join(guesses))
    cli(
        "seal",
        name,
        "sales.csv",
        "--target",
        "y",
        "--slice",
        "shop",
        "--metric",
        "mse,mae",
        "--keep",
        "id",
    )

    shown = cli("submit", name, "off.csv", "--spec", "pipeline.yaml", "--freeze").rows

    assert ["mse", "13,000,000"] in [row[:2] for row in shown]
    slices = {row[0]: (row[1], row[4].split()[0]) for row in shown if row[0] in ("a", "b")}
    assert slices == {"a": ("50", "1,000"), "b": ("50", "5,000")}


def test_the_published_emotion_predictions_get_their_known_score(cli, name, shared_data):
    folder = shared_data / "tweeteval" / "emotion"
    cli("seal", name, folder / "test_labels.txt", "--metric", "f1_macro", "--digits", "full")

    run = cli("submit", name, folder / "predictions.txt", "--spec", "pipeline.yaml", "--freeze")

    (shown,) = (row[1] for row in run.rows if row[0] == "f1_macro")
    assert round(float(shown), 6) == 0.798272
