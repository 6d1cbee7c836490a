"""Reaching PostgreSQL as it is really run: behind a pooler, or as several hosts that fail over.

A pooler gives each transaction another session, so nothing may be kept in one: settings and
advisory locks last for a transaction only.
"""

import os
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import URL, Engine, event, make_url, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.orm import Session

from holdout_service.store.outages import Outage, outage_of
from holdout_service.store.schema import Base

SCHEMES = ("postgres", "postgresql", "postgresql+psycopg")

# A URL's own options win. By default, libpq waits for a lost machine for up to two hours.
_LIBPQ_OPTIONS = {
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "tcp_user_timeout": "60000",
}
# What libpq reads and SQLAlchemy does not: several hosts, or a socket's folder as %2Frun%2F….
_LIBPQ_HOSTS = re.compile(
    r"(?P<start>[\w+]+://(?:[^@]*@)?)(?P<hosts>[^/?@]*[,%][^/?@]*)"
    r"(?P<name>/[^?@]*)?(?:\?(?P<query>[^@]*))?"
)

_READER_POLLS, _POLL_SECONDS = 100, 0.05
# A rewrite keeps every row that this database's transactions, a standby or a slot might still see.
# The asking session counts too: a writer in any other database holds its horizon back.
_OLDER_READERS = text(
    "SELECT count(*) FROM ("
    "SELECT greatest(age(backend_xmin), age(backend_xid)) FROM pg_stat_activity "
    "WHERE coalesce(datname, current_database()) = current_database() "
    "UNION ALL SELECT age(xmin) FROM pg_replication_slots"
    ") AS horizons (age) WHERE age >= age(CAST(:newest AS xid))"
)


def postgres_url(text: str) -> URL:
    """Return SQLAlchemy's form of a URL of libpq. Raises ValueError or ArgumentError."""
    if found := _LIBPQ_HOSTS.fullmatch(text):
        hosts = urlencode(_read_hosts(found["hosts"]))
        text = f"{found['start']}{found['name'] or '/'}?{hosts}&{found['query'] or ''}"
    url = make_url(text).set(drivername="postgresql+psycopg")
    options: dict[str, Any] = {**_LIBPQ_OPTIONS, **url.query}
    named = url.normalized_query.get("host") or [url.host or os.environ.get("PGHOST", "")]
    if commas := ",".join(named).count(","):
        # Not for a lone host: PgBouncer goes on reporting the state of the first server it met.
        options.setdefault("target_session_attrs", "read-write")
        if "host" in options and str(port := options.get("port")).isdecimal():
            options["port"] = ",".join([str(port)] * (commas + 1))  # to libpq, one port is for all
    url = url.set(query=options)
    url.get_dialect()().create_connect_args(url)  # it refuses ports that do not fit the hosts
    return url


def _read_hosts(hosts: str) -> dict[str, Any]:
    import psycopg  # an extra

    try:
        return psycopg.conninfo.conninfo_to_dict(f"postgresql://{hosts}")
    except psycopg.Error:
        raise ValueError("not a list of hosts") from None


def configure(engine: Engine) -> None:
    event.listen(engine, "connect", _prepare_only_if_direct, insert=True)
    event.listen(engine, "handle_error", _reconnect_if_read_only)


def _prepare_only_if_direct(connection: Any, _record: Any) -> None:
    """Prepared statements save time, but belong to a session, which a pooler does not keep.

    A pooler shows itself by the process id that it makes up when it greets a client.
    """
    (process,) = connection.execute("SELECT pg_backend_pid()").fetchone()
    connection.rollback()
    if process != connection.info.backend_pid:
        connection.prepare_threshold = None


def _reconnect_if_read_only(context: ExceptionContext) -> None:
    """Drop all connections, which would stay with a former primary or keep its old settings."""
    if outage_of(context.sqlalchemy_exception) is Outage.READ_ONLY:
        context.is_disconnect = True


def rewrite_tables(
    read: Callable[[], Session], write: Callable[[], AbstractContextManager[Session]]
) -> bool:
    """Write each table anew without its deleted rows, unless an older transaction stays open."""
    with write() as session:
        newest = session.scalar(text("SELECT CAST(CAST(pg_current_xact_id() AS xid) AS text)"))
    for _ in range(_READER_POLLS):
        with read() as session:
            if not session.scalar(_OLDER_READERS, {"newest": newest}):
                break
        time.sleep(_POLL_SECONDS)
    else:
        return False
    for table in Base.metadata.sorted_tables:
        # Unlike VACUUM FULL, it runs in a transaction, and so gives up waiting for its lock.
        with write() as session:
            session.execute(text(f"CLUSTER {table.name} USING {table.primary_key.name}"))
            session.execute(text(f"ANALYZE {table.name}"))  # The planner keeps samples of values.
    return True
