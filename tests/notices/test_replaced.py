"""A subscription goes on with the set that replaces its own."""

import pytest
from standardwebhooks import Webhook

import holdout
from tests.order.test_replacing import rows
from tests.support.messages import codes


@pytest.mark.heavy
def test_only_those_with_a_role_hear_of_the_new_set(admin, name, new_user, receiver, new_receiver):
    worn, sam = admin.seal(name, rows("old"), target="y"), new_user(admin)
    worn.grant(sam.name, "reviewer")
    sam.test_set(name).notify(new_receiver().url, on="closing")
    secret = worn.notify(receiver.url, on="closing").secret
    settings = {"target": "y", "replaces": name}

    quiet = admin.seal(f"{name}-a", rows("a"), leave_behind="notices", **settings)
    assert len(quiet.subscriptions()) == 0
    assert len(admin.seal(f"{name}-b", rows("b"), **settings).subscriptions()) == 2
    alone = admin.seal(f"{name}-c", rows("c"), leave_behind="roles", **settings)
    assert len(alone.subscriptions()) == 1

    alone.close()
    assert receiver.until("set.closed")[-1]["data"]["test_set"] == alone.name
    Webhook(secret).verify(receiver.posts[-1].body, receiver.posts[-1].headers)


@pytest.mark.parametrize("way", ["replaces", "amends"])
def test_a_token_for_the_old_set_alone_is_named_and_nothing_is_missed(admin, name, receiver, way):
    worn = admin.seal(name, rows("old"), target="y")
    with holdout.Vault(admin.url, admin.tokens.create(test_set=name)["token"]) as limited:
        limited.test_set(name).notify(receiver.url, on="closing")
    if way == "replaces":
        new = admin.seal(f"{name}-2", rows("new"), target="y", replaces=name)
    else:
        new = worn.amend(name=f"{name}-2", metrics="f1", reason="another metric")
    assert "notices_stopped" in codes(new)

    new.close()
    (subscription,) = new.subscriptions()
    assert subscription.state == "stopped"
    subscription.resume()
    assert receiver.until("set.closed")[-1]["data"]["test_set"] == new.name
