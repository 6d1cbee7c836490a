"""`holdout-server backup` and `restore`."""

import itertools
import os
import shutil
import signal
import stat
import threading
import zipfile
from contextlib import closing
from functools import partial

import pytest
from sqlalchemy import select

import holdout
from holdout_service.store import archive
from holdout_service.store.database import Database
from holdout_service.store.schema import Base
from tests.support.clients import http
from tests.support.data import LABELS, predictions, score
from tests.support.databases import KINDS, behind_the_server, empty_database
from tests.support.markers import holds_marker, marked_labels
from tests.support.messages import refused_with
from tests.support.operating import operate, serving
from tests.support.processes import forked_command
from tests.support.routes import api_routes
from tests.support.scenes import Scene
from tests.support.walker import walk

# With the scene's own set-up, these routes put rows in nearly every table.
FILLING = {"amend", "comparisons", "members", "abandon"}


def with_key_of(data, folder):
    folder.mkdir()
    shutil.copy(data / "vault.key", folder)
    return folder


def succeed(*arguments, **options):
    result = operate(*arguments, **options)
    assert result.exit_code == 0, result.output
    return result.output


def refusal(*arguments, **options):
    result = operate(*arguments, **options)
    assert result.exit_code == 1, result.output
    return result.output


def rows_of(url):
    with closing(Database(url)) as database, database.snapshot() as connection:
        return {
            name: {repr(row) for row in connection.execute(select(table))}
            for name, table in Base.metadata.tables.items()
        }


