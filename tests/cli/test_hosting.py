import csv
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.data import LABELS


def test_options_are_taken_as_people_type_them(cli, name):
    rows = (
        f"{key},{'no, never' * it or 'yes'!r},{'ab'[n % 2]},{n // 2},2\n"
        for n, (key, it) in enumerate(LABELS.items())
    )
    Path("wide.csv").write_text("key,answer,site,person,w\n" + "".join(rows).replace("'", '"'))
    Path("about.md").write_text("# Règles\n", encoding="utf-8-sig")

    info = cli.json(
        *("SEAL", name, "wide.csv", "--id", "key", "--target", "#2", "--task", "Multi-Class"),
        *("--metric", "Accuracy, Macro-F1", "--metric", "MCC", "--slice", "site", "--weight", "w"),
        *("--classes", 'yes, maybe,"no, never"', "--group", "person", "--digits", "Full"),
        *("--release", "Ladder", "--looks_per_day", 2, "--description", "about.md"),
        *("--closes-at", "15 March 2090 6pm CET"),
    )

    assert info["metrics"] == ["accuracy", "f1_macro", "mcc"]
    assert info["classes"] == ["maybe", "no, never", "yes"]
    assert (info["task"], info["digits"], info["release"]) == ("multiclass", "full", "ladder")
    assert (info["looks_per_day"], info["description"]) == (2, "# Règles\n")
    shown = cli("show", name).rows
    for fact in (["deadline", "15 Mar 2090, 17:00 UTC"], ["groups", "person"], ["# Règles"]):
        assert fact in shown


@pytest.mark.parametrize(
    "option", [["--digits", "many"], ["--looks", "0"], ["--release", "soon"], ["--private", "70"]]
)
def test_a_bad_option_is_a_usage_error_and_seals_nothing(cli, name, option):
    refused = cli("seal", name, "labels.csv", *option, status=2)

    assert option[0].lstrip("-") in refused.err
    cli("show", name, status=5)


def test_sealing_again_changes_nothing(cli, name):
    assert "Sealed 100 rows" in cli("seal", name, "labels.csv").out
    assert "nothing changed" in cli("seal", name, "labels.csv").out
    assert cli.json("seal", name, "worse.csv", status=1)["code"] == "conflict"
    assert [name, "open", "shared", "binary", "100"] in [row[:5] for row in cli("list").rows]


def test_three_commands_start_a_competition_of_forty_teams(logged_out, sqlite_vault, name):
    cli, url = logged_out, sqlite_vault.url
    people = (f"{name}-u{user},{name}-t{user // 2}\n" for user in range(80))
    Path("people.csv").write_text("user,team\n" + "".join(people))

    cli("login", url, stdin=sqlite_vault.token.encode())
    cli("seal", name, "labels.csv", "--competition", "--private", "50%", "--metric", "accuracy")
    imported = cli("user", "import", "people.csv", "--grant", name, "--out", "tokens.csv")

    assert "80 users in 40 teams" in imported.out
    assert "holdout_" not in imported.out
    assert stat.S_IMODE(Path("tokens.csv").stat().st_mode) == 0o600
    assert len(cli.json("entrants", name)["items"]) == 40
    tokens = Path("tokens.csv").read_text()
    cli("user", "import", "people.csv", "--out", "tokens.csv", status=2)
    assert Path("tokens.csv").read_text() == tokens

    cli.be(SimpleNamespace(url=url, token=list(csv.DictReader(tokens.splitlines()))[-1]["token"]))
    result = cli.json("submit", name, "good.csv", "--spec", "pipeline.yaml")
    assert (result["entrant"], result["look"]) == (f"{name}-t39", 1)


def test_a_competition_is_played_to_its_reveal(cli, sqlite_vault, new_user, name):
    # The first 20 rows are public, so 10 wrong rows give 0.5 there and 1 on the private ones.
    marks = ("Public" if row < 20 else "Private" for row in range(100))
    rows = (f"{key},{y},{mark}\n" for (key, y), mark in zip(LABELS.items(), marks, strict=True))
    Path("cup.csv").write_text("id,y,usage\n" + "".join(rows))
    ada, bob, eve = (new_user(sqlite_vault, it) for it in ("ada", "bob", "eve"))
    cli("seal", name, "cup.csv", "--competition", "--private", "usage", "--metric", "accuracy")
    cli("grant", name, f"{ada.name},{bob.name}", eve.name, "Submitters")
    cli("set-description", name, "-", stdin=b"Be kind.")
    for entrant, wrongs in ((ada, [10]), (bob, [5, 60]), (eve, [10])):
        cli.be(entrant)
        for wrong in wrongs:
            cli.score(name, wrong)
    cli.be(bob)
    cli("pick", name, status=2)
    assert cli.json("pick", name, "--clear")["specs"] == []
    assert "(2 allowed)" in cli("pick", name, "w60").out
    assert "Be kind." in cli("show", name).out
    assert cli("leaderboard", name).rows[2][1] == bob.name

    cli.be(sqlite_vault)
    moved = cli("reschedule", name, "--closes-at", "2090-01-02 12:00", "--reason", "outage")
    assert ["closes", "2 Jan 2090, 12:00 UTC"] in moved.rows
    cli("top-up", name, 2, "--entrant", ada.name, "--reason", "outage")
    cli("disqualify", name, eve.name, "--reason", "a copy")
    assert [ada.name, ada.name, "1 of 22"] in cli("entrants", name).rows
    whose = ["--entrant", ada.name, "--entrant", bob.name]
    gap = cli.json("compare", name, "w10", "w5", *whose)["differences"]["accuracy"]
    assert gap["value"] == -0.25
    cli("reveal", name, status=1)
    assert f"holdout reveal {name}" in cli("close", name).out
    cli.be(ada)
    assert "Replayed" in cli("submit", name, "10.csv", "--spec", "10.yaml").out
    cli.be(sqlite_vault)
    cli("reveal", name)

    board = cli("leaderboard", name)
    first, second = board.rows[2:4]
    assert (first[1], first[3], first[6:8]) == (ada.name, "1.000", ["2", "+1"])
    assert (second[1], second[3], second[6:8]) == (bob.name, "0.500", ["1", "-1"])
    assert ["Disqualified", f"{eve.name}: a copy"] in board.rows
    assert any(row[0] == "Identical files" and eve.name in row[1] for row in board.rows)
    assert ["metric", "public", "private"] in cli("show", name, "w10", "--entrant", ada.name).rows
    cli("leaderboard", name, "--out", "board.csv")
    assert (
        next(csv.DictReader(Path("board.csv").read_text("utf-8-sig").splitlines()))["entrant"]
        == ada.name
    )


