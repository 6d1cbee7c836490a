"""Only allowed hosts are called, and an address stays a secret. Nothing here leaves loopback."""

import base64
import json
import logging
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest
from pydantic import ValidationError

import holdout
from holdout_service.api import delivering
from holdout_service.messages import Refusal
from holdout_service.settings import Settings
from holdout_service.testing import temporary_vault
from holdout_service.vault.notices.addresses import allowed_host
from tests.notices.helpers import seal, settled
from tests.support.receivers import SECRET_PATH

SECRET = SECRET_PATH.rpartition("/")[2]
LISTED = " Hooks.chat.invalid, *.ci.invalid:8443; http://plain.invalid/ [::1]:9,https://tls.invalid"


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("https://hooks.chat.invalid/a?b=c", "hooks.chat.invalid"),
        ("HTTPS://HOOKS.CHAT.INVALID:8443", "hooks.chat.invalid"),
        ("https://a.b.ci.invalid:8443/", "*.ci.invalid:8443"),
        ("http://plain.invalid:81/a", "http://plain.invalid"),
        ("http://[::1]:9/a", "[::1]:9"),
        ("http://hooks.chat.invalid/a", "plain_http"),
        ("http://tls.invalid/a", "plain_http"),
        ("https://a.ci.invalid/", "host_not_allowed"),
        ("https://ci.invalid:8443/", "host_not_allowed"),
        ("https://notci.invalid:8443/", "host_not_allowed"),
        ("https://a.hooks.chat.invalid/", "host_not_allowed"),
        ("https://hooks.chat.invalid.other.invalid/", "host_not_allowed"),
        ("https://hooks.chat.invalid@other.invalid/", "host_not_allowed"),
        ("https://other.invalid/hooks.chat.invalid", "host_not_allowed"),
        ("https://other.invalid#@hooks.chat.invalid", "host_not_allowed"),
        ("http://[::1]:10/a", "host_not_allowed"),
        ("https://other.invalid\\@hooks.chat.invalid/", "bad_address"),
        ("https://other.invalid%2f.ci.invalid:8443/", "bad_address"),
        ("https://hooks.chat.invalid/a\r\nHost: b", "bad_address"),
        ("https://hooks.chat.invalid:99999/", "bad_address"),
        ("hooks.chat.invalid/a", "bad_address"),
        ("ftp://hooks.chat.invalid/a", "bad_address"),
        ("", "bad_address"),
    ],
)
def test_the_list_is_matched_by_whole_host_port_and_scheme(address, expected):
    """The check alone, which calls nothing."""
    try:
        found = allowed_host(address, Settings(notice_hosts=LISTED).notice_hosts)
    except Refusal as refusal:
        found = refusal.members["cause"]
    assert found == expected


@pytest.mark.parametrize("hosts", ["*", "*.invalid", "a.invalid/hook", "a.*.invalid", "a:99999"])
def test_a_list_that_says_something_else_is_refused(hosts):
    with pytest.raises(ValidationError):
        Settings(notice_hosts=hosts)


def test_by_default_no_host_is_called(sqlite_vault, name, receiver):
    with pytest.raises(holdout.NotAllowed, match="HOLDOUT_NOTICE_HOSTS") as refused:
        seal(sqlite_vault, name).notify(receiver.url)
    assert refused.value.document["cause"] == "host_not_allowed"
    assert SECRET not in json.dumps(refused.value.document)


def test_no_redirect_is_followed_and_no_reply_is_read(admin, name, receiver, new_receiver):
    subscription, elsewhere = seal(admin, name).notify(receiver.url), new_receiver()
    receiver.status, receiver.headers = 307, {"Location": elsewhere.url}
    receiver.reply = b"internal-page"

    with pytest.raises(holdout.HoldoutError) as failed:
        subscription.test()

    assert failed.value.document["cause"] == "status_307"
    assert not any(word in str(failed.value.document) for word in ("internal-page", SECRET))
    assert not elsewhere.posts
    receiver.status, receiver.is_endless = 200, True
    subscription.test()
    assert receiver.types == ["subscription.test"]


def test_an_address_is_in_no_reply_log_export_or_file(admin, name, receiver, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    churn = seal(admin, name)
    subscription = churn.notify(receiver.url.replace("//", "//ci:pass%40word@"), on="closing")
    subscription.test()
    with pytest.raises(holdout.HoldoutError) as refused:
        churn.notify(receiver.url + "x" * 2000, on=[receiver.url], format=receiver.url)
    churn.close()
    shown = settled(churn, delivered=1)

    basic = base64.b64encode(b"ci:pass@word").decode()
    assert receiver.posts[0].headers["authorization"] == f"Basic {basic}"
    files = [churn.export(tmp_path / "export.json"), *Path(admin.database[10:]).parent.iterdir()]
    texts = [shown.raw, list(churn.log()), list(admin.log()), refused.value.document, caplog.text]
    seen = str([*texts, churn.report()]).encode() + b"".join(map(Path.read_bytes, files))
    assert subscription.id.encode() in seen
    assert SECRET.encode() not in seen + str(subscription.raw).encode()
    assert subscription.secret.encode() not in seen
    holdout.verify(files[0])


@pytest.mark.heavy
def test_a_host_that_left_the_list_is_not_called(name, receiver, new_receiver, tmp_path):
    only = f"127.0.0.1:{receiver.server_port}"
    with temporary_vault(data=tmp_path, notice_hosts=only) as vault:
        churn = seal(vault, name)
        with pytest.raises(holdout.NotAllowed):
            churn.notify(new_receiver().url)
        churn.notify(receiver.url)

    with temporary_vault(data=tmp_path, notice_hosts="localhost") as vault:
        churn = vault.test_set(name)
        churn.close()
        subscription = settled(churn, failures=1)
        with pytest.raises(holdout.NotAllowed):
            subscription.test()
    assert (subscription.problem["cause"], receiver.posts) == ("host_not_allowed", [])


@pytest.mark.heavy
def test_each_way_to_fail_is_named_and_certificates_are_checked(
    name, new_receiver, tmp_path, monkeypatch
):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    encrypted, silent, closed = new_receiver(tls), new_receiver(), new_receiver()
    silent.answers.clear()
    failing = {"certificate": encrypted, "timeout": silent, "unreachable": closed}
    closed.shutdown()
    closed.server_close()

    with temporary_vault(notice_hosts="127.0.0.1", notice_timeout_seconds=2) as vault:
        churn = seal(vault, name)
        for cause, receiver in failing.items():
            with pytest.raises(holdout.HoldoutError) as failed:
                churn.notify(receiver.url).test()
            assert failed.value.document["cause"] == cause
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setattr(delivering, "_tls", httpx.create_ssl_context)
        churn.notify(encrypted.url).test()
    assert encrypted.types == ["subscription.test"]


@pytest.mark.heavy
def test_notices_can_leave_through_a_proxy(name, receiver, new_receiver):
    proxy = new_receiver()
    through = proxy.url.removesuffix(SECRET_PATH)
    with temporary_vault(notice_hosts="127.0.0.1", notice_proxy=through) as vault:
        seal(vault, name).notify(receiver.url).test()
    assert ([post.path for post in proxy.posts], receiver.posts) == ([receiver.url], [])
