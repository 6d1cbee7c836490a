"""Readiness, metrics, the server's own log, shutdown, and caps on a request's head."""

import json
import signal
import socket
import time
from contextlib import suppress
from unittest.mock import patch

import httpx
import pytest
import sqlalchemy as sa
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from holdout_service.app import create_app
from holdout_service.ops.connections import CappedProtocol
from holdout_service.settings import Settings
from holdout_service.testing import _serving, temporary_vault
from tests.support.clients import http
from tests.support.data import LABELS, predictions, score
from tests.support.databases import empty_database
from tests.support.servers import running_server


def get(url, path, **options):
    return httpx.get(url + path, trust_env=False, timeout=60, **options)


def connect(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60)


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
    assert {it.name.split("_")[1] for it in samples} == {"request", "requests"}
    assert {label for it in samples for label in it.labels} == {"route", "status", "le"}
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
    assert lines[kept].keys() == {"time", "level", "message", "request_id"} | {
        "route",
        "status",
        "seconds",
    }
    assert unknown not in lines
    assert name not in server.output.read_text()


def test_an_error_is_logged_under_its_requests_id(sqlite_vault, caplog):
    from holdout_service.ops.server_log import _Lines

    caplog.handler.setFormatter(_Lines())
    with (
        patch("holdout_service.vault.sets.show.page_of", side_effect=KeyError),
        http(sqlite_vault) as api,
    ):
        reply = api.get("/test-sets")
    error = json.loads(caplog.text.splitlines()[0])
    assert (reply.status_code, error["request_id"]) == (500, reply.headers["x-request-id"])


def test_a_submission_in_progress_at_a_sigterm_gets_its_score(tmp_path):
    with running_server(tmp_path) as server, server.admin() as vault, http(vault) as api:
        spec = vault.seal("churn", LABELS, metrics="accuracy").freeze({"a": 1})
        file = json.dumps(predictions(7)).encode()

        def slowly():
            yield file[:100]
            # By this reply, the server has taken the upload's head too.
            assert get(server.url, "/ready").is_success
            server.process.send_signal(signal.SIGTERM)
            with suppress(httpx.TransportError):
                while get(server.url, "/health"):
                    time.sleep(0.02)
            yield file[100:]

        reply = api.put(f"/test-sets/churn/submissions/{spec.hash}", content=slowly())
        assert reply.json()["scores"]["accuracy"]["value"] == 0.93
        assert server.process.wait(60) in (0, -signal.SIGTERM)


def test_headers_without_end_are_refused(server):
    with connect(server.url) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nX: " + b"a" * 2**16)
        assert b"headers are over 65,536 bytes" in connection.recv(1000)


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /health HTTP/1.1\r\nHost: x\r\n",
        b"GET /health HTTP/1.1\r\n\r\nGET /hea",
        b"POST /api/v1/test-sets HTTP/1.1\r\nContent-Length: 99999\r\n\r\na refused body",
    ],
)
def test_a_connection_that_stalls_is_closed(impatient, sent):
    with connect(impatient) as connection:
        connection.sendall(sent)
        while connection.recv(1000):  # It raises if the server keeps it for a minute.
            pass
    assert get(impatient, "/health").is_success


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    class Impatient(CappedProtocol):
        head_seconds = 0.5

    app = create_app(Settings(data=tmp_path_factory.mktemp("impatient"), database=None))
    config = uvicorn.Config(app, http=Impatient, log_config=None, timeout_keep_alive=600)
    with _serving(uvicorn.Server(config)) as url:
        yield url
