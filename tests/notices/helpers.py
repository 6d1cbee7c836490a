import time

import pytest

from tests.support.data import LABELS
from tests.support.processes import wait_until

on_both = pytest.mark.parametrize(
    "admin", ["sqlite", pytest.param("postgres", marks=pytest.mark.heavy)], indirect=True
)


def seal(vault, name, **settings):
    return vault.seal(name, LABELS, metrics=["accuracy"], **settings)


def settled(test_set, **expected):
    """Wait until the caller's one subscription shows these fields, and return it."""

    def current():
        time.sleep(0.04)  # Each reading is logged, and so gives the vault work.
        (subscription,) = test_set.subscriptions()
        return subscription

    wait_until(lambda: expected.items() <= current().raw.items(), expected)
    return current()


def notify_entries(test_set):
    return list(test_set.log(action="notify"))
