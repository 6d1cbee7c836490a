"""What ends with a token or a user, and what their later tries leave in the logs."""

from dataclasses import replace
from datetime import timedelta

import pytest

import holdout
from holdout.protocol.actions import Action, Role, roles_for
from holdout_service.accounts import signins
from holdout_service.testing import temporary_vault
from holdout_service.vault.custody import people
from tests.accounts.test_accounts import using
from tests.store.test_encrypted_scores import old_vault
from tests.support.clients import http
from tests.support.data import LABELS
from tests.support.databases import behind_the_server
from tests.support.messages import refused_with
from tests.support.operating import operate, serving
from tests.web.visitors import Visitor


def working(client, **whose):
    return {token["label"] for token in client.tokens.list(**whose) if not token["revoked_at"]}


def test_a_token_takes_along_those_made_with_it_but_not_the_one_that_revokes(vault, new_user):
    ada, made = new_user(vault), {}
    for label, maker in {
        "stolen": None,
        "unrelated": None,
        "child": "stolen",
        "grandchild": "child",
        "replacement": "child",
        "its child": "replacement",
    }.items():
        made[label] = (using(vault, made[maker]) if maker else ada).tokens.create(label=label)

    revoked = using(vault, made["replacement"]).tokens.revoke(made["stolen"]["id"])

    assert [token["label"] for token in revoked["also_revoked"]] == ["child", "grandchild"]
    assert working(ada) == {None, "unrelated", "replacement", "its child"}
    with refused_with(holdout.NotAllowed, cause="revoked"):
        using(vault, made["grandchild"]).whoami()
    logged = [entry["body"] for entry in vault.log(action="revoke_token", actor=ada.name)]
    assert [body.get("along_with") for body in logged] == [None, *[made["stolen"]["id"]] * 2]
    # It may have been the thief who revoked it, to look like its owner.
    vault.tokens.revoke(made["stolen"]["id"])
    assert working(ada) == {None, "unrelated"}


def test_tokens_that_an_admin_issued_to_others_stay_and_are_named(sqlite_vault, new_user):
    admin = new_user(sqlite_vault, admin=True)
    ada = new_user(admin)

    (note,) = sqlite_vault.tokens.revoke(admin.whoami()["token"]["id"])["notes"]

    assert (note["code"], ada.name in note["message"]) == ("issued_tokens_stay", True)
    assert ada.whoami()["name"] == ada.name


@pytest.mark.parametrize("making", ["token", "sign-in"])
def test_nothing_is_made_by_a_request_that_a_disabling_overtakes(
    sqlite_vault, new_user, monkeypatch, making
):
    ada = new_user(sqlite_vault)
    module, step = (people, "create_token") if making == "token" else (signins, "sign_in")
    original = getattr(module, step)

    def overtaken(*arguments):
        sqlite_vault.users.change(ada.name, disabled=True)
        return original(*arguments)

    monkeypatch.setattr(module, step, overtaken)
    with http(ada) as api, Visitor(ada.url) as visitor:
        visitor.open("/sign-in")
        if making == "token":
            assert api.post("/tokens", json={}).status_code == 401
        else:
            assert visitor.send_form("/sign-in", token=ada.token).status_code == 401


def test_enabling_a_user_does_not_bring_their_sign_ins_back(vault, new_user):
    ada = new_user(vault)
    with Visitor(vault.url) as visitor:
        assert visitor.sign_in(ada.token).is_signed_in
        vault.users.change(ada.name, disabled=True)
        vault.users.change(ada.name, disabled=False)

        assert not visitor.is_signed_in
        assert visitor.sign_in(ada.token).is_signed_in


def test_an_admin_with_a_working_token_is_always_left(clock):
    with temporary_vault(clock=clock) as vault:
        own = vault.whoami()["token"]["id"]
        vault.seal("churn", LABELS, metrics="accuracy")
        vault.tokens.create(label="dies with it")
        vault.users.add("ada", admin=True, expires_at=clock() + timedelta(hours=1))
        vault.tokens.create(user="ada", test_set="churn")
        clock.advance(hours=2)

        for last_step in (
            lambda: vault.tokens.revoke(own),
            lambda: vault.users.change("admin", admin=False),
        ):
            with refused_with("conflict", cause="last_admin"):
                last_step()
        successor = using(vault, vault.tokens.create(label="new"))
        successor.tokens.revoke(own)
        assert working(successor) == {"new"}


