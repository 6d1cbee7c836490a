from contextlib import ExitStack
from functools import cache

import pytest

from holdout_service.testing import temporary_vault
from tests.proofs import tampering
from tests.proofs.real import real  # noqa: F401 (a fixture)
from tests.support.data import LABELS
from tests.support.databases import empty_database


@pytest.fixture(scope="session")
def _spare_vault_on(tmp_path_factory):
    @cache
    def start(kind):
        data = tmp_path_factory.mktemp("data")
        url = stack.enter_context(empty_database(kind, tmp_path_factory.mktemp("database")))
        vault = stack.enter_context(temporary_vault(database=url, data=data, rate_limit=0))
        vault.database, vault.data = url, data
        return vault, tampering.copy_of(url)

    with ExitStack() as stack:
        yield start


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.heavy)])
def own_vault(request, _spare_vault_on):
    """An empty vault whose `.database` the test may spoil, with the key in the folder `.data`.

    Rolling one back is quicker than starting another.
    """
    vault, empty = _spare_vault_on(request.param)
    tampering.roll_back(vault.database, empty)
    return vault


@pytest.fixture
def churn(own_vault):
    return own_vault.seal("churn", LABELS, metrics=["accuracy"])
