"""Users and teams from a file."""

import csv
import io
import stat

import openpyxl
import pytest

import holdout
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused
from holdout_service.vault.custody.people_file import PeopleColumns, read_people
from tests.support.clients import http
from tests.support.data import LABELS, score
from tests.support.messages import codes, refused_with

PEOPLE = [("ada", "Red Fox"), ("bob", "Red Fox"), ("zoë", "blue"), ("dee", None)]


def read(file, **options):
    file = file.encode() if isinstance(file, str) else file
    return read_people(file, PeopleColumns(**options), Limits())[0]


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "file",
    [
        "user,team\nada,Red Fox\nbob,Red Fox\nzoë,blue\ndee,\n",
        "Team Name;User Name\r\nRed Fox;ada\r\n\r\nRed Fox;bob\r\nblue;zoë\r\n-;dee",
        "USER\tGROUP\nada\tRed Fox\nbob\tRed\xa0 Fox \n\u200ezoë\tblue\ndee\tN/A".encode("utf-16"),
        "Cup 2031, sign-ups\n\nuser,team\nada,Red Fox\nbob,Red Fox\nzoë,blue\ndee,\nADA,red fox\n",
        "Time,Name,Username *,Team:\n1,A,ada,Red Fox\n2,B,bob,Red Fox\n3,Z,zoë,blue\n4,D,dee,",
        'team,members\nRed Fox,"ada, bob"\nblue,zoë\nDee,dee\n',
        "Team,Member 1,Member 2\nRed Fox,ada,bob\nblue,zoë,\n,dee,\n",
        "".join(f'{{"user": "{user}", "team": "{team or ""}"}}\n' for user, team in PEOPLE),
        workbook(["Sign-ups"], [], ["User", "Team"], *PEOPLE),
    ],
    ids=range(9),
)
def test_a_file_is_read_however_it_was_saved(file):
    assert read(file) == PEOPLE


@pytest.mark.parametrize(
    ("file", "people"),
    [
        ("user\nnew-1a2b-3\n", [("new-1a2b-3", None)]),
        ("Name\nAda Lovelace\nBob\n", [("Ada Lovelace", None), ("Bob", None)]),
        ('name,team\n"Lovelace, Ada",0\n', [("Lovelace, Ada", "0")]),
        (
            "ada@example.org\nbob@example.org\n",
            [(f"{it}@example.org", None) for it in ("ada", "bob")],
        ),
        ("student id,group\n007,1\n008,2\n", [("007", "1"), ("008", "2")]),
        (workbook(["user", "team"], [1001, 7], [1002, 7]), [("1001", "7"), ("1002", "7")]),
        ("user,team\nnull,None\nNA,true\n", [("null", "None"), ("NA", "true")]),
    ],
    ids=range(7),
)
def test_names_stay_as_they_are_written(file, people):
    assert read(file) == people


def test_other_headers_can_be_named():
    file = "Mannschaft;Teilnehmer\nrot;ada\nblau;bob\n"
    with pytest.raises(FileRefused) as refusal:
        read(file)
    (problem,) = refusal.value.problems
    assert [option.name for option in problem.options] == ["user_column", "team_column"]
    named = read(file, user_column="teilnehmer", team_column="Mannschaft")
    assert named == [("ada", "rot"), ("bob", "blau")]


def test_one_reply_names_every_bad_line():
    with pytest.raises(FileRefused) as refusal:
        read("user,team\nada,red\n,red\nbob,AI/ML\ncy,ada\neveryone,blue\n")

    assert sorted(problem.lines for problem in refusal.value.problems) == [(3,), (4,), (5,), (6,)]


def test_too_many_people_are_refused():
    with pytest.raises(FileRefused) as refusal:
        read("user\n" + "".join(f"u{n}\n" for n in range(10_001)))
    assert codes(refusal.value) == ["too_many_people"]


def test_an_import_adds_users_and_teams_and_lets_them_in(vault, new_user, name, tmp_path):
    cup, known = vault.seal(name, LABELS, metrics="accuracy", competition=True), new_user(vault)
    red, ada, dee = f"={name}", f"ada-{name}", f"dee-{name}"
    file = f"user,team,shirt\n{ada},{red},M\n{known.name.upper()},{red},L\n{dee},,S\n".encode()

    people = vault.users.add_from(file, grant=name, expires_at="2099-01-01")

    assert [(it["name"], it["team"], bool(it["token"])) for it in people] == [
        (ada, red, True),
        (known.name, red, False),
        (dee, None, True),
    ]
    assert people.notes[0].code == "columns_ignored"
    assert "'shirt'" in people.notes[0].message
    people.save(tmp_path / "tokens.csv")
    assert stat.S_IMODE((tmp_path / "tokens.csv").stat().st_mode) == 0o600
    first, *_ = csv.DictReader(io.StringIO((tmp_path / "tokens.csv").read_text()))
    assert first["team"] == f"'{red}"
    with holdout.Vault(vault.url, first["token"]) as client:
        assert score(client.test_set(name), 10).entrant == red
        assert client.whoami()["token"]["expires_at"] == "2099-01-02T00:00:00Z"
    assert [it["token"] for it in vault.users.add_from(file, grant=name)] == [None] * 3
    assert {it["entrant"]: it["users"] for it in cup.entrants()} == {
        red: [ada, known.name],
        dee: [dee],
    }


def test_an_import_that_fails_adds_nobody(vault, new_user, name):
    vault.seal(name, LABELS, metrics="accuracy", competition=True)
    new_user(vault).seal(f"{name}-theirs", LABELS, metrics="accuracy")
    ada, before = f"ada-{name}", (vault.users.list(), vault.teams.list())
    in_two = [{"user": ada, "team": f"{team}-{name}"} for team in ("red", "blue")]

    for grant in ("typo", f"{name}-theirs"):
        with refused_with("not_found", match=grant):
            vault.users.add_from([ada], grant=grant)
    for table, cause in (([ada, "admin"], "two_roles"), (in_two, "two_teams")):
        with refused_with("conflict", cause=cause):
            vault.users.add_from(table, grant=name)
    assert (vault.users.list(), vault.teams.list()) == before


def test_of_several_files_none_is_silently_dropped(sqlite_vault, name):
    files = [("file", f"user\n{name}-{number}\n".encode()) for number in range(2)]

    with http(sqlite_vault) as api:
        reply = api.post("/user-imports", files=files)

    assert reply.json()["detail"] == "Send one file at a time."
    assert not any(name in user["name"] for user in sqlite_vault.users.list())
