"""Searching and sorting sets, users and teams."""

import pytest

from holdout.cli import main
from tests.support.clients import http
from tests.support.data import LABELS
from tests.support.queries import queries_for


def names(records):
    return [record["name"] for record in records]


def test_users_and_teams_are_searched_in_any_case_and_sorted(vault, name, clock):
    clock.set("2031-03-01T12:00Z")
    zoe, ada, bob = (f"{name} {who}" for who in ("ZOË 100%", "ada_l", "Bob adaxl"))
    for user in (zoe, ada, bob):
        vault.users.add(user)
        vault.teams.add(f"team of {user[-3:]} {name[::-1]}", members=[user])
        clock.advance(minutes=1)

    for sort, expected in (
        (None, [zoe, ada, bob]),
        ("newest", [bob, ada, zoe]),
        ("name", [ada, bob, zoe]),
    ):
        assert names(vault.users.list(search=name, sort=sort)) == expected
    for words, expected in (("zoë", [zoe]), ("%", [zoe]), ("a_l", [ada]), ("ADA  bob", [bob])):
        assert names(vault.users.list(search=f"{words} {name}")) == expected
    assert [team["members"] for team in vault.teams.list(search=f"bob {name}")] == [[bob]]
    assert len(vault.teams.list(search=name[::-1].upper())) == 3

    page = http(vault).get("/users", params={"search": name, "limit": 2, "sort": "name"}).json()
    assert (names(page["items"]), page["total"], page["next_cursor"]) == ([ada, bob], 3, "2")


def test_a_search_finds_no_team_of_others(sqlite_vault, new_user, name):
    ada, bob = new_user(sqlite_vault), new_user(sqlite_vault)
    sqlite_vault.teams.add(f"{name}-own", members=[ada.name])
    sqlite_vault.teams.add(f"{name}-other", members=[bob.name])
    assert names(ada.teams.list(search=name)) == [f"{name}-own"]
    assert ada.teams.list(search=bob.name) == []


def test_sets_name_their_successors_to_those_who_may_see_them(vault, new_user, name, clock):
    clock.set("2031-03-01T12:00Z")
    cora, sam = new_user(vault), new_user(vault)
    cora.seal(f"{name}-Old", LABELS, metrics=["accuracy"]).grant(sam.name, "submitter")
    few = queries_for(cora.test_sets)
    clock.advance(days=1)
    fresh = {f"new-{row}": row % 2 for row in range(100)}
    cora.seal(f"{name}-new", fresh, replaces=f"{name}-Old", leave_behind="roles")

    assert [(found["name"], found["links"]) for found in cora.test_sets(sort="newest")] == [
        (f"{name}-new", [{"kind": "replaces", "test_set": f"{name}-Old"}]),
        (f"{name}-Old", [{"kind": "replaced_by", "test_set": f"{name}-new"}]),
    ]
    assert queries_for(cora.test_sets) == few
    assert names(cora.test_sets(search="OLD")) == [f"{name}-Old"]
    assert sam.test_sets(search="-new") == []
    assert sam.test_sets()[0]["links"] == [{"kind": "replaced_by", "test_set": None}]


@pytest.mark.parametrize("command", [["list"], ["user", "list"], ["team", "list"]])
def test_by_the_command(sqlite_vault, command, monkeypatch, capsys):
    monkeypatch.setenv("HOLDOUT_URL", sqlite_vault.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", sqlite_vault.token)
    assert main([*command, "--search", "no such name", "--sort", "Name"]) == 0
    assert capsys.readouterr().out.strip() == "None matches."
    assert main([*command, "--sort", "size"]) == 2
