import pytest

from holdout_service.testing import temporary_vault
from tests.proofs.real import real  # noqa: F401 (a fixture)
from tests.support.data import LABELS


@pytest.fixture
def own_vault(database, tmp_path_factory):
    """A vault whose `database` the test may spoil, with the key in the folder `.data`."""
    data = tmp_path_factory.mktemp("data")
    with temporary_vault(database=database, data=data, rate_limit=0) as vault:
        vault.data = data
        yield vault


@pytest.fixture
def churn(own_vault):
    return own_vault.seal("churn", LABELS, metrics=["accuracy"])
