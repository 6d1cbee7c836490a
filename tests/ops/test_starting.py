"""Opening a vault: its files, its key, and what stops a start."""

import re
import socket
import stat

import pytest
import sqlalchemy as sa

import holdout
from holdout_service.settings import Settings
from holdout_service.vault.startup import open_vault
from tests.support.data import LABELS, score
from tests.support.databases import behind_the_server, dump
from tests.support.operating import operate, serving
from tests.support.processes import replicas
from tests.support.servers import free_port, running_server


def create(data, database=None):
    open_vault(Settings(data=data, database=database)).database.close()


@pytest.fixture
def refusal(monkeypatch):
    """What `run` says when it does not start."""
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("the server started"))

    def run(data, database=None, port=None):
        result = operate("run", f"--port={port or free_port()}", data=data, database=database)
        assert (result.exit_code, "is starting" in result.output) == (1, False)
        return result.output

    return run


def test_processes_that_start_together_make_one_vault(database, tmp_path):
    with (
        replicas(tmp_path, database, 2) as (one, other),
        one.admin() as admin,
        other.admin() as same_admin,
    ):
        assert admin.key() == same_admin.key()
        assert len(list(admin.log(action="create_vault"))) == 1


@pytest.mark.heavy
def test_several_workers_serve_and_a_restart_keeps_everything(database, tmp_path):
    with running_server(tmp_path, database, workers=2) as server, server.admin() as admin:
        first, key = score(admin.seal("churn", LABELS, metrics=["accuracy"]), 10), admin.key()

    with running_server(tmp_path, database) as server, server.admin() as admin:
        again = score(admin.test_set("churn"), 10)
        assert (again.replayed, again.scores, admin.key()) == (True, first.scores, key)


def test_a_missing_wrong_or_broken_key_stops_the_start(database, tmp_path, refusal):
    data, other = tmp_path / "data", tmp_path / "other"
    create(data, database)
    create(other)
    key_file = data / "vault.key"
    key = key_file.read_text()

    key_file.unlink()
    assert f"{key_file} is missing" in refusal(data, database)
    assert not key_file.exists()
    key_file.write_text((other / "vault.key").read_text())
    assert "but the vault was encrypted under key" in refusal(data, database)
    for broken in (key[:40].encode(), b"", b"\xff\xfe"):
        key_file.write_bytes(broken)
        assert "is not a Holdout key file" in refusal(data, database)

    key_file.write_bytes(key.strip().encode() + b"\r\n")
    create(data, database)


def test_a_database_from_a_newer_version_stops_the_start(database, tmp_path, refusal):
    create(tmp_path, database)
    with behind_the_server(database) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    assert "newer Holdout. Upgrade this server" in refusal(tmp_path, database)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("vault.db", "must be postgresql://"),
        ("mysql://me:hunter2@127.0.0.1/vault", "must be postgresql://"),
        ("postgresql://me:hunter2@127.0.0.1:port/vault", "must be postgresql://"),
        ("sqlite:///:memory:", "must be postgresql://"),
        ("postgresql://me:hunter2@/vault?host={folder}", "Cannot use the database: connection"),
        ("sqlite:///{folder}/notes.txt", "file is not a database"),
    ],
)
def test_an_unusable_database_is_explained_without_its_password(tmp_path, refusal, url, message):
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 100)

    told = refusal(tmp_path, url.format(folder=tmp_path))

    assert message in told
    assert "hunter2" not in told


def test_a_port_in_use_stops_the_start_before_a_vault_is_made(tmp_path, refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        told = refusal(tmp_path, port=taken.getsockname()[1])

    assert "already in use. Give another --port" in told
    assert list(tmp_path.iterdir()) == []


def test_the_greeting_names_the_database(database, tmp_path, monkeypatch):
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: None)
    told = operate("run", f"--port={free_port()}", data=tmp_path, database=database).stderr
    assert f" {sa.make_url(database).database}.\n" in told


def test_a_bad_setting_is_named(tmp_path, refusal, monkeypatch):
    monkeypatch.setenv("HOLDOUT_MAX_ROWS", "many")
    assert refusal(tmp_path).startswith("HOLDOUT_MAX_ROWS: ")


@pytest.mark.parametrize("folder", ["data", "my data?x=%20#1"])
def test_only_the_owner_can_read_the_data(tmp_path, folder):
    data = tmp_path / folder
    with serving(data):
        modes = {it.name: stat.S_IMODE(it.stat().st_mode) for it in (data, *data.iterdir())}

    assert modes.pop(folder) == 0o700
    assert modes.keys() >= {"vault.key", "admin.token", "vault.db", "vault.db-wal"}
    assert set(modes.values()) == {0o600}


def test_the_database_holds_no_token_and_not_the_key(database, tmp_path):
    with serving(tmp_path, database) as admin:
        tokens = [admin.token, admin.users.add("ada")["token"], admin.tokens.create()["token"]]
        with holdout.Vault(admin.url, tokens[1]) as ada:
            assert ada.whoami()["name"] == "ada"
    key, stored = (tmp_path / "vault.key").read_text().strip(), dump(database)

    assert b"ada" in stored
    for secret in (key.encode(), bytes.fromhex(key), *(it[8:].encode() for it in tokens)):
        assert secret not in stored


def test_every_size_takes_units_and_a_memory_without_them_is_refused(monkeypatch):
    sizes = [name for name in Settings.model_fields if re.search("bytes|memory", name)]
    for name in sizes:
        monkeypatch.setenv(f"HOLDOUT_{name.upper()}", "2GB")
    assert {getattr(Settings(), name) for name in sizes} == {2 * 10**9}

    monkeypatch.setenv("HOLDOUT_MAX_MEMORY", "8")
    with pytest.raises(ValueError, match="max_memory"):
        Settings()
