"""Connections and transactions, the same on SQLite and on PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, InvalidatePoolError
from sqlalchemy.orm import Session
from sqlalchemy.pool import ConnectionPoolEntry

# A server whose machine is lost closes no connection, and would keep its locks for hours.
SILENT_WRITER_SECONDS: float = 60

_IDLE_SECONDS = 1
_SETUP_LOCK = int.from_bytes(b"holdout")
_PRAGMAS = (
    "busy_timeout=60000",
    "page_size=16384",  # fewer pages a blob; it counts only before a new database's first write
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
)


class StartupError(Exception):
    """The vault cannot be opened. The message tells the operator what to do."""


@contextmanager
def explained_to_operator() -> Iterator[None]:
    """For steps that handle no label, so that the system's own message can be shown."""
    try:
        yield
    except OSError as error:
        raise StartupError(f"Cannot use {error.filename or 'a file'}: {error.strerror}.") from None
    except ModuleNotFoundError:
        raise StartupError("For PostgreSQL, install holdout-vault with [postgres].") from None
    except DBAPIError as error:
        raise StartupError(f"Cannot use the database: {error.orig}") from None


def _with_driver(text: str) -> URL:
    unusable = StartupError("The database must be postgresql://USER@HOST/NAME or sqlite:///FILE.")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise unusable from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise unusable


def _configure_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None  # _begin_sqlite says how each transaction starts
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    options = connection.get_execution_options()
    if not options.get("is_one_query"):
        connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("writes") else "BEGIN")


def _begin_postgres_write(connection: Connection) -> None:
    milliseconds = round(SILENT_WRITER_SECONDS * 1000)
    connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds}")


class Database:
    def __init__(self, url: str) -> None:
        self.url = _with_driver(url)
        self.is_sqlite = self.url.drivername == "sqlite"
        self.engine = create_engine(
            self.url,
            hide_parameters=True,
            pool_size=10,
            max_overflow=10,
        )
        self._writer = self.engine.execution_options(writes=True)
        self._turn: AbstractContextManager[object] = nullcontext()
        if self.is_sqlite:
            self._reader = self.engine
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
            # SQLite's own wait for the write lock polls; threads can queue instead.
            self._turn = threading.Lock()
        else:
            # Each query sees its own moment anyway, so BEGIN and ROLLBACK would only cost time.
            self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")
            event.listen(self._writer, "begin", _begin_postgres_write)
            event.listen(self.engine, "checkout", self._ping_if_idle)
        self._glancer = self._reader.execution_options(is_one_query=True)

    def _ping_if_idle(self, connection: Any, record: ConnectionPoolEntry, _proxy: Any) -> None:
        """`pool_pre_ping` would add a round trip to every read. A busy pool finds out by itself."""
        now = time.monotonic()
        last, record.info["used"] = record.info.get("used", now), now
        if now - last > _IDLE_SECONDS:
            try:
                self.engine.dialect.do_ping(connection)
            except self.engine.dialect.loaded_dbapi.Error:
                raise InvalidatePoolError from None

    def exists(self) -> bool:
        """Whether connecting would find a database, where SQLite would make one."""
        return not self.is_sqlite or Path(str(self.url.database)).exists()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see one moment, while others go on writing."""
        with self.engine.connect() as connection:
            if not self.is_sqlite:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def read(self) -> Session:
        """A session for a `with` block. What it loaded stays readable afterwards."""
        return Session(self._reader)

    def glance(self) -> Session:
        """Like `read`, for a single query, which needs no transaction."""
        return Session(self._glancer)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction that is durable when the block ends, or undone if it raises."""
        with self._turn, Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def write_alone(self) -> Iterator[Session]:
        """Like `write`, for setting up: servers that start together take turns."""
        if self.is_sqlite:
            # The switch to WAL comes before any transaction, and does not wait for others.
            with FileLock(f"{self.url.database}.lock", mode=0o600):
                if not self.exists():
                    Path(str(self.url.database)).touch(0o600)  # its journal takes the same mode
                with self.write() as session:
                    yield session
        else:
            with self.write() as session:
                session.execute(select(func.pg_advisory_xact_lock(_SETUP_LOCK)))
                yield session

    def close(self) -> None:
        self.engine.dispose()
