import gzip
import json
import shutil
import zipfile
from contextlib import closing
from functools import partial

import pytest
import sqlalchemy as sa

import holdout
from holdout_service.store import blobs, postgres
from holdout_service.store.database import Database
from holdout_service.store.schema import Base
from holdout_service.vault.erasing import erase as erasing
from holdout_service.vault.erasing.inventory import DELETED_TABLES
from tests.compatibility.test_stored import KEPT
from tests.erasing.marked import MARK, erase, files_of, marked_classes, marked_jobs, secrets_in
from tests.runner.scene import MARKER, hidden_set
from tests.support.buckets import s3_store
from tests.support.databases import behind_the_server, dump, empty_database
from tests.support.media import pets, zipped
from tests.support.operating import operate, serving
from tests.support.processes import forked_server
from tests.support.receivers import receiving
from tests.support.runners import alive, nap, runner_for, running_runner, wait_until
from tests.support.stand_ins import Bench, refusal
from tests.support.uploads import saved


def rows_left(database):
    with behind_the_server(database) as connection:
        counts = {
            name: connection.scalar(sa.select(sa.func.count()).select_from(table))
            for name, table in Base.metadata.tables.items()
            if name in DELETED_TABLES
        }
    return {name: count for name, count in counts.items() if count}


def test_no_text_key_or_ciphertext_is_left_and_the_history_still_verifies(data, database, tmp_path):
    with (
        serving(data, database, notice_hosts="127.0.0.1") as admin,
        marked_jobs(admin, "jobs") as bench,
        receiving() as receiver,
    ):
        classes, first = marked_classes(admin, "classes")
        classes.notify(receiver.url, on=["reveal"])
        first.receipt.save(tmp_path / "receipt.json")
        before = [tmp_path / "receipt.json", classes.export(tmp_path / "before.json")]
        secrets, stored = secrets_in(database), files_of(database)
        assert MARK.encode() in stored
        assert sum(secret in stored for secret in secrets) > 20

        done = classes.erase(reason="asked to", confirm="classes"), erase(bench.cora, "jobs")

        assert [one["purged"] for one in done] == [True, True]
        assert [version["name"] for version in done[1]["versions"]] == ["jobs", "jobs-2"]
        stored = files_of(database)
        assert MARK.encode() not in stored + dump(database)
        assert [secret for secret in secrets if secret in stored] == []
        assert rows_left(database) == {"keys": 4}
        assert refusal(bench.held.beat())[0] == "erased"

        after = classes.export(tmp_path / "after.json")
        assert MARK not in after.read_text() + json.dumps([*classes.log(), *admin.log()])
        verified = holdout.verify(*before, after, key=admin.key())
        told = verified.raw["files"][-1]
        assert (told["looks"], told["top_ups"], told["verdicts"]) == (2, 1, 1)
        assert (told["erased"]["by"], told["erased"]["reason"]) == ("admin", "asked to")
        assert "was erased" in str(verified)
        scores = [entry["body"]["scores"] for entry in classes.log(action="submit")]
        assert scores[0]["accuracy"]["value"] == first.scores["accuracy"].value
        for name, failed_jobs in (("jobs", 1), ("jobs-2", 0)):
            told = bench.verified(tmp_path, f"/test-sets/{name}/export")
            assert (told["looks"], told["failed_jobs"]) == (2, failed_jobs)
            assert MARK not in (tmp_path / "evidence.json").read_text()
        listed = {(one["state"], one["looks_left"]) for one in admin.test_sets(state="all")}
        assert listed == {("erased", None)}

    backup, restored = tmp_path / "backup", tmp_path / "restored"
    assert operate("backup", "--out", backup, data=data, database=database).exit_code == 0
    assert MARK.encode() not in zipfile.ZipFile(backup).read("vault.db")
    restored.mkdir()
    shutil.copy(data / "vault.key", restored)
    assert operate("restore", backup, data=restored).exit_code == 0
    for checked in operate("check", data=data, database=database), operate("check", data=restored):
        assert checked.exit_code == 0, checked.output


@pytest.mark.heavy
def test_files_and_their_upload_leave_the_bucket_also_after_an_outage(
    data, database, tmp_path, monkeypatch
):
    monkeypatch.setattr(blobs, "LARGE_BYTES", 1)
    with s3_store("stand-in", tmp_path) as s3, serving(data, database, storage=s3.url) as admin:
        other = admin.uploads.add(saved(tmp_path, b"another file"))
        kept = s3.names()
        archive = admin.uploads.add(saved(tmp_path, zipped(pets()), "pets.zip"))
        test_set = admin.seal("pets", f"upload:{archive['hash']}".encode())
        assert len(s3.names()) > 4

        with s3.down():
            assert not test_set.erase(reason="asked to", confirm="pets")["purged"]
        assert len(s3.names()) > 4
        checked = operate("check", data=data, database=database)  # Opening a vault purges.

        assert checked.exit_code == 0, checked.output
        assert s3.names() == kept
        assert [upload["hash"] for upload in admin.uploads.list()] == [other["hash"]]


def test_a_bundle_stays_until_the_last_set_that_rests_on_it_is_erased(sqlite_vault, name):
    with Bench(sqlite_vault, name) as bench, Bench(sqlite_vault, f"{name}-b") as other:
        bench.run(bench.sam, 1)
        bench.tia.upload()  # the same bytes, of a user who never named them
        other.cora.post("grants", who=bench.sam.name, role="submitter")
        bundle = {"digest": bench.sam.digest, "command": "predict"}
        bench.sam.post(f"/test-sets/{other.name}/specs", pipeline={"bundle": bundle})

        for custodian, deleted, left in ((bench.cora, 0, 1), (other.cora, 1, 0)):
            done = erase(custodian)
            assert (done["uploads"], done["shared_uploads"]) == (deleted, left)
            assert len(bench.sam.get("/uploads")["items"]) == left
        assert len(bench.tia.get("/uploads")["items"]) == 1


