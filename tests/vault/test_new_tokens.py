"""An import whose tokens were lost can be repeated, and shuts out nobody who is at work."""

import httpx
import pytest

from holdout.cli import main


def works(vault, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.get(f"{vault.url}/api/v1/me", headers=headers, verify=False).status_code == 200


def tokens_of(imported):
    return {person["name"]: person["token"] for person in imported if person["token"]}


def test_only_those_who_have_not_used_their_token_get_a_new_one(vault, name, clock):
    clock.set("2031-03-01T12:00Z")
    working, waiting, barred, lapsed, late = (f"{name}-{letter}" for letter in "abcde")
    people = [{"user": user, "team": f"{name}-owls"} for user in (working, waiting, barred)]
    people += [{"user": waiting, "team": f"{name}-larks"}, {"user": "admin", "team": None}]
    first = tokens_of(vault.users.add_from(people))
    assert works(vault, first[working])
    vault.users.change(barred, disabled=True)
    for_a_wall = vault.tokens.create(user=waiting, label="wall")["token"]
    assert works(vault, vault.users.add(lapsed, expires_at="2031-03-01T13:00Z")["token"])
    clock.advance(days=1)
    people += [{"user": user, "team": None} for user in (lapsed, late)]

    imported = vault.users.add_from(people, new_tokens=True)
    second = tokens_of(imported)
    assert [person["name"] for person in imported if person["token"]] == [waiting, lapsed, late]
    assert [note.code for note in imported.notes] == ["tokens_replaced", "tokens_kept"]
    assert not works(vault, first[waiting])
    assert all(works(vault, token) for token in (first[working], for_a_wall, *second.values()))
    assert tokens_of(vault.users.add_from(people, new_tokens=True)) == {}


def test_a_second_import_offers_new_tokens_until_all_are_in(sqlite_vault, name):
    (token,) = tokens_of(sqlite_vault.users.add_from([name])).values()
    again = sqlite_vault.users.add_from([name])
    assert tokens_of(again) == {}
    assert [(way.name, way.value) for way in again.notes[0].options] == [("new_tokens", True)]
    assert works(sqlite_vault, token)
    assert sqlite_vault.users.add_from([name]).notes == []


@pytest.mark.parametrize("flags", [[], ["--new-tokens"]])
def test_by_the_command(sqlite_vault, name, flags, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOLDOUT_URL", sqlite_vault.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", sqlite_vault.token)
    sqlite_vault.users.add_from([name])
    people, sheet = tmp_path / "people.csv", tmp_path / "tokens.csv"
    people.write_text(f"user\n{name}\n")
    assert main(["user", "import", str(people), "--out", str(sheet), *flags]) == 0
    token = sheet.read_text().split(",")[-1].strip()
    assert works(sqlite_vault, token) if flags else "--new-tokens" in capsys.readouterr().out
