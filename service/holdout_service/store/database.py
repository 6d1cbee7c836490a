"""Connections and transactions, the same on SQLite and on PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, make_url, select
from sqlalchemy.orm import Session, SessionTransactionOrigin
from sqlalchemy.pool import ConnectionPoolEntry

from holdout_service import work
from holdout_service.store import postgres
from holdout_service.store.journal import JournalCopier
from holdout_service.store.outages import Outage, outage_of

CONNECTIONS = 20
CONNECTION_WAIT_SECONDS: float = 30
# A server whose machine is lost closes no connection, and would keep its locks for hours.
SILENT_WRITER_SECONDS: float = 60

_PING_AFTER_IDLE_SECONDS = 1
_SETUP_LOCK = int.from_bytes(b"holdout")
_PRAGMAS = (
    "busy_timeout=60000",
    "page_size=16384",  # fewer pages a blob; it counts only before a new database's first write
    "journal_mode=WAL",
    "wal_autocheckpoint=0",  # JournalCopier does that
    "journal_size_limit=67108864",  # or the WAL would keep the size of the largest seal
    "synchronous=FULL",
    "fullfsync=ON",  # macOS flushes the drive only with this
    "foreign_keys=ON",
)


class StartupError(Exception):
    """The vault cannot be opened. The message tells the operator what to do."""


@contextmanager
def as_startup_error() -> Iterator[None]:
    """Turn system errors into StartupError. It shows their text, so handle no label inside."""
    try:
        yield
    except ModuleNotFoundError:
        raise StartupError("For PostgreSQL, install holdout-vault with [postgres].") from None
    except (OSError, exc.DBAPIError) as error:
        raise StartupError(_describe(error)) from None


def _describe(error: OSError | exc.DBAPIError) -> str:
    cause = getattr(error, "orig", error)
    if outage_of(error) is Outage.DISK_FULL:
        is_local = isinstance(cause, OSError | sqlite3.Error)
        disk = "A disk of this machine" if is_local else "PostgreSQL's disk"
        return f"{disk} is full. Make room, and run this again."
    if isinstance(error, OSError):
        return f"Cannot use {error.filename or 'a file'}: {error.strerror}."
    return f"Cannot use the database: {cause}"


def _with_driver(text: str) -> URL:
    with suppress(exc.ArgumentError, ValueError):
        if text.partition("://")[0] in postgres.SCHEMES:
            return postgres.postgres_url(text)
        url = make_url(text)
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    raise StartupError("The database must be postgresql://USER@HOST/NAME or sqlite:///FILE.")


def _configure_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None  # the driver then starts no transaction of its own
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _beginning_with(engine: Engine, statement: str, **options: Any) -> Engine:
    """Return a view of `engine` that runs `statement` first in each transaction."""
    view = engine.execution_options(**options)
    event.listen(view, "begin", lambda connection: connection.exec_driver_sql(statement))
    return view


def _postgres_write_settings() -> str:
    """Return a statement that makes PostgreSQL free a lost server's locks soon."""
    milliseconds = round(SILENT_WRITER_SECONDS * 1000)
    settings = {
        "idle_in_transaction_session_timeout": milliseconds,
        # Its queued writes must give up first, or each would get the lock and fall silent in turn.
        # Under half, since a row's lock takes two waits.
        "lock_timeout": milliseconds * 2 // 5,
        "tcp_user_timeout": milliseconds,
        "tcp_keepalives_idle": 30,
        "tcp_keepalives_interval": 10,
    }
    calls = (f"set_config('{name}', '{value}', true)" for name, value in settings.items())
    return f"SELECT {', '.join(calls)}"


def release_connection(session: Session) -> None:
    """Hand a reader's connection back to the pool. Its next query takes another."""
    if transaction := session.get_transaction():
        if transaction.origin is not SessionTransactionOrigin.AUTOBEGIN:
            raise RuntimeError("waiting under a lock")
        session.expire_on_commit = False
        session.commit()


