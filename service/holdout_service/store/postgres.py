"""Reaching PostgreSQL as it is really run: behind a pooler, or as several hosts that fail over.

A pooler gives each transaction another session, so nothing may be kept in one: settings and
advisory locks last for a transaction only.
"""

import os
import re
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import URL, Engine, event, make_url
from sqlalchemy.engine import ExceptionContext

from holdout_service.store.outages import Outage, outage_of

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
