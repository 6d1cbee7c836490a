"""Users, teams and tokens."""

import json

import pytest

import holdout
from holdout_service.testing import temporary_vault
from tests.support.data import LABELS, score
from tests.support.messages import refused_offering, refused_with


def using(vault, token):
    return holdout.Vault(vault.url, token["token"])


def test_only_an_admin_manages_users_and_teams(sqlite_vault, new_user, name):
    ada, bob = new_user(sqlite_vault), new_user(sqlite_vault)
    sqlite_vault.teams.add(name)

    for forbidden in (
        lambda: ada.users.add("eve"),
        lambda: ada.users.add_from(["eve"]),
        ada.users.list,
        lambda: ada.users.change(ada.name, admin=True),
        lambda: ada.users.unbind(bob.name),
        lambda: ada.teams.add("eves"),
        lambda: ada.teams.join(name, ada.name),
        lambda: ada.teams.leave(name, bob.name),
        lambda: ada.tokens.create(user=bob.name),
        lambda: ada.tokens.list(user=bob.name),
    ):
        with pytest.raises(holdout.NotAllowed):
            forbidden()
    with pytest.raises(holdout.NotFound):
        ada.tokens.revoke(bob.whoami()["token"]["id"])


def test_users_and_teams_share_their_names_in_any_case(vault, name):
    vault.users.add(f"Zoë {name}")

    for add in (vault.users.add, vault.teams.add):
        with refused_with("conflict", cause="name_taken", match=f"Zoë {name}"):
            add(f"ZOE\N{COMBINING DIAERESIS} {name}")
    team = vault.teams.add(f"50% #1? {name}", f"zoë {name}")
    assert team["members"] == [f"Zoë {name}"]
    assert vault.teams.leave(team["name"], f"ZOË {name}")["members"] == []


@pytest.mark.parametrize("bad", ["Everyone", "baselines", "a/b", "..", " ", "a\nb", "x" * 201])
def test_a_name_that_cannot_be_used_is_refused(sqlite_vault, bad):
    with pytest.raises(holdout.HoldoutError, match="name: ") as refusal:
        sqlite_vault.users.add(bad)
    assert refusal.value.code == "invalid_request"


def test_a_team_with_an_unknown_member_is_not_added(sqlite_vault, name):
    with refused_offering(holdout.NotFound, "add_user"):
        sqlite_vault.teams.add(name, ["admin", "nobody"])
    assert name not in [team["name"] for team in sqlite_vault.teams.list()]


def test_a_user_lists_only_their_own_teams(sqlite_vault, new_user, name):
    ada = new_user(sqlite_vault)
    own, _ = sqlite_vault.teams.add(name, [ada.name]), sqlite_vault.teams.add(f"{name}-other")

    assert ada.teams.list() == [own]
    assert ada.whoami()["teams"] == [name]


def test_a_disabled_user_is_locked_out_and_their_history_stays(sqlite_vault, new_user, name):
    ada, churn = new_user(sqlite_vault), sqlite_vault.seal(name, LABELS, metrics="accuracy")
    churn.grant(ada.name, "submitter")
    result = score(ada.test_set(name), 10)

    sqlite_vault.users.change(ada.name, disabled=True)

    with refused_with(holdout.NotAllowed, cause="disabled"):
        ada.whoami()
    assert churn.spec(result.spec).result.scored_by == ada.name
    assert [it["actor"] for it in churn.log(action="submit")] == [ada.name]
    sqlite_vault.users.change(ada.name, disabled=False)
    assert ada.whoami()["disabled"] is False


def test_the_last_admin_stays(database):
    with temporary_vault(database=database) as vault:
        for change in ({"admin": False}, {"disabled": True}):
            with refused_with("conflict", cause="last_admin"):
                vault.users.change("admin", **change)
        vault.users.add("ada", admin=True)
        assert vault.users.change("admin", admin=False)["admin"] is False


def test_a_token_works_until_it_expires_and_cannot_renew_itself(vault, new_user, clock):
    clock.set("2031-03-01T00:00Z")
    ada = new_user(vault, expires_at="2 March 2031")
    child = using(vault, ada.tokens.create(expires_at="2040-01-01"))
    with refused_with("invalid_request", cause="in_the_past"):
        ada.tokens.create(expires_at="2031-02-01")

    clock.set("2031-03-02T23:59:59Z")
    assert child.whoami()["name"] == ada.name
    clock.advance(seconds=1)
    for client in (ada, child):
        with refused_with(holdout.NotAllowed, cause="expired", match="2031-03-03 00:00:00 UTC"):
            client.whoami()


def test_a_revoked_token_stops_at_once_and_no_secret_is_shown_twice(sqlite_vault, new_user):
    ada = new_user(sqlite_vault)
    token = ada.tokens.create(user=ada.name.upper(), label="laptop")
    assert using(sqlite_vault, token).whoami()["token"]["label"] == "laptop"

    assert ada.tokens.revoke(token["id"]) == sqlite_vault.tokens.revoke(token["id"])

    with refused_with(holdout.NotAllowed, cause="revoked"):
        using(sqlite_vault, token).whoami()
    listed = ada.tokens.list()
    assert [(it["issuer"], bool(it["revoked_at"])) for it in listed] == [
        ("admin", False),
        (ada.name, True),
    ]
    assert token["token"] not in json.dumps([listed, list(sqlite_vault.log(actor=ada.name))])


def test_a_limited_token_opens_one_set_and_nothing_else(sqlite_vault, name):
    vault = sqlite_vault
    for each in (name, f"{name}-other"):
        vault.seal(each, LABELS, metrics="accuracy")
    limited = using(vault, vault.tokens.create(test_set=name))

    assert score(limited.test_set(name), 10).look == 1
    assert [it["name"] for it in limited.test_sets()] == [name]
    with pytest.raises(holdout.NotFound):
        limited.test_set(f"{name}-other")
    for forbidden in (
        limited.tokens.create,
        limited.users.list,
        lambda: list(limited.log()),
        lambda: limited.seal(f"{name}-new", LABELS),
        lambda: limited.transfer(f"{name}-other", "admin", reason="x"),
        lambda: limited.tokens.revoke(vault.whoami()["token"]["id"]),
    ):
        with refused_with(holdout.NotAllowed, cause="limited_token"):
            forbidden()
    with refused_offering(holdout.NotFound, "list"):
        vault.tokens.create(test_set="typo")


def test_entries_name_the_issuer_of_their_token(sqlite_vault, new_user, name):
    ada = new_user(sqlite_vault)
    churn = using(sqlite_vault, ada.tokens.create()).seal(name, LABELS, metrics="accuracy")

    using(sqlite_vault, sqlite_vault.tokens.create(user=ada.name)).test_set(name).close()

    issuers = {it["action"]: it["issuer"] for it in churn.log()}
    assert (issuers["seal"], issuers["close"]) == (ada.name, "admin")
