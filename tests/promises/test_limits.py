"""Limits, a busy vault, and uploads that must not be read."""

import gzip
import json
import select
import socket
from contextlib import contextmanager
from http.client import HTTPResponse

import httpx
import pytest

import holdout
from holdout_service.testing import temporary_vault
from tests.support.clients import http
from tests.support.data import LABELS, predictions
from tests.support.routes import api_routes
from tests.support.scenes import table

LIMITS = {
    "max_upload_bytes": 20_000,
    "max_unpacked_bytes": 50_000,
    "max_rows": 200,
    "max_columns": 5,
    "max_pipeline_bytes": 1000,
    "max_pipeline_depth": 4,
}


@pytest.fixture(scope="module")
def tight():
    with temporary_vault(**LIMITS, slots=1, slot_wait_seconds=0.05) as vault:
        vault.seal("churn", LABELS, metrics=["accuracy"])
        yield vault


@contextmanager
def unfinished(vault, method, path, *headers):
    """A request whose headers are sent, and whose body is up to the test."""
    url = httpx.URL(vault.url)
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        lines = [f"{method} {path} HTTP/1.1", f"Host: {url.host}", *headers, "", ""]
        connection.sendall("\r\n".join(lines).encode())
        yield connection


def reply_on(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


def bearer(vault):
    return f"Authorization: Bearer {vault.token}"


def body_routes(vault):
    for route in api_routes(vault.url):
        if route.content[0]:
            yield route.method, route.path.format_map(dict.fromkeys(route.placeholders, "churn"))


def test_no_route_waits_for_the_body_of_someone_without_a_token(tight):
    headers = "Content-Type: multipart/form-data; boundary=x", "Content-Length: 1000"
    for method, path in body_routes(tight):
        with unfinished(tight, method, path, "Authorization: Bearer no", *headers) as connection:
            assert reply_on(connection)[0] == 401, path


def test_every_route_refuses_an_oversized_body_before_it_is_sent(tight):
    for method, path in body_routes(tight):
        with unfinished(
            tight, method, path, bearer(tight), f"Content-Length: {2**40}"
        ) as connection:
            status, problem = reply_on(connection)
        assert (status, problem["limit"] in problem["detail"]) == (413, True), path


def test_a_body_of_no_stated_length_is_cut_off_at_the_limit(tight):
    path, chunked = "/api/v1/test-sets/churn/checks", "Transfer-Encoding: chunked"
    with unfinished(tight, "POST", path, bearer(tight), chunked) as connection:
        connection.sendall(b"%x\r\n%s\r\n" % (20_001, bytes(20_001)))
        assert reply_on(connection)[1]["limit"] == "HOLDOUT_MAX_UPLOAD_BYTES"


def nested(depth):
    return {"a": nested(depth - 1) if depth > 1 else 1}


def sealing(file):
    settings = {"name": f"n{len(file)}", "metrics": ["mae"], "target": "y"}
    return "/test-sets", {"files": {"settings": json.dumps(settings).encode(), "labels": file}}


def freezing(pipeline):
    return "/test-sets/churn/specs", {"json": {"pipeline": pipeline}}


def checking(size, pack=bytes):
    file = table(id=LABELS, prediction=LABELS.values()).rstrip().ljust(size)
    return "/test-sets/churn/checks", {"content": pack(file)}


REQUESTS = {
    "max_upload_bytes": checking,
    "max_unpacked_bytes": lambda n: checking(n, gzip.compress),
    "max_rows": lambda n: sealing(table(y=[row % 2 for row in range(n)])),
    "max_columns": lambda n: sealing(table(y=[0, 1], **{f"x{it}": "ab" for it in range(n - 1)})),
    "max_pipeline_bytes": lambda n: freezing({"a": "x" * (n - len('{"a":""}'))}),
    "max_pipeline_depth": lambda n: freezing(nested(n)),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_limit_admits_its_value_and_refuses_the_next_by_name(tight, limit):
    with http(tight) as client:
        at, past = (
            client.post(path, **request)
            for path, request in map(REQUESTS[limit], (LIMITS[limit], LIMITS[limit] + 1))
        )

    assert at.is_success, at.text
    assert (past.status_code, past.json()["limit"]) == (413, f"HOLDOUT_{limit.upper()}")


def test_a_busy_vault_asks_for_a_retry_and_still_answers_reads(tight):
    churn, path = tight.test_set("churn"), "/api/v1/test-sets/churn/checks"
    spec, headers = churn.freeze({"model": "a"}), ("Content-Length: 9", "Expect: 100-continue")

    with http(tight) as client, unfinished(tight, "POST", path, bearer(tight), *headers) as slow:
        assert b"100 Continue" in slow.recv(100)  # it has the only slot
        busy = client.put(f"/test-sets/churn/submissions/{spec.hash}", content=b"1")
        assert churn.looks_left == 20

    assert (busy.status_code, busy.json()["code"]) == (503, "busy")
    assert busy.headers["Retry-After"].isdigit()
    assert churn.submit(spec, predictions(1)).look == 1  # hanging up gave the slot back


def test_a_stalled_upload_loses_its_slot():
    with (
        temporary_vault(slots=1, upload_idle_seconds=0.2) as vault,
        unfinished(vault, "POST", "/api/v1/test-sets", bearer(vault), "Content-Length: 9") as slow,
    ):
        assert "stalled" in reply_on(slow)[1]["detail"]
        with pytest.raises(holdout.InvalidFile):
            vault.seal("churn", b"", metrics=["accuracy"])


def test_a_trickle_of_bytes_does_not_keep_a_slot():
    with temporary_vault(upload_idle_seconds=0.5) as vault:
        headers = bearer(vault), "Content-Length: 1000"
        with unfinished(vault, "POST", "/api/v1/test-sets", *headers) as slow:
            for _ in range(1000):
                slow.sendall(b"1")
                if select.select([slow], [], [], 0.02)[0]:
                    break
            assert "stalled" in reply_on(slow)[1]["detail"]
