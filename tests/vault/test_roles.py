"""Granting, revoking and transferring."""

import pytest

import holdout
from tests.support.clients import race
from tests.support.data import LABELS, predictions, score
from tests.support.messages import refused_offering, refused_with


def seal(vault, name, **settings):
    return vault.seal(name, LABELS, metrics="accuracy", **settings)


def test_each_role_may_do_its_part_and_no_more(sqlite_vault, new_user, name):
    owner, ada, rae = (new_user(sqlite_vault) for _ in range(3))
    churn = seal(owner, name)
    churn.grant(ada.name, "submitter"), churn.grant([rae.name], "reviewer")
    submitter, reviewer = ada.test_set(name), rae.test_set(name)
    result = score(submitter, 10)

    assert reviewer.spec(result.spec).result == result
    assert len(reviewer.grants()) == 3
    for forbidden in (
        lambda: reviewer.freeze({"model": 1}),
        lambda: reviewer.submit(result.spec, predictions(10)),
        lambda: reviewer.grant(rae.name, "custodian"),
        lambda: submitter.grant(ada.name, "custodian"),
        lambda: submitter.revoke(rae.name),
        lambda: submitter.set_description("mine"),
        lambda: submitter.reschedule(closes_at="2099-01-01", reason="x"),
        submitter.close,
        reviewer.close,
    ):
        with pytest.raises(holdout.NotAllowed):
            forbidden()
    with pytest.raises(holdout.NotFound):
        sqlite_vault.test_set(name)  # An admin has no role.
    assert [it.raw["by_custodian"] for it in (result, score(churn, 11))] == [False, True]


def test_a_teams_role_comes_and_goes_with_membership_and_the_set_logs_it(vault, new_user, name):
    ada, bob, churn, team = new_user(vault), new_user(vault), seal(vault, name), f"{name}-team"
    vault.teams.add(team, [ada.name])
    churn.grant(team, "submitter")

    vault.teams.join(team, bob.name), vault.teams.join(team, bob.name)
    vault.teams.leave(team, ada.name)

    assert bob.test_set(name).info["roles"] == ["submitter"]
    assert ada.test_sets() == []
    actions = ("grant", "join_team", "leave_team")
    assert [it["body"] for it in churn.log() if it["action"] in actions] == [
        {"who": team, "role": "submitter", "members": [ada.name]},
        {"team": team, "user": bob.name},
        {"team": team, "user": ada.name},
    ]
    with refused_with(holdout.NotFound, cause="no_own_role", match=team):
        churn.revoke(bob.name)
    assert churn.revoke(team) == [{"who": team, "kind": "team", "role": "submitter"}]
    with pytest.raises(holdout.NotFound):
        bob.test_set(name)


def test_a_grant_with_an_unknown_name_grants_nothing(sqlite_vault, new_user, name):
    ada, churn = new_user(sqlite_vault), seal(sqlite_vault, name)

    with refused_offering(holdout.NotFound, "add_user"):
        churn.grant([ada.name, "nobody"], "submitter")
    assert ada.test_sets() == []


def test_two_custodians_cannot_both_step_down(vault, new_user, name):
    ada, bob = new_user(vault), new_user(vault)
    seal(ada, name).grant(bob.name, "custodian")

    done, errors = race(holdout.TestSet.revoke, [(it.test_set(name), it.name) for it in (ada, bob)])

    assert len(done) == 1
    assert "without a custodian" in str(errors[0])


def test_an_admin_transfers_a_set_whose_custodian_left(sqlite_vault, new_user, name):
    gone, heir = new_user(sqlite_vault), new_user(sqlite_vault)
    seal(gone, name, competition=True)
    with pytest.raises(holdout.NotAllowed):
        heir.transfer(name, heir.name, reason="mine now")
    with pytest.warns(UserWarning, match=name):
        sqlite_vault.users.change(gone.name, disabled=True)
    with refused_with("conflict", cause="disabled"):
        sqlite_vault.transfer(name, gone.name, reason="x")

    sqlite_vault.transfer(name, heir.name, reason="left the lab")

    churn = heir.test_set(name)
    assert [it["who"] for it in churn.grants()] == [heir.name]
    assert [(it["actor"], it["outcome"]) for it in churn.log(action="transfer")] == [
        (heir.name, "refused"),
        ("admin", "refused"),
        ("admin", "ok"),
    ]
    (entry,) = churn.log(action="transfer", outcome="ok")
    assert entry["body"] == {"from": [gone.name], "to": heir.name, "reason": "left the lab"}
    assert score(churn, 10).entrant == "baselines"


def test_in_a_competition_nobody_holds_two_roles_by_any_path(vault, new_user, name):
    ada, rae, team = new_user(vault), new_user(vault), f"{name}-team"
    cup = seal(vault, name, competition=True)
    vault.teams.add(team, [ada.name])
    cup.grant(team, "submitter"), cup.grant(rae.name, "reviewer")

    for unfair in (
        lambda: cup.grant("admin", "submitter"),
        lambda: cup.grant(ada.name, "reviewer"),
        lambda: cup.grant(team, "custodian"),
        lambda: vault.teams.join(team, rae.name),
        lambda: vault.transfer(name, ada.name, reason="x"),
    ):
        with refused_with("conflict", cause="two_roles"):
            unfair()
    assert [it["role"] for it in cup.grants()] == ["custodian", "reviewer", "submitter"]
    assert rae.teams.list() == []


def test_a_judge_never_competes_and_an_entrant_never_judges(sqlite_vault, new_user, name):
    ada, rae = new_user(sqlite_vault), new_user(sqlite_vault)
    cup = seal(sqlite_vault, name, competition=True)
    cup.grant(ada.name, "submitter"), cup.grant(rae.name, "reviewer")
    ada.test_set(name).freeze({"model": 1})
    cup.revoke(ada.name), cup.revoke(rae.name)

    with refused_with("conflict", cause="oversaw"):
        cup.grant(rae.name, "submitter")
    with refused_with("conflict", cause="competed"):
        cup.grant(ada.name, "reviewer")


def test_a_grant_and_a_join_that_race_put_nobody_in_two_teams(vault, new_user, name):
    ada, cup = new_user(vault), seal(vault, name, competition=True)
    vault.teams.add(f"{name}-blue", [ada.name])
    cup.grant(f"{name}-blue", "submitter")

    for red in (f"{name}-red-{n}" for n in range(5)):
        vault.teams.add(red)
        calls = [(cup.grant, red, "submitter"), (vault.teams.join, red, ada.name)]
        done, errors = race(lambda call, *arguments: call(*arguments), calls)

        assert len(done) == 1
        assert errors[0].document["cause"] == "two_teams"
