"""A user's own files: they come back whole, resume, stay private and keep within the quota."""

import json
import socket
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa

import holdout
from holdout_service.api import uploads as routes
from holdout_service.api.transfers import TRANSFERS
from holdout_service.store.schema import Blob, BlobChunk, Entry, Upload
from tests.client.proxy import unreliable_proxy
from tests.support.clients import http, race
from tests.support.databases import behind_the_server, dump
from tests.support.operating import serving
from tests.support.processes import wait_until
from tests.support.uploads import CHUNK, announcing, begin, hash_of, noise, saved

LARGE = noise(2 * CHUNK + 5)


@pytest.fixture
def ada(sqlite_vault, new_user):
    user = new_user(sqlite_vault, "ada")
    user.database = sqlite_vault.database
    yield user
    for upload in user.uploads.list():
        user.uploads.delete(upload["hash"])


def logged(user, action):
    """Return the bodies of a user's entries that were not refused."""
    own = (Entry.actor == user.name) & (Entry.action == action) & (Entry.outcome == "ok")
    with behind_the_server(user.database) as connection:
        bodies = connection.scalars(sa.select(Entry.body).where(own).order_by(Entry.index))
        return [json.loads(body) for body in bodies]


def stored_chunks(database):
    with behind_the_server(database) as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(BlobChunk))


@pytest.mark.parametrize("size", [0, 1, CHUNK, CHUNK + 1])
def test_a_file_comes_back_whole_and_goes_when_deleted(vault, new_user, tmp_path, size):
    user, content, before = new_user(vault), LARGE[:size], stored_chunks(vault.database)
    upload = user.uploads.add(saved(tmp_path, content))

    assert (upload["hash"], upload["received"]) == (hash_of(content), size)
    assert user.uploads.list() == [upload]
    assert user.uploads.download(upload["hash"], tmp_path / "copy").read_bytes() == content
    user.uploads.delete("file.bin")
    assert (user.uploads.list(), stored_chunks(vault.database)) == ([], before)


def test_no_bytes_travel_twice_and_chunks_are_not_logged_one_by_one(ada, tmp_path):
    for name in ("first", "second"):
        ada.uploads.add(saved(tmp_path, LARGE, name))
        ada.uploads.download("first", tmp_path / "copy")

    assert (len(logged(ada, "upload")), len(logged(ada, "fetch_upload"))) == (1, 1)


def test_an_upload_goes_on_from_where_its_connection_was_cut(ada, tmp_path):
    url = urlsplit(ada.url)
    with http(ada) as client:
        path = begin(client, LARGE)
        with socket.create_connection((url.hostname, url.port)) as connection:
            head = f"PUT /api/v1{path} HTTP/1.1\r\nHost: vault\r\nContent-Length: {len(LARGE)}\r\n"
            connection.sendall(f"{head}Authorization: Bearer {ada.token}\r\n\r\n".encode())
            connection.sendall(LARGE[: CHUNK + 999])
            wait_until(lambda: ada.uploads.list()[0]["received"] == CHUNK, "the first chunk")
        assert client.get(path).json()["code"] == "conflict"

    assert ada.uploads.add(saved(tmp_path, LARGE))["received"] == len(LARGE)
    assert [entry["from"] for entry in logged(ada, "upload")] == [CHUNK]
    assert ada.uploads.download("file.bin", tmp_path / "copy").read_bytes() == LARGE


