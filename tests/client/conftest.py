from types import SimpleNamespace

import pytest

import holdout
from tests.client.proxy import unreliable_proxy


@pytest.fixture
def proxy(sqlite_vault):
    with unreliable_proxy(sqlite_vault.url) as proxy:
        yield proxy


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the client would have slept between attempts."""
    waits = []
    monkeypatch.setattr("holdout._client.http.time", SimpleNamespace(sleep=waits.append))
    return waits


@pytest.fixture
def far_vault(sqlite_vault, proxy, waits, tmp_path, monkeypatch):
    """The admin's client, by way of the proxy."""
    monkeypatch.chdir(tmp_path)
    with holdout.Vault(proxy.url, sqlite_vault.token, retries=3) as vault:
        yield vault
