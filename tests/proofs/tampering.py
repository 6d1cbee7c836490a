"""What an operator with a SQL prompt can do behind a running server."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from holdout.protocol import leaves
from holdout.protocol.merkle import Frontier
from holdout_service.audit.epochs import begin_epoch
from holdout_service.store.schema import Base, Entry, LogHead, Look
from tests.support.databases import behind_the_server


def run(database, *statements, data=None):
    with behind_the_server(database, data) as connection:
        for statement in statements:
            connection.execute(statement)


def copy_of(database):
    with behind_the_server(database) as connection:
        tables = Base.metadata.sorted_tables
        return {it: connection.execute(sa.select(it)).mappings().all() for it in tables}


def roll_back(database, copy):
    with behind_the_server(database) as connection:
        for table in reversed(copy):
            connection.execute(sa.delete(table))
        for table, rows in copy.items():
            if rows:
                connection.execute(sa.insert(table), rows)


def restore(database, copy):
    """A rollback that owns up to it."""
    roll_back(database, copy)
    with behind_the_server(database) as connection, Session(connection) as session:
        begin_epoch(session, datetime.now(UTC))
        session.flush()


def improve_first_score(database, data, *, rehash, kind="scores"):
    """In the result and in its entry. With `rehash`, the tree is made to fit too."""
    with behind_the_server(database, data) as connection, Session(connection) as session:
        look = session.scalars(sa.select(Look).filter_by(number=1)).one()
        better = {"accuracy": {"value": 1.0, "low": 1.0, "high": 1.0}}
        setattr(look, kind, better)
        entry = _first(session, "submit" if kind == "scores" else "score_private")
        entry.body = leaves.as_text(json.loads(entry.body) | {kind: better})
        _edit_leaf(entry, commitment=leaves.commitment(entry.salt, entry.body))
        if rehash:
            _rehash(session, entry.log_id)
        session.flush()


def as_a_later_version(database, data):
    """Makes the first score's entry one that a later Holdout wrote."""
    with behind_the_server(database, data) as connection, Session(connection) as session:
        entry = _first(session, "submit")
        _edit_leaf(entry, version=99)
        _rehash(session, entry.log_id)
        session.flush()


def _first(session, action):
    return session.scalars(sa.select(Entry).filter_by(action=action).order_by(Entry.index)).first()


def _edit_leaf(entry, **fields):
    entry.leaf = leaves.as_text(json.loads(entry.leaf) | fields)


def _rehash(session, log_id):
    tree = Frontier()
    for entry in session.scalars(sa.select(Entry).filter_by(log_id=log_id).order_by(Entry.index)):
        entry.subtrees = b"".join(tree.append(entry.leaf.encode()))
    session.get_one(LogHead, log_id).frontier = b"".join(tree.subtrees)
