"""A server's connections: at a shutdown, and when a client is slow or sends too much."""

import json
import signal
import socket
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
import uvicorn
from fastapi import FastAPI, Response

from holdout_service.app import create_app
from holdout_service.ops.connections import CappedProtocol
from holdout_service.settings import Settings
from holdout_service.testing import _serving
from tests.support.clients import http
from tests.support.data import LABELS, predictions
from tests.support.processes import forked_server

HEALTH = b"GET /health HTTP/1.1\r\n\r\n"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return create_app(Settings(data=tmp_path_factory.mktemp("data"), database=None))


@contextmanager
def connected(app, *, head_seconds=600, unread_seconds=600, keep_alive_seconds=600):
    """Its `recv` raises if the server is silent for a minute, and keeps the connection."""
    caps = {"head_seconds": head_seconds, "unread_seconds": unread_seconds}
    protocol = type("Protocol", (CappedProtocol,), caps)
    options = {"http": protocol, "timeout_keep_alive": keep_alive_seconds, "log_config": None}
    with (
        _serving(uvicorn.Server(uvicorn.Config(app, **options))) as url,
        socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60) as connection,
    ):
        yield connection


def all_from(connection):
    return connection.makefile("rb").read()


def test_headers_without_end_are_refused(app):
    with connected(app) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nX: " + b"a" * 2**16)
        assert b"headers are over 65,536 bytes" in connection.recv(1000)


@pytest.mark.parametrize("sent", [b"", HEALTH[:-2], HEALTH + b"GET /hea"])
def test_a_connection_whose_headers_stall_is_closed(app, sent):
    with connected(app, head_seconds=0.2) as connection:
        connection.sendall(sent)
        assert all_from(connection).count(b"200 OK") <= sent.count(HEALTH)


def test_the_rest_of_a_refused_body_is_not_awaited_for_ever(app):
    with connected(app, keep_alive_seconds=0.5) as connection:
        connection.sendall(b"POST /api/v1/test-sets HTTP/1.1\r\nContent-Length: 99999\r\n\r\n")
        assert b"401" in connection.recv(1000)
        connection.sendall(b"more")
        assert b"HTTP/1.1" not in all_from(connection)


def test_an_idle_connection_outlasts_the_time_for_headers(app):
    with connected(app, head_seconds=1) as connection:
        connection.sendall(HEALTH)
        time.sleep(1.3)
        connection.sendall(b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert all_from(connection).count(b"200 OK") == 2


@pytest.mark.heavy
@pytest.mark.parametrize("is_read", [True, False])
def test_a_long_reply_is_dropped_only_once_nobody_reads_it(is_read):
    large, size, received = FastAPI(), 2**26, 0
    large.get("/")(lambda: Response(bytes(size)))
    with connected(large, unread_seconds=2) as connection, suppress(ConnectionResetError):
        connection.sendall(b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n")
        reply = connection.makefile("rb")
        while piece := reply.read(size // 16):
            time.sleep(0.4 if is_read or received else 7)
            received += len(piece)
    assert (received > size) == is_read


def test_a_submission_in_progress_at_a_sigterm_gets_its_score(tmp_path):
    with forked_server(tmp_path) as server, server.admin() as vault, http(vault) as api:
        spec = vault.seal("churn", LABELS, metrics="accuracy").freeze({"a": 1})
        file = json.dumps(predictions(7)).encode()

        def slowly():
            yield file[:100]
            # By this reply, the server has taken the upload's head too.
            assert api.get(f"{server.url}/ready").is_success
            server.process.terminate()
            with suppress(httpx.TransportError):
                while api.get(f"{server.url}/health"):
                    time.sleep(0.02)
            yield file[100:]

        reply = api.put(f"/test-sets/churn/submissions/{spec.hash}", content=slowly())
        assert reply.json()["scores"]["accuracy"]["value"] == 0.93
        server.process.join(60)
        assert server.process.exitcode in (0, -signal.SIGTERM)
