"""Notices survive kills, replicas, backups and a new key file."""

import random
import shutil
import time
from itertools import groupby

import pytest
from standardwebhooks import Webhook

import holdout
from tests.notices.helpers import notify_entries, seal, settled
from tests.support.data import score
from tests.support.databases import empty_database
from tests.support.processes import forked_command, forked_server, replicas, wait_until
from tests.support.receivers import SECRET_PATH

pytestmark = pytest.mark.heavy

SETTINGS = {"notice_hosts": "127.0.0.1", "notice_timeout_seconds": 1.5, "log_level": "debug"}


def hurry():
    from holdout_service.api import delivering
    from holdout_service.vault.notices import outbox

    delivering.POLL_SECONDS, outbox.FIRST_RETRY_SECONDS = 0.02, 0.05


def looks_heard(receiver):
    return [notice["data"]["look"] for notice in receiver.taken]


def test_notices_survive_kills_of_the_server(database, name, receiver, tmp_path):
    draw, kills = random.Random(1), 6
    with forked_server(tmp_path, database, prepare=hurry, **SETTINGS) as server:
        with server.admin() as admin:
            seal(admin, name, looks=50).notify(receiver.url, on="look")
        for kill in range(kills):
            is_in_flight = kill % 2 == 0
            if is_in_flight:
                wait_until(lambda kill=kill: 3 * kill in [0, *looks_heard(receiver)], "the backlog")
                receiver.answers.clear()
            posts = len(receiver.posts)
            with server.admin() as admin:
                for look in range(3):
                    score(admin.test_set(name), 3 * kill + look)
            if is_in_flight:
                wait_until(lambda posts=posts: len(receiver.posts) > posts, "a notice")
            time.sleep(draw.uniform(0, 0.03))
            server.kill()
            receiver.answers.set()
            server.start()
        with server.admin() as admin:
            churn = admin.test_set(name)
            settled(churn, delivered=3 * kills)
            logged = [entry["body"]["id"] for entry in notify_entries(churn)]

    heard = looks_heard(receiver)
    assert [look for look, _ in groupby(heard)] == list(range(1, 3 * kills + 1))
    assert len(heard) > 3 * kills, "no kill came during a delivery"
    assert logged == [*dict.fromkeys(post.id for post in receiver.posts)]
    assert SECRET_PATH not in server.output.read_text()


def test_two_replicas_send_each_notice_once_and_one_takes_over(name, new_receiver, tmp_path):
    receivers, settings = (
        [new_receiver() for _ in range(4)],
        SETTINGS | {"notice_timeout_seconds": 4},
    )
    with (
        empty_database("postgres", tmp_path) as database,
        replicas(tmp_path, database, 2, prepare=hurry, **settings) as servers,
        servers[0].admin() as first,
        servers[1].admin() as second,
    ):
        churn = seal(first, name, looks=50)
        for receiver in receivers:
            churn.notify(receiver.url, on="look")
        for look in range(20):
            score((first, second)[look % 2].test_set(name), look)
        wait_until(lambda: {it.delivered for it in churn.subscriptions()} == {20}, "all notices")
        assert [looks_heard(receiver) for receiver in receivers] == [list(range(1, 21))] * 4

        # The second is down while the first takes a notice, and dies with it.
        servers[1].kill()
        receivers[0].answers.clear()
        for look in (20, 21):
            score(churn, look)
        receivers[0].wait_for(21)
        servers[0].kill()
        receivers[0].answers.set()
        servers[1].start()
        wait_until(lambda: 22 in looks_heard(receivers[0]), "the second to take over")

    assert looks_heard(receivers[0])[20:] == [21, 21, 22]
    assert not any('"ERROR"' in server.output.read_text() for server in servers)


