"""The vault that a command talks to."""

from contextlib import ExitStack
from typing import Any

from holdout._client.sets import TestSet
from holdout._client.vault import Vault

# Closed once the reply is printed, since a long list is fetched while it prints.
opened = ExitStack()


def connect(**settings: Any) -> Vault:
    return opened.enter_context(Vault(**settings))


def open_set(name: str) -> TestSet:
    """Unlike `Vault.test_set` it asks nothing yet, so the log gets no needless `show` entry."""
    return TestSet(connect()._connection, name)
