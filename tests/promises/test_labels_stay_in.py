"""A marker in the labels of a real server turns up nowhere until their set is retired."""

import gzip
import io
import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from holdout_service.testing import temporary_vault
from tests.support.clients import http
from tests.support.databases import KINDS, failing_inserts
from tests.support.markers import (
    MARKER,
    assert_nothing_left_behind,
    holds_marker,
    marked_labels,
    tells_marker,
    watched_server,
)
from tests.support.scenes import Scene, table


@pytest.fixture(scope="module", params=KINDS)
def server(request, tmp_path_factory):
    with watched_server(request.param, tmp_path_factory.mktemp("marked")) as running:
        yield running


def as_parquet(**columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file, compression="uncompressed")
    return file.getvalue()


def as_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def malformed_files():
    """Parsers quote the cell or the line at which they give up, so the marker is just there."""
    good = table(id=[f"r{row}" for row in range(200)], y=marked_labels(200))
    m = str(MARKER)
    for line in (f"x,{m},{m}", f'x,"{m}', f'x,"{m}"z', f"x,{m}z", f"r0,{m}", f",{m}", f"x,{m}\0"):
        yield good + line.encode() + b"\n"
    yield good + f"x,{m}".encode() + b"\xff\xfe\n"
    yield good + f"x,{m}e999\n".encode()
    yield good.replace(b"id,y\n", b"")
    yield f"{m},{m},{m}\n1,2,3\n4,5,6\n".encode()
    yield f"{m}\n{m}\nabc\n".encode()
    yield gzip.compress(good, compresslevel=0)[:-30]
    for rest in (f'{{"id": 2, "y": {m}', f'{{"id": 2, "y": [{m}]}}', f'{{"id": 2, "y": "{m}z"}}'):
        yield f'{{"id": 1, "y": {m}}}\n{rest}\n'.encode()
    yield f'[{{"id": 1, "y": {m}}}, {m}, "'.encode()
    yield as_parquet(id=[1, 2], y=[MARKER, MARKER])[:-20] + b"PAR1"
    yield as_parquet(id=[1, 2], y=[{"a": MARKER}, {"a": MARKER}])
    yield as_parquet(id=[1, 2, 3], y=[m, f"{m}z", None])
    yield as_npy(np.full((3, 2, 2), MARKER))
    yield as_npy(np.full(9, MARKER))[:-5]
    yield as_npy(np.array([MARKER, None]))


WRONG_OPTIONS = [
    {"metrics": ["mae"]},
    {"metrics": ["mae"], "target": "absent"},
    {"metrics": ["mae"], "header_rows": 2, "id": "absent"},
    {"metrics": ["roc_auc"], "classes": ["a", "b"]},
]


@pytest.mark.parametrize(
    "server", ["sqlite", pytest.param("postgres", marks=pytest.mark.heavy)], indirect=True
)
def test_no_refusal_of_a_label_file_quotes_it(server, name):
    refused = 0
    with server.admin() as admin, http(admin) as client:
        for number, file in enumerate(malformed_files()):
            for variant, options in enumerate(WRONG_OPTIONS):
                settings = json.dumps({"name": f"{name}-{number}-{variant}", **options}).encode()
                reply = client.post("/test-sets", files={"settings": settings, "labels": file})
                assert not tells_marker(reply), (file[-40:], options, reply.text)
                assert reply.status_code in (201, 422), (file[-40:], options, reply.text)
                refused += reply.status_code == 422
    assert refused > 70
    assert_nothing_left_behind(server)


def test_labels_sent_to_the_wrong_place_are_not_logged(server):
    with server.admin() as admin, Scene(admin, marked_labels(200)) as scene:
        client, path = scene.clients["custodian"], f"/api/v1/test-sets/{scene.name}"
        labels = scene.file("labels")
        replies = [
            client.put(
                f"{path}/submissions/third", content=labels + f"{MARKER},{MARKER}z".encode()
            ),
            client.post(f"{path}/specs", content=labels),
            client.post("/api/v1/test-sets", files={"settings": labels, "labels": labels}),
        ]
    assert [reply.status_code for reply in replies] == [422] * 3
    assert_nothing_left_behind(server)


def test_a_database_error_reports_its_place_and_no_values(server, name):
    with server.admin() as admin, http(admin) as client:
        settings = json.dumps({"name": name, "description": str(MARKER)}).encode()
        with failing_inserts(server.database, "test_sets"):
            reply = client.post("/test-sets", files={"settings": settings, "labels": b"a\nb\na\nb"})

    assert reply.is_server_error
    assert not tells_marker(reply)
    assert re.search(r"vault/sealing/\w+\.py", server.output.read_text())
    assert_nothing_left_behind(server)


FAIL_MID_REPLY = """
import logging.config, sys
from holdout_service.ops.server_log import logging_config

logging.config.dictConfig(logging_config())
try:
    int(sys.argv[1])
except ValueError:
    logging.getLogger("uvicorn.error").exception("Exception in ASGI application")
"""


def test_an_error_that_reaches_the_web_server_is_logged_without_its_message():
    """One in the middle of a streamed reply can no longer become a problem document."""
    command = [sys.executable, "-c", FAIL_MID_REPLY, str(MARKER)]
    logged = subprocess.run(command, capture_output=True, check=True).stderr

    assert b"ValueError" in logged
    assert not holds_marker(logged)


def test_the_templates_order_tells_nothing_of_a_file_sorted_by_label(vault, name):
    ids = [f"r{it:03}" for it in np.random.default_rng(0).permutation(200)]
    labels = dict(zip(ids, [0] * 100 + [1] * 100, strict=True))
    inputs = table(id=ids, x=range(200))
    churn = vault.seal(name, labels, inputs=inputs, keep="x", metrics=["accuracy"])

    for served in (churn.template(), churn.inputs(churn.freeze({"model": "a"}))):
        first_half = served.to_polars()["id"][:100]
        assert 30 < sum(labels[it] for it in first_half) < 70


def test_fingerprints_are_keyed(vault, name, new_user):
    def fingerprint(client, suffix):
        sealed = client.seal(name + suffix, [0, 1, 1, 0], metrics=["accuracy"])
        return next(iter(sealed.log()))["body"]["labels_fingerprint"]

    with temporary_vault() as elsewhere:
        assert fingerprint(vault, "a") == fingerprint(vault, "b") != fingerprint(elsewhere, "a")
    assert fingerprint(new_user(vault), "c") != fingerprint(vault, "d")
