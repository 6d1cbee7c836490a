"""`holdout-server rotate-key` and `admin-token`."""

import shutil

import holdout
from holdout_service.store import key_file
from tests.support.clients import http
from tests.support.data import LABELS, score
from tests.support.databases import failing_inserts
from tests.support.operating import operate, serving


def accuracy(admin, name, wrong):
    return score(admin.test_set(name), wrong).scores["accuracy"].value


def test_servers_go_on_through_a_rotation_and_only_the_new_key_opens(database, tmp_path):
    key_path = tmp_path / "vault.key"
    with serving(tmp_path, database) as admin, serving(tmp_path, database) as replica:
        admin.seal("before", LABELS, metrics=["accuracy"])
        old, public_key = key_path.read_text(), admin.key()

        told = operate("rotate-key", data=tmp_path, database=database).output

        admin.seal("after", LABELS, metrics=["accuracy"])
        assert accuracy(replica, "before", 1) == 0.99

    with serving(tmp_path, database) as admin:
        assert score(admin.test_set("before"), 1).replayed
        assert (accuracy(admin, "after", 2), admin.key()) == (0.98, public_key)
        (entry,) = admin.log(action="rotate_key")
    retired = tmp_path / f"vault.key.{entry['body']['from']}"
    assert (retired.read_text(), str(retired) in told) == (old, True)
    key_path.write_text(old)
    assert (
        "was encrypted under key" in operate("admin-token", data=tmp_path, database=database).output
    )


def test_a_replica_with_the_old_key_is_not_ready_until_it_gets_the_new_one(database, tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    with serving(here, database) as admin:
        shutil.copytree(here, there)
        with serving(there, database) as replica, http(replica) as client:
            operate("rotate-key", data=here, database=database)
            admin.seal("churn", LABELS, metrics=["accuracy"])
            paths = f"{replica.url}/ready", "/test-sets/churn/template"

            assert [client.get(it).status_code for it in paths] == [503, 503]
            shutil.copy(here / "vault.key", there)
            assert [client.get(it).status_code for it in paths] == [200, 200]


def test_rotations_that_are_cut_short_at_any_step_lose_nothing(database, tmp_path, monkeypatch):
    with serving(tmp_path, database) as admin:
        admin.seal("churn", LABELS, metrics=["accuracy"])
    write, place = key_file.write_secret, {"data": tmp_path, "database": database}

    # Latest step first, so that the others begin with the key in use not yet in its file.
    for writes in (3, 2, 1, 0):
        left = iter(range(writes))

        def write_until_full(path, text, left=left):
            if next(left, None) is None:
                raise OSError(28, "No space left on device", str(path))
            write(path, text)

        with monkeypatch.context() as patch:
            patch.setattr(key_file, "write_secret", write_until_full)
            assert "is full" in operate("rotate-key", **place).output
        assert operate("admin-token", **place).exit_code == 0
    with failing_inserts(database, "log_entries"):
        assert operate("rotate-key", **place).exit_code == 1

    with serving(tmp_path, database) as admin:
        assert accuracy(admin, "churn", 1) == 0.99


def test_admin_token_lets_an_operator_back_in_and_is_logged(database, tmp_path):
    with serving(tmp_path, database) as admin:
        with holdout.Vault(admin.url, admin.users.add("ada", admin=True)["token"]) as ada:
            ada.users.change("admin", admin=False, disabled=True)

        token = operate("admin-token", data=tmp_path, database=database).stdout

        assert token == (tmp_path / "admin.token").read_text() != admin.token
        with holdout.Vault(admin.url, token) as again:
            by_operator = [it["action"] for it in again.log() if it["actor"] is None]
    assert by_operator == ["create_vault", "change_user", "create_token"]
