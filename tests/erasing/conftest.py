import pytest

from holdout_service.store import database as databases
from tests.support.databases import empty_database


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.heavy)])
def database(request, tmp_path, monkeypatch):
    # Some builds of SQLite overwrite what is deleted, which would hide a missing purge.
    monkeypatch.setattr(databases, "_PRAGMAS", (*databases._PRAGMAS, "secure_delete=OFF"))
    with empty_database(request.param, tmp_path) as url:
        yield url


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"
