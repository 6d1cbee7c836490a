import pytest

from holdout._models import libraries as _libraries


@pytest.fixture
def without(monkeypatch):
    """Call it with libraries' names, and the client finds them not installed."""

    def hide(*libraries):
        find = _libraries.find_spec
        monkeypatch.setattr(
            _libraries, "find_spec", lambda name: None if name in libraries else find(name)
        )

    return hide
