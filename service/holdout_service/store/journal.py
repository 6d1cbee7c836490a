"""Copies SQLite's journal into the database file, in the background. A commit is durable before it.

SQLite would do that within a commit, while every other writer waits. And before version 3.51.3 it
can lose data if a copy starts while a writer restarts a journal that is wholly copied already: see
"The WAL-Reset Bug" at sqlite.org/wal.html. So each copy here starts where that cannot happen.
"""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from sqlalchemy import Engine, text
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

_DELAY_SECONDS = 1
_FEW_PAGES, _MOST_ROUNDS = 256, 8  # beside a large seal, each round leaves less for the next
_COPY = text("PRAGMA wal_checkpoint(PASSIVE)")


class JournalCopier:
    """`process_lock` keeps other processes' copiers out, and `write` every other writer."""

    def __init__(
        self,
        engine: Engine,
        process_lock: Callable[[], AbstractContextManager[object]],
        write: Callable[[], AbstractContextManager[Session]],
    ) -> None:
        self._engine, self._process_lock, self._write = engine, process_lock, write
        self._timer: threading.Timer | None = None

    def schedule(self) -> None:
        """Copy the journal soon. Call it within a write, so that no two threads do at once."""
        if self._timer is None or not self._timer.is_alive():
            self._timer = threading.Timer(_DELAY_SECONDS, self._copy)
            self._timer.daemon = True
            self._timer.start()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()

    def _copy(self) -> None:
        # On a full disk the journal just stays, and the next write tells of it.
        with (
            suppress(SQLAlchemyError, OSError),
            self._process_lock(),
            self._engine.connect() as copying,
        ):
            # The bulk, beside other writers. One fresh page keeps them from restarting the journal.
            copied = 0
            for _ in range(_MOST_ROUNDS):
                with self._write() as session:
                    session.execute(text("PRAGMA user_version = 0"))
                before, copied = copied, copying.execute(_COPY).one().checkpointed
                if copied - before <= _FEW_PAGES:  # or negative: all was copied, so it restarted
                    break
            # What came meanwhile, with writers held off. The next of them restarts the journal.
            with self._write() as session:
                session.connection()
                copying.execute(_COPY).all()
