"""SQLite's journal reaches the database file without any writer's help."""

import os
import sqlite3
import struct
import time
from contextlib import closing

from sqlalchemy import event, text

from holdout_service.store import journal
from holdout_service.store.database import Database


def test_a_commit_is_soon_in_the_database_file_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_DELAY_SECONDS", 0.05)
    file = tmp_path / "vault.db"

    def tables_without_the_journal():
        with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as alone:
            return alone.execute("SELECT name FROM sqlite_master").fetchall()

    with closing(Database(f"sqlite:///{file}")) as database:
        with database.write() as session:
            session.execute(text("CREATE TABLE kept (x)"))
        for _ in range(100):
            time.sleep(0.1)
            if tables_without_the_journal():
                break
        assert tables_without_the_journal() == [("kept",)]


def test_each_copy_starts_with_a_page_to_copy_or_with_writers_held_off(tmp_path, monkeypatch):
    """Otherwise a writer could restart the journal under it, and older SQLites then lose data."""
    monkeypatch.setattr(journal, "_DELAY_SECONDS", 600)
    file, starts = tmp_path / "vault.db", []

    def note_start(_connection, _cursor, statement, *_):
        if "wal_checkpoint" in statement:
            # In the journal's index (sqlite.org/walformat.html): its pages, and those copied.
            pages, copied = struct.unpack_from("=16xI76xI", os.pread(index.fileno(), 100, 0))
            starts.append((pages > copied, is_locked(file)))

    with closing(Database(f"sqlite:///{file}")) as database:
        with database.write() as session:
            session.execute(text("CREATE TABLE kept (x)"))
        event.listen(database.engine, "before_cursor_execute", note_start)
        with (tmp_path / "vault.db-shm").open("rb") as index:
            for _ in range(2):  # The second time, all is copied already.
                database._journal._copy()
            with database.write() as session:
                session.execute(text("INSERT INTO kept VALUES (zeroblob(5000000))"))
            database._journal._copy()

    beside_writers, alone = (True, False), (False, True)
    assert starts[:4] == [beside_writers, alone] * 2
    assert starts[4:] == [beside_writers, beside_writers, alone]  # Much may come during a long one.


def is_locked(file):
    with closing(sqlite3.connect(file, timeout=0)) as other:
        try:
            other.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False