def test_a_competition_that_withholds_no_score_is_still_revealed_before_it_retires(cli, name):
    cli("seal", name, "labels.csv", "--competition", "--release", "now")

    assert "no spec of an entrant called ada" in cli("specs", name, "--entrant", "ada").out
    assert f"holdout reveal {name}" in cli("close", name).out


def test_a_withheld_score_is_said_to_be(cli, name):
    cli("seal", name, "labels.csv", "--release", "deferred", "--metric", "accuracy")

    for run in (cli.score(name, 10), cli("show", name), cli("leaderboard", name)):
        assert "withheld" in run.out
        assert "0.9" not in run.out


def test_roles_are_granted_revoked_and_transferred(cli, sealed, sqlite_vault, new_user):
    ada = new_user(sqlite_vault, "ada")
    cli("grant", sealed, ada.name, "Reviewer")
    cli("grant", sealed, ada.name, "boss", status=2)
    assert [ada.name, "user", "reviewer"] in cli("grants", sealed).rows

    cli.be(ada)
    assert cli.json("close", sealed, status=5)["code"] == "not_allowed"
    cli.be(sqlite_vault)
    assert "no longer reviewer" in cli("revoke", sealed, ada.name).out
    cli("transfer", sealed, ada.name, "--reason", "handover")
    cli.be(ada)
    assert cli.json("grants", sealed)["items"] == [
        {"who": ada.name, "kind": "user", "role": "custodian"}
    ]


def test_users_teams_and_tokens_are_managed(cli, sqlite_vault, name):
    ada, owls = f"ada-{name}", f"owls-{name}"
    first = SimpleNamespace(url=sqlite_vault.url, token=cli.json("user", "add", ada)["token"])
    assert "0 members" in cli("team", "add", owls).out
    cli("team", "join", owls, ada)
    assert [owls, ada] in cli("team", "list").rows
    assert cli.json("user", "promote", ada)["admin"]
    assert not cli.json("user", "demote", ada)["admin"]
    cli("user", "disable", ada)
    assert [ada, "a user, disabled"] in [row[:2] for row in cli("user", "list").rows]
    cli("user", "enable", ada)

    cli.be(first)
    assert ["teams", owls] in cli("whoami").rows
    assert "no role" in cli("list").out
    created = cli("token", "create", "--label", "ci", "--expires-at", "2090-01-01 10:00")
    second = SimpleNamespace(url=first.url, token=created.rows[1][0])
    listed = next(row for row in cli("token", "list").rows if "ci" in row)
    assert "1 Jan 2090, 10:00 UTC" in listed
    cli.be(second)
    cli("token", "revoke", listed[0])
    cli("whoami", status=5)

    cli.be(sqlite_vault)
    assert cli.json("team", "leave", owls, ada)["members"] == []


def test_an_import_without_a_file_to_write_shows_the_tokens(cli, sqlite_vault, name):
    table = f"Who;Club\n{name}-a;{name}-club\n".encode()
    columns = ["--user-column", "Who", "--team-column", "Club"]

    rows = cli("user", "import", "-", *columns, stdin=table).rows

    user, token, team = next(row for row in rows if row[0] == f"{name}-a")
    cli.be(SimpleNamespace(url=sqlite_vault.url, token=token))
    identity = cli.json("whoami")
    assert (identity["name"], identity["teams"]) == (user, [team])


def test_metrics_and_sizes_are_listed(cli):
    regression = cli("metrics", "--task", "Regression").rows
    assert ["mae", "lower"] in [row[:2] for row in regression]
    assert "accuracy" not in [row[0] for row in regression]
    assert "accuracy" in [it["name"] for it in cli.json("metrics")["items"]]
    assert "ranking" in cli("metrics", "--task", "magic", status=2).err

    assert ["100", "0.8256 to 0.9448", "0.1191"] in cli(
        "size", "--rows", 100, "--accuracy", "90%"
    ).rows
    assert cli.json("size", "--versus", "0,85")["rows_needed"][0]["versus"] == 0.85
    cli("size", "--accuracy", "high", status=2)


@pytest.mark.parametrize(
    "words", ["size --accuracy", "split a labels.csv --test", "seal a labels.csv --private"]
)
def test_a_percentage_without_its_sign_is_told_both_spellings(logged_out, words):
    refused = logged_out(*words.split(), 85, status=2).err

    assert words.split()[-1] in refused
    assert "such as 0.85 or 85%, not '85'" in refused


def test_a_result_tells_the_looks_left_today(cli, name, sqlite_vault):
    cli("seal", name, "labels.csv", "--looks", 9, "--looks-per-day", 3)

    assert "look 1, 8 left, 2 of them today" in cli.score(name, 10).out
    assert sqlite_vault.test_set(name).spec("w10").result.looks_left_today == 2
