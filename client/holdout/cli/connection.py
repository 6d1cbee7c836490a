"""The vault that a command talks to."""

from contextlib import ExitStack
from typing import Any

from holdout._client.sets import TestSet
from holdout._client.vault import Vault

# Closed once the reply is printed, since a long list is fetched while it prints.
opened = ExitStack()


def connect(**settings: Any) -> Vault:
    return opened.enter_context(Vault(**settings))


def open_set(name: str, url: str | None = None) -> TestSet:
    """Return a set without a request. `Vault.test_set` would log a needless `show`."""
    return TestSet(connect(url=url)._connection, name)
