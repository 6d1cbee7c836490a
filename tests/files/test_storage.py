"""Files at rest: encrypted, in runs, and covered by the operator's commands."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import select

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal
from holdout_service.store.schema import Blob
from holdout_service.vault.core import files
from tests.support.buckets import s3_store
from tests.support.databases import behind_the_server
from tests.support.media import encoded, pets, zipped
from tests.support.messages import refused_with
from tests.support.operating import operate, serving


def noise(seed):
    grains = np.random.default_rng(seed).integers(0, 256, (30, 30 + seed), np.uint8)
    return encoded(Image.fromarray(grains), compress_level=0)


NOISE = pets(12, make=noise)


def contents(table):
    return sorted(path.read_bytes() for path in table.folder.glob("*/*"))


def test_files_come_back_whole_from_many_runs_and_chunks(sqlite_vault, name, monkeypatch):
    monkeypatch.setattr(files, "RUN_BYTES", 5000)
    monkeypatch.setattr(files, "CHUNK_BYTES", 3000)
    made = sqlite_vault.seal(name, zipped(NOISE))
    assert contents(made.inputs(made.freeze({"n": 1}))) == sorted(NOISE.values())


@pytest.mark.heavy
def test_files_rest_encrypted_and_are_backed_up_restored_and_checked(tmp_path):
    data, restored, backup = tmp_path / "data", tmp_path / "restored", tmp_path / "vault.backup"
    data.mkdir()
    with serving(data) as admin:
        admin.seal("pets", zipped(NOISE)).freeze({"n": 1})
    assert operate("backup", "--out", backup, data=data).exit_code == 0
    stored = b"".join(path.read_bytes() for path in (backup, *data.rglob("*")) if path.is_file())
    assert not any(content[100:130] in stored for content in NOISE.values())
    assert b"dog/003" not in stored

    restored.mkdir()
    shutil.copy(data / "vault.key", restored)
    assert operate("restore", backup, data=restored).exit_code == 0
    with serving(restored) as admin:
        assert contents(admin.test_set("pets").inputs()) == sorted(NOISE.values())
    assert operate("check", data=restored).exit_code == 0

    of_files = "SELECT id FROM blobs WHERE name LIKE '%/files'"
    with closing(sqlite3.connect(restored / "vault.db")) as database, database:
        database.execute(f"UPDATE blob_chunks SET sealed = x'00' WHERE blob_id IN ({of_files})")
    checked = operate("check", data=restored)
    assert (checked.exit_code, "'files'" in checked.output) == (6, True)


@pytest.mark.heavy
def test_files_rest_in_a_bucket(tmp_path):
    with s3_store("stand-in", tmp_path) as s3, serving(tmp_path / "data", storage=s3.url) as admin:
        made = admin.seal("pets", zipped(NOISE))
        assert contents(made.inputs(made.freeze({"n": 1}))) == sorted(NOISE.values())
        stored = b"".join(s3.objects().values())
        assert len(stored) > sum(map(len, NOISE.values()))
        assert not any(content[100:130] in stored for content in NOISE.values())


def test_a_seal_that_fails_while_its_files_are_stored_leaves_no_blob(
    sqlite_vault, name, monkeypatch
):
    def blobs():
        with behind_the_server(sqlite_vault.database) as connection:
            return set(connection.scalars(select(Blob.id)))

    def fail(_):
        raise Refusal(Code.CONFLICT, "The files are stored, and their index is not.")

    before = blobs()
    monkeypatch.setattr(files.Packing, "tables", fail)
    with refused_with("conflict"):
        sqlite_vault.seal(name, zipped(NOISE))
    assert blobs() <= before
