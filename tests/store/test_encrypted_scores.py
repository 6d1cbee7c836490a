"""Without the key file, neither a database nor a backup tells a score."""

import gzip
import json
import random
import shutil
import sqlite3
import struct
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command

from holdout.protocol import leaves
from holdout_service.store.cipher import Cipher
from holdout_service.store.database import Database
from holdout_service.store.migrate import alembic_config
from holdout_service.store.schema import Look
from holdout_service.store.schema.encrypted import EncryptedJson, LogBody
from tests.support.databases import behind_the_server, dump, empty_database
from tests.support.operating import operate, serving

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"


def at_rest(database, data):
    """A dump, the database's files with their free space, and the tables of a new backup."""
    backup = data / "new.backup"
    assert operate("backup", "--out", backup, data=data, database=database).exit_code == 0
    found = [dump(database), zipfile.ZipFile(backup).read("vault.db")]
    if database.startswith("sqlite"):
        # Closing one of these files in this process would drop its server's locks.
        return b"".join([*found, subprocess.check_output(["cat", *data.glob("vault.db*")])])
    files = (
        "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class WHERE relkind = 'r' "
        "AND relnamespace = 'public'::regnamespace"
    )
    with behind_the_server(database) as connection:
        connection.exec_driver_sql("CHECKPOINT")
        return b"".join([*found, *connection.exec_driver_sql(files).scalars()])


def spellings(value):
    doubles = [struct.pack(order, sign * value) for order in ("<d", ">d") for sign in (1, -1)]
    return [repr(value).encode(), *doubles]


def test_a_planted_score_is_nowhere_at_rest(database, tmp_path):
    draw = random.Random(0)
    labels = {"y": [draw.gauss(0, 9) for _ in range(400)], "site": ["north", "south"] * 200}
    rules = {"metrics": ["mae", "pearson"], "release": "deferred", "private": 0.5, "digits": "full"}
    with serving(tmp_path, database) as vault:
        prices = vault.seal("prices", labels, target="y", slices=["site"], **rules)
        spec = prices.freeze({"model": "a constant"})
        assert prices.submit(spec, [0.25] * 400).scores is None
        stored = at_rest(database, tmp_path)

        prices.close(), prices.reveal()
        result = prices.spec(spec.hash).result
        export = json.loads(prices.export(tmp_path / "export.json").read_text())

    assert b"a constant" in stored, "the search must find what is stored in plain"
    scores = [result.scores, result.private_scores, *result.slices["site"].values()]
    planted = [score["mae"].value for score in scores]
    assert len(set(planted)) == 4
    assert [value for value in planted if any(text in stored for text in spellings(value))] == []
    assert "constant_predictions" in [note.code for note in result.notes]
    assert b"constant_predictions" not in stored
    # With its salt, a leaf's commitment would confirm a guess at the score.
    salts = [entry["salt"] for entry in export["entries"] if '"mae":{' in (entry["body"] or "")]
    assert [bytes.fromhex(salt) in stored for salt in salts] == [False, False]


def test_the_length_of_a_ciphertext_does_not_depend_on_the_score():
    draw, cipher = random.Random(0), Cipher(bytes(32))
    values = [0, 1.0, None, -2.2250738585072014e-308]
    values += [round(draw.uniform(-9, 9) ** 9, draw.randrange(17)) for _ in range(200)]
    for metrics in range(1, 9):
        scores = [{f"m{n}": {"value": value} for n in range(metrics)} for value in values]
        assert len({len(EncryptedJson().encrypt(cipher, score)) for score in scores}) == 1
        assert len({len(LogBody().encrypt(cipher, leaves.as_text(score))) for score in scores}) == 1


def test_no_score_can_be_written_without_the_key(sqlite_vault):
    with (
        pytest.raises(sa.exc.StatementError, match="without the vault's key"),
        behind_the_server(sqlite_vault.database) as connection,
    ):
        connection.execute(sa.update(Look).values(signed_score=0.5))


