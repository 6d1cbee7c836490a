import pytest

from tests.support.plug_ins import (
    installed,
    while_scoring,  # noqa: F401
)
from tests.vault.contest import Contest


@pytest.fixture(autouse=True)
def _no_provenance(monkeypatch):
    """Asking git and listing the packages would take half of each of these many freezes."""
    monkeypatch.setattr("holdout._models.freeze.provenance", dict)


@pytest.fixture
def host(sqlite_vault, name, new_user):
    """`host(**settings)` seals a competition."""
    return lambda **settings: Contest(sqlite_vault, name, new_user, settings)


@pytest.fixture
def host_on_each(vault, name, new_user):
    """The same, on each kind of database in turn."""
    return lambda **settings: Contest(vault, name, new_user, settings)


FRAGILE = """
import numpy as np
from holdout_service.metrics import Better, Takes, mean_of_rows

@mean_of_rows("fragile", version=1, takes=Takes.NUMBER, better=Better.LOWER, has_units=True)
def fragile(labels, predictions):
    return np.abs(np.sqrt(predictions) ** 2 - labels)
"""


@pytest.fixture
def fragile_metric(tmp_path, monkeypatch):
    """The name of an installed plug-in: an absolute error that fails on a negative prediction."""
    (tmp_path / "fragile_plug_in.py").write_text(FRAGILE)
    with installed("fragile", "fragile_plug_in", tmp_path, monkeypatch) as name:
        yield name
