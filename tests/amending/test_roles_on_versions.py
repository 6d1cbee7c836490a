"""The versions of an amended set share their labels, and so their custody and revocations."""

import pytest

import holdout
from holdout_service.vault.custody import grants
from tests.amending.test_amend import amend
from tests.support.data import LABELS
from tests.support.messages import refused_with


def versions_of(owner, name, others=None):
    first = owner.seal(name, LABELS, metrics="accuracy")
    for who, role in (others or {}).items():
        first.grant(who, role)
    second = amend(first)
    return first, second, amend(second, {next(iter(LABELS)): next(iter(LABELS.values()))})


def retire(versions):
    for version in reversed(versions):
        version.close(), version.retire()


def holders(version):
    return {grant["who"]: grant["role"] for grant in version.grants()}


@pytest.mark.parametrize(
    ("vault", "revoked_on"), [("sqlite", 0), ("postgres", 2)], indirect=["vault"]
)
def test_a_revoked_custodian_gets_the_labels_from_no_version(
    vault, new_user, name, revoked_on, tmp_path
):
    ada = new_user(vault)
    versions = versions_of(vault, name, {ada.name: "custodian"})
    opened = [ada.test_set(version.name) for version in versions]

    taken = versions[revoked_on].revoke(ada.name)

    assert (taken, taken.notes) == ([{"who": ada.name, "kind": "user", "role": "custodian"}], [])
    retire(versions)
    for version, of_ada in zip(versions, opened, strict=True):
        with pytest.raises(holdout.NotFound):
            of_ada.labels()
        assert [entry["body"] for entry in version.log(action="revoke")] == [{"who": ada.name}]
        assert holdout.verify(version.export(tmp_path / "export.json"), key=vault.key())


def test_a_custodian_who_came_later_revokes_the_first_everywhere(
    sqlite_vault, new_user, name, tmp_path
):
    founder, heir, rae = (new_user(sqlite_vault) for _ in range(3))
    versions = versions_of(founder, name)
    versions[0].grant(rae.name, "reviewer")
    versions[2].grant(heir.name, "custodian")
    assert rae.name not in holders(versions[2])
    versions = [heir.test_set(version.name) for version in versions]

    versions[2].revoke(founder.name), versions[2].revoke(rae.name)

    assert founder.test_sets() == rae.test_sets() == []
    for version in versions:
        assert holdout.verify(version.export(tmp_path / "export.json"), key=sqlite_vault.key())


def test_a_transfer_covers_all_versions(sqlite_vault, new_user, name):
    founder, heir = new_user(sqlite_vault), new_user(sqlite_vault)
    versions = versions_of(founder, name)

    sqlite_vault.transfer(versions[1].name, heir.name, reason="left")

    held = [holders(heir.test_set(version.name)) for version in versions]
    assert held == [{heir.name: "custodian"}] * 3


def test_roles_that_the_first_release_left_uneven_give_no_labels(
    sqlite_vault, new_user, name, monkeypatch
):
    ada, bob = new_user(sqlite_vault), new_user(sqlite_vault)
    versions = versions_of(sqlite_vault, name, {ada.name: "custodian", bob.name: "reviewer"})
    with monkeypatch.context() as as_it_was:
        as_it_was.setattr(grants, "lineage", lambda _, test_set: [test_set])
        versions[2].revoke(ada.name)
    retire(versions)

    with refused_with("not_allowed"):
        ada.test_set(name).labels()
    with pytest.warns(UserWarning, match="another version"):
        ada.test_set(name).revoke(bob.name)
    assert [bob.name in holders(version) for version in versions] == [False, False, True]


def test_a_role_that_is_left_through_a_team_is_told(sqlite_vault, new_user, name):
    ada, team = new_user(sqlite_vault), f"{name}-team"
    churn = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    sqlite_vault.teams.add(team, [ada.name])
    churn.grant([ada.name, team], "reviewer")
    told = f"{ada.name} is still a reviewer through the team {team}"

    with pytest.warns(UserWarning, match=told):
        (note,) = churn.revoke(ada.name).notes
    assert (note.code, note.level) == ("role_left", "warning")
    with refused_with(holdout.NotFound, cause="no_own_role", match=told):
        churn.revoke(ada.name)
    churn.grant(ada.name, "submitter")
    with pytest.warns(UserWarning, match=f"{ada.name} is still a submitter\\."):
        churn.revoke(team)


def test_a_team_without_members_does_not_count_as_the_last_custodian(sqlite_vault, name):
    churn = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    churn.grant(sqlite_vault.teams.add(name)["name"], "custodian")
    with refused_with("conflict"):
        churn.revoke("admin")
