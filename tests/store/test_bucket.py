"""Large blobs in S3: only ciphertext goes there, and its troubles cost nothing."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from sqlalchemy.pool import Pool

import holdout
from holdout_service.messages import Refusal
from holdout_service.store import blobs, bucket
from holdout_service.store.schema import Blob, BlobChunk
from tests.support.buckets import STORES, s3_store
from tests.support.clients import http
from tests.support.databases import behind_the_server
from tests.support.markers import holds_marker, marked_labels
from tests.support.operating import operate, serving
from tests.support.processes import wait_until
from tests.support.scenes import numbers, table
from tests.support.uploads import CHUNK, begin, noise, saved, sweep

ROWS = 400
IDS = [f"r{row}" for row in range(ROWS)]
LABELS, FILE = table(id=IDS, y=marked_labels(ROWS)), table(y=marked_labels(ROWS))


@pytest.fixture(autouse=True)
def _scaled_down(monkeypatch):
    monkeypatch.setattr(blobs, "LARGE_BYTES", 1000)
    monkeypatch.setattr(bucket, "_PAUSE_SECONDS", 0)


@pytest.fixture(params=STORES)
def s3(request, tmp_path):
    with s3_store(request.param, tmp_path) as store:
        yield store


@pytest.fixture
def stand_in(tmp_path):
    with s3_store("stand-in", tmp_path) as store:
        yield store


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def seal(vault, name):
    inputs = table(id=IDS, x=numbers(ROWS, "x"))
    return vault.seal(name, LABELS, inputs=inputs, metrics=["mae"], task="regression")


def score(test_set, seed):
    file = table(id=IDS, prediction=numbers(ROWS, seed))
    return test_set.submit(test_set.freeze({"seed": seed}, name=f"s{seed}"), file)


def fill(vault, name, folder):
    test_set = seal(vault, name)
    score(test_set, 1), score(test_set, 2)
    vault.uploads.add(saved(folder, FILE + name.encode(), name))


def read_back(vault, name, folder):
    """Return what depends on the stored labels, inputs, predictions and file."""
    test_set = vault.test_set(name)
    (folder / "copy").unlink(missing_ok=True)
    return (
        test_set.compare("s1", "s2").raw["differences"],
        list(test_set.inputs("s1")["x"]),
        vault.uploads.download(name, folder / "copy").read_bytes(),
    )


def in_bucket(database):
    """Return the last word of each name, and check that the database has none of the bytes."""
    with behind_the_server(database) as connection:
        query = sa.select(Blob.name, BlobChunk.sealed).join(BlobChunk).where(Blob.in_bucket)
        rows = connection.execute(query).all()
    assert not any(sealed for _, sealed in rows)
    return {name.split("/")[0 if name.startswith("uploads") else 1] for name, _ in rows}


@pytest.mark.heavy
def test_a_vault_moves_to_s3_and_back_by_way_of_backups(s3, database, data, tmp_path):
    with serving(data, database) as vault:
        fill(vault, "before", tmp_path)
        before = read_back(vault, "before", tmp_path)
    assert s3.names() == []

    with serving(data, database, storage=s3.url) as vault:
        fill(vault, "after", tmp_path)
        assert operate("rotate-key", data=data, database=database).exit_code == 0
        expected = [before, read_back(vault, "after", tmp_path)]
        assert read_back(vault, "before", tmp_path) == before
        assert expected[1][:2] == before[:2]
    assert in_bucket(database) >= {"answers", "inputs", "predictions", "uploads"}
    objects, backup = s3.objects(), tmp_path / "vault.backup"
    assert holds_marker(FILE)
    assert not any(map(holds_marker, objects.values()))
    assert operate("backup", "--out", backup, data=data, database=database).exit_code == 0

    for storage in (None, s3.url):
        copy = tmp_path / f"restored-{bool(storage)}"
        copy.mkdir()
        shutil.copy(data / "vault.key", copy)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOLDOUT_STORAGE", storage or "")
            assert operate("restore", backup, data=copy).exit_code == 0
            assert operate("check", data=copy).exit_code == 0
        assert bool(in_bucket(f"sqlite:///{copy}/vault.db")) == bool(storage)
        with serving(copy, storage=storage) as vault:
            assert [read_back(vault, name, tmp_path) for name in ("before", "after")] == expected
            vault.uploads.delete("after")
    assert objects.items() < s3.objects().items(), "the restored copy touched the first's objects"


@pytest.mark.heavy
def test_a_vault_whose_blobs_are_in_s3_opens_with_no_other_storage(stand_in, data, monkeypatch):
    with serving(data, storage="s3://vault/mistyped"):
        pass
    with serving(data, storage=f"{stand_in.url}/") as vault:
        seal(vault, "houses")
    for other in ("", "s3://vault/other"):
        monkeypatch.setenv("HOLDOUT_STORAGE", other)
        refused = operate("check", data=data)
        assert (refused.exit_code, stand_in.url in refused.output) == (1, True)


@pytest.mark.heavy
def test_a_changed_cut_swapped_or_lost_object_is_noticed(s3, data, tmp_path):
    content = noise(2 * CHUNK)
    with serving(data, storage=s3.url) as vault, http(vault) as client:
        path = begin(client, content, send=len(content))
        (_, one), (second, two) = s3.objects().items()
        harms = [two[:-1] + bytes([two[-1] ^ 1]), two[:-1], two + b"0", one, None]
        for harm in harms:
            s3.client.put(second, harm) if harm else s3.client.delete([second])
            reply = client.get(path, headers={"Range": f"bytes={CHUNK}-"})
            assert reply.json()["code"] == "damaged"
        with pytest.raises(holdout.HoldoutError, check=lambda error: error.code == "damaged"):
            vault.uploads.download("file.bin", tmp_path / "copy")

        assert operate("check", data=data).exit_code == 6
        assert operate("backup", "--out", tmp_path / "backup", data=data).exit_code == 1
        s3.client.put(second, two)
        assert vault.uploads.download("file.bin", tmp_path / "copy").read_bytes() == content


def is_unavailable(error):
    return error.code == "unavailable"


@pytest.mark.parametrize("trouble", ["down", pytest.param("silent", marks=pytest.mark.heavy)])
def test_while_s3_fails_nothing_is_lost_or_spent(s3, data, tmp_path, trouble):
    timeout = 0.1 if type(s3).__name__ == "StandIn" else 2
    with (
        serving(data, storage=s3.url, storage_timeout_seconds=timeout) as patient,
        holdout.Vault(patient.url, patient.token, retries=0) as vault,
    ):
        houses, file = seal(patient, "houses"), saved(tmp_path, FILE)
        patient.uploads.add(saved(tmp_path, noise(2000), "kept"))
        with getattr(s3, trouble)():
            for call in (
                lambda: score(vault.test_set("houses"), 1),
                lambda: seal(vault, "flats"),
                lambda: vault.uploads.add(file),
                lambda: vault.uploads.download("kept", tmp_path / "copy"),
            ):
                with pytest.raises(holdout.HoldoutError, check=is_unavailable):
                    call()
            small = vault.seal("small", ["a", "b", "a", "b"])
            assert small.submit(small.freeze({"a": 1}), ["a"] * 4).look == 1

        assert score(houses, 1).look == score(seal(patient, "flats"), 1).look == 1
        assert patient.uploads.add(file)["received"] == len(FILE)
    assert operate("check", data=data).exit_code == 0


@pytest.mark.heavy
def test_an_outage_is_not_reported_as_damage(stand_in, data):
    with serving(data, storage=stand_in.url) as vault:
        seal(vault, "houses")
    with stand_in.down():
        assert operate("check", data=data).exit_code == 1


def test_no_connection_and_so_no_lock_is_held_while_s3_is_asked(stand_in, data, tmp_path):
    connections, held = set(), []
    events = {
        "checkout": lambda connection, *_: connections.add(connection),
        "checkin": lambda connection, *_: connections.discard(connection),
    }

    def note(_method):
        # The journal's copier takes one for a moment. One that the request holds would stay.
        for _ in range(200):
            if not connections or threading.Event().wait(0.01):
                break
        held.append(len(connections))

    with serving(data, storage=stand_in.url) as vault:
        stand_in.on_request = note
        for name, listener in events.items():
            sa.event.listen(Pool, name, listener)
        try:
            fill(vault, "houses", tmp_path)
            read_back(vault, "houses", tmp_path)
            vault.test_set("houses").amend(name="flats", reason="a test", metrics=["rmse"])
            vault.uploads.delete("houses")
        finally:
            for name, listener in events.items():
                sa.event.remove(Pool, name, listener)
    assert len(held) > 20
    assert set(held) == {0}


def test_only_one_request_at_a_time_waits_for_a_store_that_has_failed(stand_in):
    store = bucket.Bucket(stand_in.url, timeout_seconds=60)
    with stand_in.down(), pytest.raises(Refusal, check=is_unavailable):
        store.put("blob", 0, b"")
    asked = []
    stand_in.on_request = asked.append

    with ThreadPoolExecutor() as pool, stand_in.silent():
        trying = pool.submit(store.put, "blob", 0, b"")
        wait_until(lambda: asked, "the first to try again")
        with pytest.raises(Refusal, check=is_unavailable):
            store.put("blob", 1, b"")
    trying.result()
    store.put("blob", 2, b"")
    assert stand_in.names() == ["blob/0", "blob/2"]


def test_failing_transfers_of_files_pause_no_submission(stand_in, data, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket, "_PAUSE_SECONDS", 600)
    with (
        serving(data, storage=stand_in.url) as patient,
        holdout.Vault(patient.url, patient.token, retries=0) as vault,
    ):
        houses = seal(vault, "houses")
        with stand_in.down(), pytest.raises(holdout.HoldoutError, check=is_unavailable):
            vault.uploads.add(saved(tmp_path, FILE))

        assert score(houses, 1).look == 1


@pytest.mark.heavy
def test_files_get_through_a_store_that_is_slower_than_the_timeout(stand_in, data, tmp_path):
    stand_in.on_request = lambda _method: time.sleep(0.6)
    with (
        serving(data, storage=stand_in.url, storage_timeout_seconds=0.5) as patient,
        holdout.Vault(patient.url, patient.token, retries=0) as vault,
    ):
        vault.uploads.add(saved(tmp_path, FILE))

        assert vault.uploads.download("file.bin", tmp_path / "copy").read_bytes() == FILE


@pytest.mark.heavy
def test_the_sweep_finds_what_an_outage_or_a_late_write_left(s3, data, tmp_path, monkeypatch):
    with serving(data, storage=s3.url) as vault:
        seal(vault, "houses")
        kept = s3.names()
        vault.uploads.add(saved(tmp_path, FILE))
        (orphan,) = {*s3.names()} - {*kept}
        with s3.down():
            vault.uploads.delete("file.bin")
    assert orphan in s3.names()

    sweep(data)
    assert s3.names() == kept
    s3.client.put(f"{orphan}1", b"a write that timed out")
    monkeypatch.setattr(blobs, "_LATE_WRITES_END_AFTER", timedelta(0))
    sweep(data)
    assert s3.names() == kept
    with behind_the_server(f"sqlite:///{data}/vault.db") as connection:
        assert connection.scalars(sa.select(Blob.id).where(Blob.name.is_(None))).all() == []


@pytest.mark.heavy
def test_a_file_that_is_deleted_during_a_backup_is_left_out(stand_in, data, tmp_path):
    with serving(data, storage=stand_in.url) as vault:
        vault.uploads.add(saved(tmp_path, FILE))

        def delete_first(_method):
            stand_in.on_request = lambda _: None
            vault.uploads.delete("file.bin")

        stand_in.on_request = delete_first
        assert operate("backup", "--out", tmp_path / "backup", data=data).exit_code == 0
    shutil.copy(data / "vault.key", tmp_path)
    assert operate("restore", tmp_path / "backup", data=tmp_path).exit_code == 0
    with serving(tmp_path, storage=stand_in.url) as restored:
        assert restored.uploads.list() == []
