import pytest

from tests.cli.conftest import logged_out  # noqa: F401
from tests.gates.releases import Release

RULE = {"margin": 0.01, "each_slice": True}


@pytest.fixture(autouse=True)
def _no_provenance(monkeypatch):
    monkeypatch.setattr("holdout._models.freeze.provenance", dict)


@pytest.fixture
def release(sqlite_vault, name, new_user):
    return lambda rule=RULE, **settings: Release(sqlite_vault, name, new_user, rule, settings)