def test_replicas_that_die_by_turns_lose_and_reorder_nothing(name, new_receiver, tmp_path):
    """Each look gives two notices, and the receivers fail or stall at random."""
    draw, receivers, looks = random.Random(2), [new_receiver() for _ in range(3)], 24
    with (
        empty_database("postgres", tmp_path) as database,
        replicas(tmp_path, database, 2, prepare=hurry, **SETTINGS) as servers,
    ):
        with servers[0].admin() as admin:
            churn = seal(admin, name, looks=looks)
            made = [churn.notify(it.url, on=f"look,looks-left:{looks}") for it in receivers]
        for turn in range(looks // 3):
            server = servers[turn % 2]
            with server.admin() as admin:
                for look in range(3):
                    for receiver in receivers:
                        receiver.status = draw.choice([200, 200, 500])
                    score(admin.test_set(name), 3 * turn + look)
            (stalled := draw.choice(receivers)).answers.clear()
            time.sleep(draw.uniform(0, 0.1))
            server.kill()
            stalled.answers.set()
            server.start()
        for receiver in receivers:
            receiver.status = 200
        with servers[0].admin() as admin:
            churn = admin.test_set(name)
            for subscription in churn.subscriptions():
                subscription.resume()
            wait_until(lambda: all(len(_taken(it)) == 2 * looks for it in receivers), "all notices")
            holdout.verify(churn.export(tmp_path / "export.json"))
            (tmp_path / "heard").write_bytes(b"".join(post.body for post in receivers[0].posts))
            assert churn.witness(tmp_path / "heard") == []

    due = [(kind, look) for look in range(1, looks + 1) for kind in ("look.spent", "looks.low")]
    for receiver, subscription in zip(receivers, made, strict=True):
        tried = [Webhook(subscription.secret).verify(it.body, it.headers) for it in receiver.posts]
        places = [
            (it["type"], it["data"].get("look") or looks - it["data"]["looks_left"]) for it in tried
        ]
        assert [place for place, _ in groupby(places)] == due
    assert not any('"ERROR"' in server.output.read_text() for server in servers)


def _taken(receiver):
    return {post.id for post in receiver.posts if post.status == 200}


def test_a_subscription_outlasts_a_new_key_file_and_a_restore(name, receiver, tmp_path):
    backup, restored = tmp_path / "vault.backup", tmp_path / "restored"
    with forked_server(tmp_path, prepare=hurry, **SETTINGS) as server, server.admin() as admin:
        churn = seal(admin, name)
        secret = churn.notify(receiver.url, on="look").secret
        for command in (["rotate-key"], ["backup", "--out", backup]):
            assert forked_command(tmp_path, [*command, "--data", server.data], None) == 0
        score(churn, 10)
        receiver.wait_for(1)
    assert SECRET_PATH.encode() not in backup.read_bytes()

    restored.mkdir()
    shutil.copy(server.data / "vault.key", restored)
    assert forked_command(tmp_path, ["restore", backup, "--data", restored], None) == 0
    with (
        forked_server(tmp_path, data=restored, prepare=hurry, **SETTINGS) as server,
        server.admin() as admin,
    ):
        score(churn := admin.test_set(name), 20)
        settled(churn, state="stopped").resume()  # A restore revokes every token.
        receiver.wait_for(2)

    lost, new = receiver.posts
    assert lost.id != new.id
    assert Webhook(secret).verify(new.body, new.headers)["data"]["look"] == 1


def test_a_backlog_outlasts_new_keys_and_ends_with_its_set(name, receiver, tmp_path):
    receiver.status = 410
    with forked_server(tmp_path, prepare=hurry, **SETTINGS) as server:
        with server.admin() as admin:
            secret = (churn := seal(admin, name)).notify(receiver.url, on="look").secret
            score(churn, 10)
            settled(churn, state="stopped")
        server.kill()
        assert forked_command(tmp_path, ["rotate-key", "--all", "--data", server.data], None) == 0
        server.start()
        with server.admin() as admin:
            receiver.status, churn = 200, admin.test_set(name)
            churn.subscriptions()[0].resume()
            settled(churn, delivered=1)
            churn.erase(reason="asked for", confirm=name)
            with pytest.raises(holdout.HoldoutError) as refused:
                churn.notify(receiver.url)

    gone, again = receiver.posts
    assert gone.id == again.id
    assert Webhook(secret).verify(again.body, again.headers)["data"]["look"] == 1
    assert refused.value.code == "erased"
