"""Disabling a user names the sets that nobody else keeps, and can hand them over."""

import pytest

import holdout
from tests.support.data import LABELS
from tests.support.messages import refused_with


def custodians(test_set):
    return {grant["who"] for grant in test_set.grants() if grant["role"] == "custodian"}


def test_only_sets_that_nobody_else_keeps_are_handed_over(vault, name, new_user, tmp_path):
    ada, bob, gone, heir = (new_user(vault, who) for who in ("ada", "bob", "gone", "heir"))
    alone, both = f"alone-{name}", f"both-{name}"
    vault.teams.add(alone, [ada.name, gone.name])
    vault.teams.add(both, [ada.name, bob.name])
    ada.seal(f"{name}-own", LABELS).archive()
    for team in (alone, both):
        test_set = ada.seal(f"{name}-{team[:4]}", LABELS)
        test_set.grant(team, "custodian")
        with pytest.warns(UserWarning, match=team):
            test_set.revoke(ada.name)
    vault.users.change(gone.name, disabled=True)
    orphans = [f"{name}-alon", f"{name}-own"]

    for unfit in (ada, gone):
        with refused_with("conflict", f"{ada.name} can still", cause="disabled"):
            vault.users.change(ada.name, disabled=True, transfer_to=unfit.name)
    assert not ada.whoami()["disabled"]

    changed = vault.users.change(ada.name, disabled=True, transfer_to=heir.name)
    assert (changed["disabled"], changed["transferred"]) == (True, orphans)
    assert sorted(found["name"] for found in heir.test_sets(state="all", mine=True)) == orphans
    assert custodians(bob.test_set(f"{name}-both")) == {both}
    holdout.verify(heir.test_set(orphans[0]).export(tmp_path / "export.zip"), key=vault.key())


def test_an_admin_who_takes_over_must_say_why(sqlite_vault, name, new_user):
    ada, admin = new_user(sqlite_vault), new_user(sqlite_vault, admin=True)
    ada.seal(name, LABELS)
    with pytest.warns(UserWarning, match=name):
        changed = admin.users.change(ada.name, disabled=True)
    assert (changed["disabled"], changed["orphaned"]) == (True, [name])

    take_over = {"disabled": True, "transfer_to": admin.name.upper()}
    with refused_with("conflict", cause="own_custody", test_sets=[name]):
        admin.users.change(ada.name, **take_over)
    assert admin.test_sets() == []
    admin.users.change(ada.name, **take_over, transfer_reason="nobody else is left")
    (entry,) = admin.test_set(name).log(action="transfer")
    assert entry["body"] == {"from": [ada.name], "to": admin.name, "reason": "nobody else is left"}


@pytest.mark.heavy
def test_an_heir_who_competes_gets_nothing_and_nobody_is_disabled(vault, name, new_user):
    ada, sam = new_user(vault), new_user(vault)
    ada.seal(f"{name}-a", LABELS)
    ada.seal(f"{name}-cup", LABELS, competition=True).grant(sam.name, "submitter")

    with refused_with("conflict", f"{name}-cup", cause="two_roles"):
        vault.users.change(ada.name, disabled=True, transfer_to=sam.name)
    assert len(ada.test_sets(mine=True)) == 2
    assert sam.test_sets(mine=True) == []