def origin(admin):
    with http(admin) as client:
        return client.get("/test-sets/churn/checkpoint").text.partition("\n")[0]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The data folder of a SQLite vault with one set, and a backup of it."""
    data, file = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("out") / "vault.backup"
    with serving(data) as admin:
        admin.seal("churn", LABELS, metrics=["accuracy"])
    succeed("backup", "--out", file, data=data)
    return data, file


@pytest.mark.parametrize(
    ("source", "target"),
    [KINDS, KINDS[::-1], *(pytest.param(it, it, marks=pytest.mark.heavy) for it in KINDS)],
)
def test_a_restore_into_either_database_is_the_vault_at_its_backup(source, target, tmp_path):
    data, file, kept = tmp_path / "data", tmp_path / "vault.backup", tmp_path / "receipt.json"
    with empty_database(source, tmp_path) as database, serving(data, database) as admin:
        churn = admin.seal("churn", LABELS, metrics=["accuracy"], looks=3)
        first, key, before = score(churn, 10), admin.key(), origin(admin)
        with Scene(admin, marked_labels(100), competition=True, private=0.5) as scene:
            writes = [
                it for it in api_routes(admin.url) if it.word in FILLING and it.method != "DELETE"
            ]
            clients = {role: scene.clients[role] for role in ("submitter", "custodian")}
            list(walk(scene, writes, clients=clients, stages=["open"]))
        succeed("backup", "--out", file, data=data, database=database)
        backed_up = rows_of(database)
        score(churn, 20).receipt.save(kept)
        old_token = admin.token
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not holds_marker(zipfile.ZipFile(file).read("vault.db"))

    new = with_key_of(data, tmp_path / "new")
    with empty_database(target, new) as url:
        assert "All tokens are revoked" in succeed("restore", file, data=new, database=url)
        restored = rows_of(url)
        changed = {name for name in restored if restored[name] != backed_up[name]}
        assert changed == {"vault", "tokens", "logs", "log_entries"}
        assert restored["log_entries"] > backed_up["log_entries"]

        with serving(new, url) as admin, holdout.Vault(admin.url, old_token) as stale:
            churn = admin.test_set("churn")
            assert "restore" in str(churn.witness(kept))
            assert (score(churn, 10).scores, score(churn, 30).look) == (first.scores, 2)
            with pytest.raises(holdout.AlreadyScored):
                churn.submit(first.spec, predictions(11))
            with refused_with("unauthenticated", cause="revoked"):
                stale.whoami()
            (noted,) = churn.log(action="restore")
            assert (
                origin(admin) == f"{before.rpartition('/')[0]}/{noted['body']['epoch']}" != before
            )
            assert [len(list(admin.log(action=it))) for it in ("backup", "restore")] == [1, 1]
            assert admin.key() == key
            holdout.verify(churn.export(tmp_path / "export.json"), key=key)
        assert "is sound" in succeed("check", data=new, database=url)


def test_a_backup_is_of_one_moment_while_others_submit(database, tmp_path):
    data, stop = tmp_path / "data", threading.Event()
    files = [tmp_path / f"{number}.backup" for number in range(3)]
    with serving(data, database) as admin:
        churn = admin.seal("churn", [0.0, 1.0, 2.0], metrics=["mae"], looks=10**6)

        def submit():
            for seed in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
                churn.submit(churn.freeze({"seed": seed}), [seed + 0.5] * 3)

        submitter = threading.Thread(target=submit)
        submitter.start()
        try:
            for file in files:
                succeed("backup", "--out", file, data=data, database=database)
        finally:
            stop.set()
            submitter.join()

    counts = []
    for file in files:
        tables = zipfile.ZipFile(file).extract("vault.db", tmp_path / file.stem)
        with behind_the_server(f"sqlite:///{tables}") as connection:
            entries, sizes, logged, looks, submissions = connection.exec_driver_sql(
                "SELECT (SELECT count(*) FROM log_entries), (SELECT sum(size) FROM logs),"
                " (SELECT count(*) FROM log_entries WHERE action = 'submit'),"
                " (SELECT count(*) FROM looks), (SELECT count(*) FROM submissions)"
            ).one()
        assert (entries, logged, logged) == (sizes, looks, submissions)
        counts.append(looks)
    assert counts[0] < counts[-1], "nothing was submitted during the backups"


def test_a_restore_overwrites_no_vault(small, database, tmp_path):
    data, file = small
    new = with_key_of(data, tmp_path / "new")
    succeed("restore", file, data=new, database=database)
    rows, token = rows_of(database), (new / "admin.token").read_text()

    assert "holds a vault already" in refusal("restore", file, data=new, database=database)
    assert (rows_of(database), (new / "admin.token").read_text()) == (rows, token)


def test_a_restore_needs_the_backups_key(small, tmp_path):
    _, file = small
    assert "copy the vault's key file" in refusal("restore", file, data=tmp_path / "absent")
    assert "vault.key is missing" in refusal("restore", file, data=tmp_path)
    (tmp_path / "vault.key").write_text("ab" * 32)
    assert "was encrypted under key" in refusal("restore", file, data=tmp_path)
    assert [it.name for it in tmp_path.iterdir()] == ["vault.key"]


def test_a_damaged_backup_restores_nothing(small, tmp_path):
    data, file = small
    new, whole = with_key_of(data, tmp_path / "new"), file.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in (flipped, whole[:middle], b"", (data / "vault.db").read_bytes()):
        (tmp_path / "bad").write_bytes(content)
        assert "is damaged, or is not" in refusal("restore", tmp_path / "bad", data=new)
    assert [it.name for it in new.iterdir()] == ["vault.key"]


def test_a_backup_replaces_an_earlier_one_and_no_other_file(small, tmp_path):
    data, file = small
    again = shutil.copy(file, tmp_path / "again")

    succeed("backup", "--out", again, data=data)

    assert again.read_bytes() != file.read_bytes()
    assert list(tmp_path.iterdir()) == [again]
    assert "is not a backup" in refusal("backup", "--out", data / "vault.key", data=data)
    assert "no folder" in refusal("backup", "--out", tmp_path / "absent" / "file", data=data)


def die_at(step):
    owner = {"_continue_numbering": archive, "fsync": os}[step]
    setattr(owner, step, lambda *_: os.kill(os.getpid(), signal.SIGKILL))


@pytest.mark.parametrize("step", ["_continue_numbering", "fsync"])
def test_a_killed_backup_or_restore_leaves_no_copy(small, tmp_path, step):
    data, file = small
    out, new = tmp_path / "out", with_key_of(data, tmp_path / "new")
    out.mkdir()
    earlier = shutil.copy(file, out / "vault.backup")

    for command in (["backup", "--out", earlier, "--data", data], ["restore", file, "--data", new]):
        assert forked_command(tmp_path, command, partial(die_at, step)) == -signal.SIGKILL

    assert list(out.iterdir()) == [earlier]
    assert earlier.read_bytes() == file.read_bytes()
    the_target = {"vault.db", "vault.db-wal", "vault.db-shm", "vault.db.lock"}
    assert {path.name for path in new.iterdir()} - the_target == {"vault.key"}
    succeed("restore", file, data=new)


def test_a_backup_is_written_where_files_cannot_be_unnamed(small, tmp_path, monkeypatch):
    data, _ = small
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)

    succeed("backup", "--out", tmp_path / "file", data=data)

    (file,) = tmp_path.iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    succeed("restore", file, data=with_key_of(data, tmp_path / "new"))


@pytest.mark.parametrize("command", [["backup", "--out=file"], ["rotate-key"], ["admin-token"]])
def test_a_mistyped_place_makes_no_new_vault(database, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert "There is no vault in" in refusal(*command, data="typo", database=database)
    assert list(tmp_path.iterdir()) == []