class Database:
    """A thread holds one connection at a time, or all of them could wait for a second."""

    def __init__(self, url: str, connections: int = CONNECTIONS) -> None:
        self.url = _with_driver(url)
        self.is_sqlite = self.url.drivername == "sqlite"
        # No overflow: under load, those connections would be opened and closed for each request.
        self.engine = engine = create_engine(
            self.url,
            hide_parameters=True,
            pool_size=CONNECTIONS if self.is_sqlite else connections,
            max_overflow=0,
            pool_timeout=CONNECTION_WAIT_SECONDS,
        )
        self._write_lock: AbstractContextManager[object] = nullcontext()
        self._journal = JournalCopier(engine, self._lock_file, self.write)
        if self.is_sqlite:
            event.listen(engine, "connect", _configure_sqlite)
            self._reader = engine
            self._snapshots = _beginning_with(engine, "BEGIN")
            self._writer = _beginning_with(engine, "BEGIN IMMEDIATE")
            event.listen(self._writer, "commit", lambda _: self._journal.schedule())
            # SQLite's own wait for the write lock polls; threads can queue instead.
            self._write_lock = threading.Lock()
        else:
            postgres.configure(engine)
            event.listen(engine, "checkout", self._ping_if_idle)
            self._reader = engine.execution_options(isolation_level="AUTOCOMMIT")
            self._snapshots = engine.execution_options(isolation_level="REPEATABLE READ")
            # At a stricter level, which may be the default, reads after a lock would be stale.
            self._writer = _beginning_with(
                engine, _postgres_write_settings(), isolation_level="READ COMMITTED"
            )

    def _ping_if_idle(self, connection: Any, record: ConnectionPoolEntry, _proxy: Any) -> None:
        """Test a connection that was idle. `pool_pre_ping` would add a round trip to each read."""
        now = time.monotonic()
        last, record.info["used"] = record.info.get("used", now), now
        if now - last > _PING_AFTER_IDLE_SECONDS:
            try:
                self.engine.dialect.do_ping(connection)
            except self.engine.dialect.loaded_dbapi.Error:
                raise exc.InvalidatePoolError from None

    def _lock_file(self) -> AbstractContextManager[object]:
        """Return a lock among all processes, for what SQLite's own locks do not cover."""
        return FileLock(f"{self.url.database}.lock", mode=0o600)

    def exists(self) -> bool:
        """Return whether the database is there. Connecting would make SQLite create it."""
        return not self.is_sqlite or Path(str(self.url.database)).exists()

    def read(self) -> Session:
        """Return a session without a transaction: each query sees its own moment."""
        session = Session(self._reader)
        work.before_waiting(partial(release_connection, session))
        return session

    def connect(self) -> Connection:
        """Return a connection like that of `read`, for less."""
        return self._reader.connect()

    def snapshot(self) -> Connection:
        """Return a connection whose reads all see one moment, while others go on writing."""
        return self._snapshots.connect()

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Give a transaction that is durable when the block ends, or undone if it raises."""
        with (
            self._write_lock,
            Session(self._writer, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session

    @contextmanager
    def write_exclusively(self) -> Iterator[Session]:
        """Give a transaction for setting up, in which servers that start together take turns."""
        if self.is_sqlite:
            # The switch to WAL comes before any transaction, and does not wait for others.
            with self._lock_file():
                if not self.exists():
                    Path(str(self.url.database)).touch(0o600)  # its journal takes the same mode
                with self.write() as session:
                    yield session
        else:
            with self.write() as session:
                # Another server's migration may take long.
                session.execute(select(func.set_config("lock_timeout", "0", True)))
                session.execute(select(func.pg_advisory_xact_lock(_SETUP_LOCK)))
                yield session

    def vacuum(self) -> bool:
        """Rewrite the database's files, where deleted data lingers, and empty SQLite's journal.

        Returns False if some of that data had to stay for a reader who began earlier.
        """
        if not self.is_sqlite:
            return postgres.rewrite_tables(self.read, self.write)
        with self._lock_file(), self._write_lock, self.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy

    def close(self) -> None:
        self._journal.stop()
        self.engine.dispose()
