import json
import os
from pathlib import Path

import pytest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_piped_token_is_saved_and_used(logged_out, sqlite_vault, encoding):
    token = f"{sqlite_vault.token}\r\n".encode(encoding)

    login = logged_out("login", f"{sqlite_vault.url}/", stdin=token)

    assert sqlite_vault.key() in login.out
    assert sqlite_vault.token not in login.out + login.err
    assert logged_out.json("whoami")["name"] == "admin"
    assert logged_out("key").out == f"{sqlite_vault.key()}\n"
    assert logged_out.json("key") == {"key": sqlite_vault.key()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_token_can_come_from_a_file(logged_out, sqlite_vault, tmp_path, encoding):
    file = tmp_path / "admin.token"
    login = "login", sqlite_vault.url, "--token-file", str(file)
    file.write_text("\n", encoding)
    assert "is empty" in logged_out(*login, status=2).err

    file.write_text(f"{sqlite_vault.token}\r\n", encoding)
    logged_out(*login)

    assert logged_out.json("whoami")["name"] == "admin"


def test_the_token_can_come_from_the_environment(logged_out, sqlite_vault, monkeypatch):
    monkeypatch.setenv("HOLDOUT_TOKEN", sqlite_vault.token)
    logged_out("login", sqlite_vault.url)
    monkeypatch.delenv("HOLDOUT_TOKEN")

    assert f"You are admin at {sqlite_vault.url}" in logged_out("whoami").out


def test_a_login_says_when_the_environment_overrides_it(cli, sqlite_vault, new_user):
    ada = new_user(sqlite_vault, "ada")

    login = cli("login", ada.url, stdin=ada.token.encode())

    assert f"You are {ada.name}" in login.out
    assert "HOLDOUT_TOKEN is set" in login.out
    assert "HOLDOUT_URL is set" not in login.out


def test_a_refused_login_leaves_the_saved_one(logged_out, sqlite_vault):
    url, token = sqlite_vault.url, sqlite_vault.token
    logged_out("login", url, stdin=token.encode())

    logged_out("login", url, stdin=b"holdout_wrong", status=5)
    logged_out("login", url, stdin=b"\xff\x00\x01 binary\n\n", status=5)
    assert "--token-file FILE" in logged_out("login", url, status=2).err

    saved = json.loads(Path(os.environ["HOLDOUT_HOME"], "login.json").read_text())
    assert saved["tokens"] == {url: token}


def test_a_vault_with_another_key_is_not_logged_in_to(logged_out, sqlite_vault, other_key):
    token = sqlite_vault.token.encode()

    logged_out("login", sqlite_vault.url, "--key", other_key, stdin=token, status=6)
    logged_out("whoami", status=5)

    logged_out("login", sqlite_vault.url, "--key", sqlite_vault.key(), stdin=token)


def test_after_a_logout_the_command_says_how_to_log_in(logged_out, sqlite_vault):
    logged_out("login", sqlite_vault.url, stdin=sqlite_vault.token.encode())
    logged_out("logout")

    assert "holdout login URL" in logged_out("list", status=5).err


@pytest.mark.parametrize("url", ["vault", "ftp://127.0.0.1", "http://127.0.0.1:x", ""])
def test_a_bad_address_is_named(logged_out, url):
    assert "not a vault's address" in logged_out("login", url, stdin=b"holdout_x", status=1).err
