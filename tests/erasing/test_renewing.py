import shutil
import tracemalloc
from contextlib import closing
from functools import partial

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import Session

import holdout
from holdout_service.store import blobs, keys
from holdout_service.store.cipher import Renewal
from holdout_service.store.database import Database
from holdout_service.store.schema import BlobChunk, VaultInfo, WrappedKey
from tests.erasing.marked import files_of
from tests.support.buckets import s3_store
from tests.support.databases import behind_the_server
from tests.support.operating import operate, serving
from tests.support.processes import forked_command
from tests.support.stand_ins import TEST_ROWS, Bench, predictions, refusal
from tests.support.uploads import announcing, noise, saved

# Every other column of bytes holds ciphertext, and must change.
HASHES = {"frontier", "subtrees", "secret_hash", "fingerprint"}
HASHES |= {"request_fingerprint", "labels_fingerprint", "inputs_fingerprint"}


def ciphertexts(database):
    found = set()
    with behind_the_server(database) as connection:
        for table in sa.inspect(connection).get_table_names():
            for row in connection.exec_driver_sql(f'SELECT * FROM "{table}"').mappings():
                for column, cell in row.items():
                    if isinstance(cell, bytes) and len(cell) > 16 and column not in HASHES:
                        found.add((table, column, cell[:24]))
                    elif str(cell).startswith("encrypted:"):
                        found.add((table, column, cell[:40].encode()))
    return found


def keys_of(data, database):
    with behind_the_server(database) as connection, Session(connection) as session:
        keyring = keys.Keyring.open(data / "vault.key", session.scalar(sa.select(VaultInfo.key_id)))
        names = session.scalars(sa.select(WrappedKey.name)).all()
        return {name: keyring.get(session, name) for name in names}


class InUse:
    """A set with a job's score and a file's, and all that must be the same after a renewal."""

    def __init__(self, bench, folder):
        self.bench, self.folder = bench, folder
        self.job = bench.run(bench.sam, 1)
        bench.tia.post("specs", pipeline={"a": 0}, name="file")
        self.before = self.answers()
        self.receipt = folder / "receipt.json"
        self.receipt.write_bytes(bench.tia.send("GET", "receipts/file").content)

    def answers(self):
        sam, tia, job = self.bench.sam, self.bench.tia, f"jobs/{self.job['id']}"
        again = tia.ask("PUT", "submissions/file", content=predictions(TEST_ROWS, 1))
        paths = ("train", "inputs", f"{job}/logs", f"{job}/bundle", "/uploads", "receipts/file")
        return again["look"], again["scores"], [sam.send("GET", path).content for path in paths]

    def assert_whole(self, admin):
        bench = self.bench
        for user in bench.users:
            user.http.base_url = f"{admin.url}/api/v1"
        assert self.answers() == self.before
        assert bench.sam.post("/uploads", **announcing(b"a bundle"))["replayed"]
        bench.tia.post("specs", pipeline={"same": 1}, name="same")
        assert (
            bench.tia.ask("PUT", "submissions/same", content=predictions(TEST_ROWS, 1))["look"] == 2
        )
        assert bench.run(bench.sam, 2, shift=3)["result"]["look"] == 3
        bench.cora.post("close"), bench.cora.post("retire")
        export = self.folder / "export.json"
        export.write_bytes(bench.cora.send("GET", "export?labels=true").content)
        assert holdout.verify(self.receipt, export, key=admin.key()).raw["files"][1]["parts"] == 5


def test_every_ciphertext_and_data_key_changes_and_every_answer_stays(data, database, tmp_path):
    with serving(data, database) as old, Bench(old, "renewed") as bench:
        in_use = InUse(bench, tmp_path)
        before, old_keys = ciphertexts(database), keys_of(data, database)

        done = operate("rotate-key", "--all", data=data, database=database)

        assert done.exit_code == 0, done.output
        stored = files_of(database)
        assert [cell[:2] for cell in before if cell[2] in stored] == []
        assert len({cell[:2] for cell in before}) >= 11
        new_keys = keys_of(data, database)
        assert new_keys.keys() == old_keys.keys()
        same = {name for name in old_keys if old_keys[name] == new_keys[name]}
        assert same == {keys.SIGNING, keys.FINGERPRINTS}

        # The old server would store scores under a key that is gone.
        assert bench.tia.refused("POST", "specs", json={"pipeline": {"a": 1}})[1] == "keys_renewed"
        assert refusal(bench.tia.send("GET", ""))[1] == "keys_renewed"
        assert bench.tia.http.get(f"{old.url}/ready").status_code == 503
        with serving(data, database) as new:
            in_use.assert_whole(new)
    assert operate("check", data=data, database=database).exit_code == 0


def _die_at(call, enter_store):
    import itertools
    import os

    enter_store()
    calls, renew = itertools.count(1), Renewal.__call__
    Renewal.__call__ = lambda *given: os._exit(9) if next(calls) == call else renew(*given)


@pytest.mark.heavy
def test_a_renewal_that_keeps_crashing_ends_whole(data, database, tmp_path, monkeypatch):
    monkeypatch.setattr(blobs, "LARGE_BYTES", 1)
    run = ["rotate-key", "--all", "--data", data, "--database", database]
    with (
        s3_store("stand-in", tmp_path) as s3,
        serving(data, database, storage=s3.url) as old,
        Bench(old, "renewed") as bench,
    ):
        in_use = InUse(bench, tmp_path)
        large = old.uploads.add(saved(tmp_path, noise(9 * 2**20)))
        objects, crashes = s3.objects(), 0
        while code := forked_command(
            tmp_path, run, partial(_die_at, 2 + 2 * crashes, s3.for_all_blobs)
        ):
            assert code == 9, (tmp_path / "command.log").read_text()
            assert "run it again" in operate("check", data=data, database=database).output
            crashes += 1
        assert crashes > 4
        assert operate(*run[:2], data=data, database=database).exit_code == 0  # with stored salts
        assert s3.objects().keys() == objects.keys()
        assert not set(s3.objects().values()) & set(objects.values())

        with serving(data, database, storage=s3.url) as new:
            in_use.assert_whole(new)
            fetched = new.uploads.download(large["hash"], tmp_path / "fetched")
            assert fetched.read_bytes() == noise(9 * 2**20)
        backup, restored = tmp_path / "backup", tmp_path / "restored"
        assert operate("backup", "--out", backup, data=data, database=database).exit_code == 0
    restored.mkdir()
    shutil.copy(data / "vault.key", restored)
    assert operate("restore", backup, data=restored).exit_code == 0
    assert operate("check", data=restored).exit_code == 0


@pytest.mark.heavy
def test_memory_does_not_grow_with_a_file_and_damage_is_told(data, tmp_path):
    database = f"sqlite:///{data}/vault.db"
    with serving(data) as admin:
        admin.uploads.add(saved(tmp_path, noise(96 * 2**20)))
    with closing(Database(database)) as opened, opened.write() as session:
        session.execute(sa.update(BlobChunk).where(BlobChunk.index == 3).values(sealed=b"spoilt"))

    tracemalloc.start()
    try:
        done = operate("rotate-key", "--all", data=data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 32 * 2**20
    assert (done.exit_code, "1 value" in done.output) == (1, True)
