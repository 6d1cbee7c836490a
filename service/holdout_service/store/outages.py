"""Why the database cannot be used just now, where a later try may work."""

import errno
import re
from enum import StrEnum

from sqlalchemy import exc


class Outage(StrEnum):
    message: str

    def __new__(cls, value: str, message: str = "") -> "Outage":
        outage = str.__new__(cls, value)
        outage._value_ = value
        outage.message = message
        return outage

    DISK_FULL = "disk_full", "The vault's disk is full, and its operator has to make room."
    READ_ONLY = "read_only", "The vault's database is read-only just now, as during a failover."
    NO_CONNECTION = "no_connection", "All connections to the vault's database are in use."
    OTHER = "database", "The vault cannot use its database just now."


# By SQLite's names and PostgreSQL's SQLSTATEs.
_CODES = {
    "SQLITE_FULL": Outage.DISK_FULL,
    "SQLITE_IOERR_SHMSIZE": Outage.DISK_FULL,  # no room for the journal's index
    "53100": Outage.DISK_FULL,
    "25006": Outage.READ_ONLY,
}
# libpq gives no SQLSTATE for a failure to connect.
_WORDS = {
    "No space left on device": Outage.DISK_FULL,
    "session is read-only": Outage.READ_ONLY,
    "too many c|connection slots|no more connections": Outage.NO_CONNECTION,
}


def outage_of(error: BaseException | None) -> Outage | None:
    """Return the outage that an error stands for, or None if trying again cannot help."""
    match error:
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return Outage.DISK_FULL
        case exc.TimeoutError():
            return Outage.NO_CONNECTION
        case exc.DBAPIError(orig=cause):
            code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
            if code in _CODES:
                return _CODES[code]
            if reason := failure_to_connect(error):
                known = (outage for words, outage in _WORDS.items() if re.search(words, reason))
                return next(known, Outage.OTHER)
            is_lost = isinstance(error, exc.OperationalError | exc.InterfaceError)
            return Outage.OTHER if is_lost or error.connection_invalidated else None
    return None


def failure_to_connect(error: BaseException) -> str | None:
    """Return libpq's reason if no connection was made. It cannot quote data, so may be logged."""
    if isinstance(error, exc.OperationalError) and getattr(error.orig, "pgconn", None):
        return str(error.orig)
    return None
