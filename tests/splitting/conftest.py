import pytest


@pytest.fixture(autouse=True)
def no_provenance(monkeypatch):
    """Asking git and listing the packages would take half of each of these many freezes."""
    monkeypatch.setattr("holdout._models.freeze.provenance", dict)
