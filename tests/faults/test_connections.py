"""Replies that never arrive, and clients that leave in the middle of a request."""

import random
import socket
import struct

from sqlalchemy.exc import OperationalError

from holdout_service.vault.core.contents import Contents
from tests.client.proxy import unreliable_proxy
from tests.faults.crowd import Crowd, file_with, sealing
from tests.faults.sizes import sizes
from tests.support.clients import http
from tests.support.data import LABELS
from tests.support.processes import PATIENCE_SECONDS, forked_server


@sizes("scores", sqlite=8, heavy=30)
def test_replies_that_are_dropped_after_the_commit_cost_nothing(database, tmp_path, scores):
    fates = [None, None, None, "lose reply", "cut reply", "lose request"]
    with forked_server(tmp_path, database) as server, unreliable_proxy(server.url) as proxy:
        proxy.faults += random.Random(scores).choices(fates, k=100_000)
        with Crowd([proxy.url], server.token, scores).at_work() as crowd:
            for _ in range(scores):
                crowd.wait_for("score")

        assert crowd.events["cut off"] > scores
        print(crowd.events, crowd.ledger.check(server, tmp_path))


def hang_up(server, request, draw):
    """Stop where what has arrived would be a valid file, or anywhere, and never end the body."""
    body, headers = request.read(), dict(request.headers)
    sent = draw.choice([len(body) - 1, body.rindex(b"\nr0") + 1, draw.randrange(1, len(body))])
    if request.method == "POST":  # a form is whole without its last line end
        sent = min(sent, len(body) - 3)
    part = body[:sent]
    if draw.random() < 0.5:
        del headers["content-length"]
        headers["transfer-encoding"], part = "chunked", b"%x\r\n%s\r\n" % (sent, part)
    lines = [f"{request.method} {request.url.path} HTTP/1.1", *map(": ".join, headers.items())]

    with socket.create_connection(("127.0.0.1", server.port), PATIENCE_SECONDS) as connection:
        connection.sendall("\r\n".join([*lines, "expect: 100-continue", "", ""]).encode())
        assert b"100 Continue" in connection.recv(100), "no slot is free"
        connection.sendall(part)
        if draw.random() < 0.5:  # a reset, as from a killed client with unread data
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


@sizes("times", sqlite=12, heavy=100)
def test_half_an_upload_is_never_taken_and_frees_its_slot(database, tmp_path, times):
    draw = random.Random(times)
    with (
        forked_server(tmp_path, database, slots=2, slot_wait_seconds=60) as server,
        server.admin() as admin,
        http(admin) as client,
    ):
        with Crowd([server.url], server.token, times).at_work() as crowd:
            client.post("/test-sets", files=sealing("left")).raise_for_status()
            crowd.ledger["left"].specs.add(spec := admin.test_set("left").freeze({"a": 1}).hash)
            path = f"/test-sets/left/submissions/{spec}"
            for _ in range(times // 2):
                hang_up(server, client.build_request("PUT", path, content=file_with(1)), draw)
                hang_up(
                    server, client.build_request("POST", "/test-sets", files=sealing("x")), draw
                )
            crowd.wait_for("score")

        whole = client.put(path, content=file_with(2))
        assert (whole.status_code, whole.json()["look"]) == (201, 1)
        crowd.ledger["left"].submissions.append((2, whole.status_code, whole.json()))
        assert "ERROR" not in server.output.read_text()
        print(crowd.events, crowd.ledger.check(server, tmp_path))


def test_a_database_that_fails_while_a_file_is_read_is_not_blamed_on_the_file(
    sqlite_vault, name, monkeypatch
):
    def lost(_contents):
        raise OperationalError("SELECT", None, ConnectionResetError())

    test_set = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])
    path = f"/test-sets/{name}/submissions/{test_set.freeze({'a': 1}).hash}"
    with http(sqlite_vault) as client:
        with monkeypatch.context() as patched:
            patched.setattr(Contents, "ids", lost)
            reply = client.put(path, content=file_with(1))
        assert (reply.status_code, reply.json()["code"]) == (503, "unavailable")
        assert client.put(path, content=file_with(1)).json()["look"] == 1
