import pytest

from holdout._models import libraries
from tests.models.tables import labelled, seal_half


@pytest.fixture
def seal(sqlite_vault, name):
    return lambda frame, **options: seal_half(sqlite_vault, name, frame, **options)


@pytest.fixture
def churn(seal):
    """The set, its training rows and its test rows. The positive class sorts first."""
    return seal(labelled(), metrics=["roc_auc", "accuracy"], positive="gone")


@pytest.fixture
def without(monkeypatch):
    """Call it with libraries' names, and the client finds them not installed."""

    def hide(*names):
        find = libraries.find_spec
        monkeypatch.setattr(
            libraries, "find_spec", lambda name: None if name in names else find(name)
        )

    return hide
