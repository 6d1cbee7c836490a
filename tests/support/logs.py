"""Whether a request left its entry in the log."""

import json
from contextlib import contextmanager

import sqlalchemy as sa

MONITORING = {"/health", "/ready", "/metrics"}
# By the last word of their path. A refusal is logged all the same.
UNLOGGED = {"checkpoint", "consistency", "inclusion", "restores"}


class Watch:
    """Sends a request, and notes the entries that are committed when its reply arrives.

    For a request about a test set, only that set's log counts.
    """

    def __init__(self, connection):
        self._connection, self.entries = connection, []

    def _sizes(self):
        return dict(self._connection.exec_driver_sql("SELECT id, size FROM logs").all())

    def __call__(self, draft, _role, client):
        before = self._sizes()
        response = draft.send(client)
        grown = [log for log, size in self._sizes().items() if size != before.get(log)]
        if "name" in draft.path:
            find = sa.text("SELECT id FROM test_sets WHERE name = :name")
            grown = {*grown} & {self._connection.scalar(find, draft.path)}
        query = sa.text('SELECT leaf FROM log_entries WHERE log_id = :log AND "index" >= :first')
        self.entries = [
            json.loads(leaf)
            for log in grown
            for leaf in self._connection.scalars(query, {"log": log, "first": before.get(log, 0)})
        ]
        return response


@contextmanager
def watching(database):
    engine = sa.create_engine(database, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        yield Watch(connection)


def fault_in(visit, entries, user):
    if visit.route.path in MONITORING:
        return None
    if visit.role == "anonymous":
        return None if visit.response.status_code == 401 else "answered without a token"
    if visit.route.word in UNLOGGED and visit.response.is_success:
        return None
    # A notice may leave at the same moment, and its entry is not the request's.
    own = [it for it in entries if it["actor"] == user and it["action"] != "notify"]
    if not own:
        return "not logged"
    if (own[-1]["outcome"] == "refused") == visit.response.is_success:
        return f"logged as {own[-1]['outcome']}"
    return None
