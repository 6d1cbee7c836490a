"""Readiness, metrics, and the server's own log."""

import json
from datetime import UTC, datetime

import httpx
import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from holdout_service.ops.server_log import _Formatter
from holdout_service.testing import temporary_vault
from tests.support.clients import http
from tests.support.data import LABELS, score
from tests.support.databases import empty_database
from tests.support.servers import running_server


def get(url, path, **options):
    return httpx.get(url + path, trust_env=False, timeout=60, **options)


def log_lines(server):
    return [json.loads(it) for it in server.output.read_text().splitlines() if it.startswith("{")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("monitored"), workers=2) as running:
        yield running


def test_ready_follows_the_database_and_health_does_not(tmp_path):
    with empty_database("postgres", tmp_path) as url, temporary_vault(database=url) as vault:
        name = sa.make_url(url).database
        engine = sa.create_engine(
            sa.make_url(url).set(database="postgres"), isolation_level="AUTOCOMMIT"
        )
        with engine.connect() as connection:
            for is_up, status in ((False, 503), (True, 200)):
                connection.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {is_up}")
                connection.exec_driver_sql(
                    f"SELECT pg_terminate_backend(pid, 9999) FROM pg_stat_activity "
                    f"WHERE datname = '{name}'"
                )
                assert get(vault.url, "/ready").status_code == status
                assert get(vault.url, "/health").status_code == 200
        engine.dispose()


def test_metrics_count_all_workers_requests_and_name_no_set_user_or_score(server, name):
    with server.admin() as vault:
        score(vault.seal(name, LABELS), 7)
    for _ in range(20):  # A connection each, so that both workers can get some.
        get(server.url, f"/api/v1/test-sets/{name}/leaderboard")
    get(server.url, f"/{name}")

    route = "GET /api/v1/test-sets/{name}/leaderboard"
    for _ in range(4):
        text = get(server.url, "/metrics").text
        samples = [it for family in text_string_to_metric_families(text) for it in family.samples]
        counted = [it.value for it in samples if it.labels == {"route": route, "status": "401"}]
        assert counted == [20]
    assert {it.name.split("_")[1] for it in samples} == {"jobs", "request", "requests"}
    labels = {label for it in samples for label in it.labels}
    assert labels == {"route", "status", "le", "environment", "state"}
    assert name not in text


def test_a_request_has_one_id_in_its_reply_and_its_line(server, name):
    with server.admin() as vault, http(vault) as api:
        made = api.get(f"/test-sets/{name}?secret=1").headers["x-request-id"]
        kept = api.get("/me", headers={"X-Request-ID": "from-the-proxy"}).headers["x-request-id"]
        odd = api.get("/me", headers={"X-Request-ID": '"} {'}).headers["x-request-id"]
        unknown = get(server.url, "/api/v1/me").headers["x-request-id"]
        api.get("/me")  # The lines of earlier requests on this connection are written by now.

    lines = {it["request_id"]: it for it in log_lines(server)}
    assert (kept, odd.isalnum()) == ("from-the-proxy", True)
    assert (lines[made]["route"], lines[made]["status"]) == ("GET /api/v1/test-sets/{name}", 404)
    assert " ".join(sorted(lines[kept])) == "level message request_id route seconds status time"
    assert unknown not in lines
    assert name not in server.output.read_text()


def test_an_error_is_logged_under_its_requests_id(caplog, monkeypatch):
    errors = []

    def clock():
        if errors:
            raise errors.pop()
        return datetime.now(UTC)

    monkeypatch.setattr(caplog.handler, "formatter", _Formatter())  # All tests share the handler.
    with temporary_vault(clock=clock) as vault, http(vault) as api:
        caplog.clear()
        errors.append(KeyError())
        reply = api.get("/test-sets")
    error = json.loads(caplog.text.splitlines()[0])
    assert (reply.status_code, error["request_id"]) == (500, reply.headers["x-request-id"])