def old_vault(folder):
    """The kept vault's file, with a copy of its scores in free pages, and those secrets."""
    shutil.copyfile(FORMAT_1 / "vault.key", folder / "vault.key")
    file = folder / "vault.db"
    file.write_bytes(gzip.decompress((FORMAT_1 / "vault.db.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as old:
        copies = ", ".join(f"({number})" for number in range(50))  # more than an upgrade reuses
        old.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE gone AS SELECT * FROM log_entries, "
            f"(VALUES {copies}) WHERE opens = 'with_score'; DROP TABLE gone"
        )
        entries = "SELECT salt, body FROM log_entries WHERE opens IN ('with_score', 'at_reveal')"
        salts, bodies = zip(*old.execute(entries), strict=True)
        looks = old.execute("SELECT scores, private_scores, slices FROM looks")
        texts = [*bodies, *(text for look in looks for text in look if text)]
    secrets = [*salts, *(text.encode() for text in texts)]
    assert all(secret in file.read_bytes() for secret in salts)
    return file, secrets


def move_to_postgres(file, url):
    """As the first release would have stored it there."""
    with behind_the_server(f"sqlite:///{file}") as source, behind_the_server(url) as target:
        command.upgrade(alembic_config(target, None), "0001")
        tables = sa.MetaData()
        tables.reflect(target, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            for column in table.columns:
                column.type = column.type.as_generic()
                if isinstance(column.type, sa.JSON):
                    column.type = sa.JSON(none_as_null=True)
            if rows := source.execute(table.select().order_by(sa.text("rowid"))).mappings().all():
                target.execute(table.insert(), rows)
    file.unlink()


def stored_looks(connection, *, encrypted):
    names = ("scores", "private_scores", "slices", "score_notes", "merit", "private_merit")
    if encrypted:
        columns = [getattr(Look, name.replace("merit", "signed_score")) for name in names]
    else:
        columns = [sa.column(name, sa.Double if "merit" in name else sa.JSON) for name in names]
    return connection.execute(sa.select(*columns).select_from(Look).order_by(Look.id)).all()


@pytest.mark.parametrize("source", ["sqlite", "postgres", "backup"])
def test_an_upgrade_encrypts_stored_scores_and_leaves_no_plain_copy(source, tmp_path):
    file, secrets = old_vault(tmp_path)
    with behind_the_server(f"sqlite:///{file}") as connection:
        before = stored_looks(connection, encrypted=False)
    with empty_database("postgres" if source == "postgres" else "sqlite", tmp_path) as database:
        if source == "postgres":
            move_to_postgres(file, database)
        elif source == "backup":
            file.unlink()
            assert operate("restore", FORMAT_1 / "vault.backup", data=tmp_path).exit_code == 0

        stored = at_rest(database, tmp_path)

        assert [secret for secret in secrets if secret in stored] == []
        assert operate("rotate-key", data=tmp_path, database=database).exit_code == 0
        assert operate("check", data=tmp_path, database=database).exit_code == 0
        with behind_the_server(database, tmp_path) as connection:
            assert stored_looks(connection, encrypted=True) == before


def test_an_upgrade_that_is_cut_short_is_finished_by_the_next_command(tmp_path, monkeypatch):
    file, secrets = old_vault(tmp_path)
    (tmp_path / "vault.key").rename(tmp_path / "away")
    assert "key file" in operate("check", data=tmp_path).output
    (tmp_path / "away").rename(tmp_path / "vault.key")
    with monkeypatch.context() as patch:
        patch.setattr(Database, "vacuum", lambda _: False)
        assert operate("check", data=tmp_path).exit_code == 0
    assert any(secret in file.read_bytes() for secret in secrets)

    stored = at_rest(f"sqlite:///{file}", tmp_path)

    assert [secret for secret in secrets if secret in stored] == []
    with behind_the_server(f"sqlite:///{file}") as connection:
        assert not sa.inspect(connection).has_table("vacuum_pending")
