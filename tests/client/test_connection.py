"""What stands between a client and its vault is named when it is in the way."""

import ssl
import subprocess

import pytest

import holdout
from tests.client.proxy import unreliable_proxy
from tests.support.messages import refused_with
from tests.support.programs import require


def test_a_private_certificate_is_refused_at_once_until_ssl_cert_file_names_it(
    sqlite_vault, waits, tmp_path, monkeypatch
):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -nodes -newkey ed25519 -subj /CN=vault -addext subjectAltName=IP:127.0.0.1"
    files = "-keyout", key, "-out", certificate
    subprocess.run([require("openssl"), *request.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    def whoami():
        with holdout.Vault(proxy.url, sqlite_vault.token) as vault:
            return vault.whoami()["name"]

    with unreliable_proxy(sqlite_vault.url, tls) as proxy:
        with refused_with(holdout.Unreachable, cause="certificate", match="SSL_CERT_FILE"):
            whoami()
        assert (waits, proxy.requests) == ([], [])
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
        with pytest.raises(holdout.HoldoutError, match=r"absent\.pem"):
            whoami()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert whoami() == "admin"


def test_a_redirect_is_named_and_not_followed(far_vault, proxy):
    proxy.faults.append((308, {"Location": f"{proxy.url}/moved/api/v1/me"}))
    with refused_with(holdout.HoldoutError, match=rf"{proxy.url}/moved \(308"):
        far_vault.whoami()
    assert len(proxy.requests) == 1


def test_a_problem_document_that_is_none_gives_a_plain_error(far_vault, proxy):
    proxy.faults.append((400, {"Content-Type": "application/problem+json"}))
    with pytest.raises(holdout.HoldoutError, match="400 Bad Request"):
        far_vault.whoami()


def test_a_proxy_setting_is_ignored_on_loopback_and_named_where_it_is_unusable(
    sqlite_vault, monkeypatch
):
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("all_proxy", "gopher://127.0.0.1")

    with holdout.Vault(sqlite_vault.url, sqlite_vault.token) as near:
        assert near.whoami()["name"] == "admin"
    far = sqlite_vault.url.replace("127.0.0.1", "127.1")  # The client does not know this spelling.
    with pytest.raises(holdout.HoldoutError, match="ALL_PROXY"):
        holdout.Vault(far, sqlite_vault.token).whoami()
