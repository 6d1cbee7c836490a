"""A server takes connections before it has loaded its routes, and loads no more than it needs."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn
from alembic.script import ScriptDirectory

from holdout_service import worker
from holdout_service.app import app_for
from holdout_service.metrics.intervals import Z_95
from holdout_service.settings import Settings
from holdout_service.store import migrate
from holdout_service.testing import _serving
from holdout_service.vault.startup import open_vault
from tests.support.processes import Server

RESTART = """
import json, sys
import holdout_service.ops
from holdout_service.worker import Worker

worker = Worker()
before_routes = list(sys.modules)
worker._load()
print(json.dumps([before_routes, list(sys.modules)]))
"""


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDOUT_DATA", str(tmp_path))
    return tmp_path


def test_a_restart_leaves_heavy_libraries_for_later(data):
    open_vault(Settings()).database.close()
    before_routes, with_routes = json.loads(
        subprocess.check_output([sys.executable, "-c", RESTART])
    )
    assert {"fastapi", "numpy", "polars", "pyarrow"} & set(before_routes) == set()
    assert {"alembic", "authlib", "chardet", "httpx", "scipy"} & set(with_routes) == set()


def test_requests_wait_for_the_routes_and_health_does_not(data, monkeypatch):
    may_load = threading.Event()

    def load(self):
        may_load.wait()
        return app_for(self._settings, self._runtime)

    monkeypatch.setattr(worker.Worker, "_load", load)
    monkeypatch.setattr(worker.gc, "freeze", lambda: None)
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    config = uvicorn.Config(worker.Worker, factory=True, log_config=None)
    with _serving(uvicorn.Server(config)) as url, ThreadPoolExecutor() as pool:
        headers = {"Authorization": f"Bearer {(data / 'admin.token').read_text().strip()}"}
        with httpx.Client(base_url=url, headers=headers, timeout=60, verify=False) as client:
            try:
                waiting = [pool.submit(client.get, path) for path in ("/ready", "/api/v1/me")]
                health = client.get("/health")
                assert not any(request.done() for request in waiting)
            finally:
                may_load.set()
            assert [request.result().status_code for request in waiting] == [200, 200]
            assert health.json() == client.get("/health").json()


def _break_the_installation():
    sys.modules["holdout_service.app"] = None


def test_a_server_that_cannot_load_its_routes_ends_and_says_why(tmp_path):
    server = Server(tmp_path, None, prepare=_break_the_installation)
    server.launch()
    server.process.join(180)
    server.kill()
    assert server.process.exitcode == 3
    assert "holdout_service.app" in server.output.read_text()


def test_the_files_name_the_revisions_that_alembic_finds():
    scripts = ScriptDirectory(str(migrate.MIGRATIONS)).walk_revisions()
    assert migrate.revisions() == [script.revision for script in scripts][::-1]


def test_the_written_quantile_is_that_of_scipy():
    from scipy.special import ndtri

    assert ndtri(0.975) == pytest.approx(Z_95, abs=1e-15)