def test_tries_with_a_lapsed_token_are_counted_in_the_sets_log(database, tmp_path):
    with serving(tmp_path, database) as vault, Visitor(vault.url) as browser:
        churn = vault.seal("churn", LABELS, metrics="accuracy")
        ada, bob = (using(vault, vault.users.add(user)) for user in ("ada", "bob"))
        churn.grant(["ada", "bob"], "custodian")
        browser.sign_in(ada.token)
        vault.users.change("ada", disabled=True)
        bobs = vault.tokens.revoke(bob.whoami()["token"]["id"])["id"]
        with http(ada) as disabled, http(bob) as revoked:
            replies = [disabled.get("/test-sets/churn/labels") for _ in range(7)]
            replies.append(disabled.get("/test-sets/no-such-set/labels"))
            assert len({(reply.status_code, reply.json()["detail"]) for reply in replies}) == 1
            revoked.post("/test-sets/churn/close")
            revoked.get("/test-sets/churn", headers={"Authorization": "Bearer unknown"})
        browser.get("/sets/churn/manage")

    with serving(tmp_path, database) as vault:
        churn = vault.test_set("churn")
        refused = list(churn.log(outcome="refused"))
        told = [(e["actor"], e["action"], e["body"]["cause"], e["body"]["count"]) for e in refused]
        assert told == [
            ("ada", "fetch_labels", "disabled", 7),
            ("bob", "close", "revoked", 1),
            ("ada", "list_grants", "disabled", 1),
        ]
        assert refused[1]["token"] == bobs
        assert holdout.verify(churn.export(tmp_path / "export.json"), key=vault.key())
        report = churn.report(format="markdown")
        assert "9 requests were refused" in report
        assert "asked for 7 times" in report


def test_a_token_for_one_set_tells_no_names(sqlite_vault, new_user, name):
    owner, stranger = new_user(sqlite_vault), new_user(sqlite_vault)

    def refusal_for(client):
        with pytest.raises(holdout.NotFound) as refusal:
            client.tokens.create(test_set=name)
        return str(refusal.value)

    before = refusal_for(stranger)
    owner.seal(name, LABELS, metrics="accuracy")

    assert refusal_for(stranger) == refusal_for(sqlite_vault) == before
    assert sqlite_vault.tokens.create(user=owner.name, test_set=name)["test_set"] == name


def test_an_action_that_nobody_listed_is_allowed_to_no_role(sqlite_vault, name, monkeypatch):
    churn = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    for role in Role:
        churn.grant("admin", role)
    assert roles_for(Action.ADD_USER) == frozenset()
    unlisted = replace(Action.LEADERBOARD.kind, roles=frozenset())
    monkeypatch.setattr(Action.LEADERBOARD, "kind", unlisted)

    with pytest.raises(holdout.NotAllowed):
        churn.leaderboard()


def test_an_upgrade_links_stored_tokens_and_ends_disabled_users_sign_ins(tmp_path):
    file, _ = old_vault(tmp_path)
    with behind_the_server(f"sqlite:///{file}") as old:
        issued = old.exec_driver_sql("SELECT id, user FROM tokens WHERE user != 'admin'").all()
        first = old.exec_driver_sql("SELECT id FROM tokens WHERE label = 'first start'").scalar()
        old.exec_driver_sql("UPDATE accounts SET is_disabled = (name = ?)", (issued[0].user,))
        old.exec_driver_sql(
            "INSERT INTO sign_ins SELECT id, secret_hash, id, 0, created_at, created_at FROM tokens"
        )

    assert operate("check", data=tmp_path).exit_code == 0

    with behind_the_server(f"sqlite:///{file}") as new:
        makers = dict(new.exec_driver_sql("SELECT id, made_with FROM tokens").all())
        signed_in = set(new.exec_driver_sql("SELECT token_id FROM sign_ins").scalars())
    assert makers == {first: None} | {token.id: first for token in issued}
    assert signed_in == makers.keys() - {issued[0].id}