def test_a_download_outlasts_cuts_and_a_restarted_client(ada, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    file, copy = ada.uploads.add(saved(tmp_path, LARGE))["hash"], tmp_path / "out" / "copy"
    with unreliable_proxy(ada.url) as proxy:
        proxy.faults = [None, "cut reply"]
        with (
            holdout.Vault(proxy.url, ada.token, retries=0) as first,
            pytest.raises(holdout.Unreachable),
        ):
            first.uploads.download(file, copy)
        assert not copy.exists()
        proxy.faults = [None, "cut reply", "cut reply"]  # more than the retries, but with progress
        with holdout.Vault(proxy.url, ada.token, retries=1) as second:
            second.uploads.download(file, copy)

    starts = [entry["from"] for entry in logged(ada, "fetch_upload")]
    assert starts == [len(LARGE) - -(-len(LARGE) // 2**cuts) for cuts in range(4)]
    assert (copy.read_bytes(), list(copy.parent.iterdir())) == (LARGE, [copy])


def test_a_spoilt_part_of_a_download_is_never_passed_off_as_the_file(ada, tmp_path):
    file = ada.uploads.add(saved(tmp_path, b"the real bytes"))["hash"]
    saved(tmp_path, b"other", f".copy.{file[:16]}.part")

    with pytest.raises(holdout.HoldoutError, match="hash"):
        ada.uploads.download(file, tmp_path / "copy")
    assert ada.uploads.download(file, tmp_path / "copy").read_bytes() == b"the real bytes"


def test_only_the_announced_bytes_are_taken_and_only_in_order(ada):
    with http(ada) as client:
        path = begin(client, LARGE)
        replies = [
            client.put(path, content=LARGE[CHUNK : 2 * CHUNK]),
            client.put(path, params={"offset": CHUNK}, content=LARGE[CHUNK : 2 * CHUNK]),
            client.put(begin(client, b"abc"), content=b"abcd"),
            client.post("/uploads", json=announcing(b"abc") | {"size": CHUNK + 1}),
            client.post("/uploads", json=announcing(b"abc") | {"size": 2}),
        ]
    codes = ["invalid_file", "conflict", "invalid_file", "invalid_request", "conflict"]
    assert [reply.json()["code"] for reply in replies] == codes
    assert [upload["received"] for upload in ada.uploads.list()] == [0, 0]


def test_racing_uploads_of_one_file_all_succeed(vault, new_user, tmp_path):
    user, file = new_user(vault), saved(tmp_path, LARGE[: CHUNK + 1])
    uploads, errors = race(user.uploads.add, [(file,)] * 3)

    assert (errors, {upload["received"] for upload in uploads}) == ([], {CHUNK + 1})
    assert user.uploads.download("file.bin", tmp_path / "copy").read_bytes() == file.read_bytes()
    user.uploads.delete("file.bin")


def test_nobody_learns_whether_another_holds_a_file(ada, sqlite_vault, name, tmp_path):
    content = b"a secret that could be guessed"
    path = f"/uploads/{hash_of(content)}"

    def probe():
        with http(sqlite_vault) as admin:
            replies = [admin.get(path), admin.get(f"{path}/content"), admin.delete(path)]
            replies += [admin.put(f"{path}/content", content=content), admin.get("/uploads")]
            begun = admin.post("/uploads", json=announcing(content))
            admin.delete(path).raise_for_status()
        return [reply.text for reply in replies], begun.status_code, begun.json()["received"]

    before = probe()
    ada.uploads.add(saved(tmp_path, content, name))

    assert probe() == before
    stored, digests = dump(ada.database), [hash_of(content), *announcing(content)["chunks"]]
    secrets = [content, name.encode(), *map(str.encode, digests), *map(bytes.fromhex, digests)]
    assert [secret for secret in secrets if secret in stored] == []


def test_a_file_cannot_be_handed_to_another_user_in_the_database(ada, sqlite_vault, tmp_path):
    file = ada.uploads.add(saved(tmp_path, b"hers"))["hash"]

    def hand(giver, taker):
        with behind_the_server(ada.database) as connection:
            connection.execute(sa.update(Upload).where(Upload.user == giver).values(user=taker))

    thief = sqlite_vault.users.add(f"{ada.name}-thief")
    hand(ada.name, thief["name"])
    with holdout.Vault(ada.url, thief["token"]) as client, pytest.raises(holdout.NotFound):
        client.uploads.download(file, tmp_path / "copy")
    hand(thief["name"], ada.name)


def test_a_token_for_one_set_sends_files_and_reaches_none(ada, name, tmp_path):
    ada.seal(name, ["a", "b", "a", "b"])
    file = ada.uploads.add(saved(tmp_path, b"hers"))["hash"]
    with holdout.Vault(ada.url, ada.tokens.create(test_set=name)["token"]) as limited:
        for call in (
            limited.uploads.list,
            lambda: limited.uploads.delete(file),
            lambda: limited.uploads.download(file, tmp_path / "copy"),
        ):
            with pytest.raises(holdout.NotAllowed):
                call()
        assert limited.uploads.add(saved(tmp_path, b"a bundle"))["received"] == 8


def test_limits_hold_under_a_race_and_abandoned_uploads_expire(
    database, tmp_path, clock, monkeypatch
):
    monkeypatch.setattr(routes, "SWEEP_SECONDS", 0.05)
    limits = {"max_file_bytes": 40, "max_user_bytes": 100, "max_user_files": 4}
    with (
        serving(tmp_path / "data", database, clock=clock, **limits) as admin,
        http(admin) as client,
    ):
        files = [(saved(tmp_path, noise(30, seed), str(seed)),) for seed in range(8)]
        uploads, errors = race(admin.uploads.add, files)
        assert len(uploads) == 3
        assert {error.document["limit"] for error in errors} == {"HOLDOUT_MAX_USER_BYTES"}

        begin(client, noise(5))
        for size, limit in ((41, "HOLDOUT_MAX_FILE_BYTES"), (1, "HOLDOUT_MAX_USER_FILES")):
            assert client.post("/uploads", json=announcing(noise(size))).json()["limit"] == limit

        clock.advance(hours=25)
        wait_until(lambda: len(admin.uploads.list()) == 3, "the sweep")
        assert client.get("/uploads").json()["used_bytes"] == 90
        assert len(list(admin.log(action="expire_upload"))) == 1
        with behind_the_server(database) as connection:
            count = sa.select(sa.func.count(Blob.id))
            wait_until(lambda: connection.scalar(count) == 3, "its blob to go")


def test_stalled_uploads_leave_room_for_scoring_and_for_others(ada, sqlite_vault, name, tmp_path):
    url = urlsplit(ada.url)
    pets = ada.seal(name, ["a", "b", "a", "b"])
    with http(ada) as client:
        head = (
            f"PUT /api/v1{begin(client, b'abc')} HTTP/1.1\r\nHost: vault\r\nContent-Length: 3\r\n"
        )
    connections = [socket.create_connection((url.hostname, url.port)) for _ in range(TRANSFERS + 1)]
    try:
        for connection in connections:
            connection.sendall(f"{head}Authorization: Bearer {ada.token}\r\n\r\na".encode())

        assert pets.submit(pets.freeze({"a": 1}), ["a"] * 4).look == 1
        with holdout.Vault(ada.url, sqlite_vault.token, retries=0) as other:
            other.uploads.delete(other.uploads.add(saved(tmp_path, b"served"))["hash"])
    finally:
        for connection in connections:
            connection.close()