@pytest.mark.heavy
def test_a_reader_that_keeps_old_pages_is_told_of_and_waited_out(data, database, monkeypatch):
    monkeypatch.setattr(postgres, "_READER_POLLS", 3)
    monkeypatch.setattr(
        "holdout_service.store.database._PRAGMAS",
        ("busy_timeout=300", "journal_mode=WAL", "wal_autocheckpoint=0", "secure_delete=OFF"),
    )
    with serving(data, database) as admin, closing(Database(database)) as other:
        test_set, _ = marked_classes(admin, "classes")
        with other.snapshot() as reader:
            reader.exec_driver_sql("SELECT * FROM vault").all()
            assert not test_set.erase(reason="asked to", confirm="classes")["purged"]
            assert "not purged" in operate("check", data=data, database=database).output
        again = test_set.erase(reason="asked to", confirm="classes")
        assert (again["purged"], again["replayed"]) == (True, True)
        assert MARK.encode() not in files_of(database)


@pytest.mark.heavy
def test_a_writer_in_another_database_holds_a_purge_back(data, tmp_path, monkeypatch):
    """PostgreSQL would copy the deleted rows into the new files."""
    monkeypatch.setattr(postgres, "_READER_POLLS", 3)
    with (
        empty_database("postgres", tmp_path) as database,
        empty_database("postgres", tmp_path) as other,
        serving(data, database) as admin,
    ):
        test_set = admin.seal("held", ["a", "b"] * 30, description=MARK)
        with behind_the_server(other) as connection:
            connection.exec_driver_sql("CREATE TABLE unrelated (id INTEGER)")
            assert not test_set.erase(reason="asked to", confirm="held")["purged"]
        monkeypatch.undo()
        assert test_set.erase(reason="asked to", confirm=test_set.name)["purged"]
        assert MARK.encode() not in files_of(database)


def test_a_runner_deletes_the_bundles_of_an_erased_set(sqlite_vault, name, new_user, tmp_path):
    scene = hidden_set(sqlite_vault, name, new_user, tmp_path)
    scene.queue()
    with runner_for(scene.box) as runner:
        assert [runner.run_next(), runner.run_next()] == [True, False]
        assert len(runner._workspace.cached()) == 1
        sqlite_vault.test_set(name).erase(reason="asked to", confirm=name)
        assert not runner.run_next()
        assert runner._workspace.cached() == []


@pytest.mark.heavy
def test_a_runner_drops_a_job_that_erasing_overtakes(sqlite_vault, name, new_user, tmp_path):
    scene, seconds = hidden_set(sqlite_vault, name, new_user, tmp_path), nap()
    scene.queue(f"sleep {seconds}")
    with running_runner(scene.box) as runner:
        folder = runner._workspace.folder
        wait_until(lambda: alive(seconds))
        assert any(MARKER in file.read_text() for file in folder.rglob("inputs.csv"))
        sqlite_vault.test_set(name).erase(reason="asked to", confirm=name)
        wait_until(lambda: not runner._workspace.cached(), seconds=60)
        assert not alive(seconds)
        assert {path.suffix for path in folder.glob("runs/*/*")} <= {".claim"}


@pytest.mark.parametrize("kept", KEPT, ids=lambda folder: folder.name)
def test_the_sets_of_a_stored_vault_can_be_erased(kept, data, tmp_path):
    data.mkdir()
    for file in ("vault.key", "admin.token"):
        shutil.copyfile(kept / file, data / file)
    (data / "vault.db").write_bytes(gzip.decompress((kept / "vault.db.gz").read_bytes()))
    with serving(data) as admin:
        by_log = {}
        for test_set in [admin.test_set(listed["name"]) for listed in admin.test_sets(state="all")]:
            assert test_set.erase(reason="asked to", confirm=test_set.name)["purged"]
            export = test_set.export(tmp_path / f"{test_set.name}.json")
            by_log[holdout.verify(export, key=admin.key()).raw["files"][0]["log"]] = export
        for earlier in (kept / "receipt.json", kept / "export.json"):
            log = holdout.verify(earlier, key=admin.key()).raw["files"][0]["log"]
            assert holdout.verify(earlier, by_log[log], key=admin.key()).raw["one_history"]
    assert rows_left(f"sqlite:///{data}/vault.db") == {"keys": 4}
    assert operate("check", data=data).exit_code == 0


def _die_at(step):
    import os

    setattr(erasing, step, lambda *_: os._exit(1))


@pytest.mark.heavy
@pytest.mark.parametrize(("step", "is_erased"), [("_log_in_vault", False), ("purge_erased", True)])
def test_a_crash_leaves_the_set_whole_or_erased(database, tmp_path, step, is_erased):
    with forked_server(tmp_path, database, prepare=partial(_die_at, step)) as server:
        with server.admin() as admin:
            test_set, _ = marked_classes(admin, "classes")
            with pytest.raises(holdout.Unreachable):
                test_set.erase(reason="asked to", confirm="classes")
        server.kill()
        assert MARK.encode() in files_of(database)
        server.start()
        with server.admin() as admin:
            assert [one["state"] for one in admin.test_sets(state="all")] == [
                ["open", "erased"][is_erased]
            ]
        assert (MARK.encode() in files_of(database)) != is_erased
        assert operate("check", data=server.data, database=database).exit_code == 0
