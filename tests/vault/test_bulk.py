"""A request for many people or runs takes as many queries as one for a few, and logs as much."""

import random
from collections.abc import Sized
from contextlib import contextmanager
from itertools import chain
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

import holdout
from holdout_service.store import blobs
from holdout_service.store.bulk import among, insert_all
from holdout_service.store.database import Database
from holdout_service.store.schema import Account, Grant
from holdout_service.vault.custody import enrol
from holdout_service.vault.submissions import planning
from tests.support.data import LABELS, predictions
from tests.support.queries import queries_for


def competition(vault, name):
    return vault.seal(name, LABELS, metrics=["accuracy"], competition=True, private=0.5, looks=200)


def pairs(name, count):
    return [{"user": f"{name}-u{n}", "team": f"{name}-t{n // 2}"} for n in range(count)]


def test_queries_do_not_grow_with_the_request(sqlite_vault, name):
    vault = sqlite_vault

    def queries(count):
        own = f"{name}-{count}"
        cup, people = competition(vault, own), pairs(own, count)
        users, other = [person["user"] for person in people], competition(vault, f"{own}-other")
        joining = [{"user": f"{user}-late", "team": f"{own}-t0"} for user in users]
        calls = {
            "import": lambda: vault.users.add_from(people, grant=own),
            "reissue": lambda: vault.users.add_from(people, grant=own, new_tokens=True),
            "join": lambda: vault.users.add_from(joining),
            "team": lambda: vault.teams.add(f"{own}-all", users),
            "grant": lambda: other.grant(users, "reviewer"),
            "plan": lambda: cup.make_plan({"arm": {"depth": 1}}, seeds=range(count), name="p"),
            "abandon": lambda: cup.abandon_plan("p", reason="A test."),
        }
        return {what: queries_for(call) for what, call in calls.items()}

    assert queries(2) == queries(20)  # A statement inserts up to 100 rows.


def test_many_rows_are_stored_and_logged_like_few(vault, name, tmp_path):
    """From 100 rows on, they take another way into the database."""
    cup, people = competition(vault, name), pairs(f"{name}\\N 'é'", 202)
    tokens = [person["token"] for person in vault.users.add_from(people, grant=name)]
    with holdout.Vault(vault.url, tokens[-1]) as last:
        me = last.whoami()
        plan = last.test_set(name).make_plan({"arm": {"text": "a\tb\\"}}, seeds=range(101))
    assert (me["name"], me["teams"]) == (people[-1]["user"], [people[-1]["team"]])
    assert (me["admin"], me["token"]["expires_at"]) == (False, None)

    specs = cup.specs()
    assert [spec.hash for spec in specs] == [run.spec for run in plan.runs]
    assert cup.spec(specs[-1].hash).pipeline == {"text": "a\tb\\", "seed": 100}
    granted = [entry["body"] for entry in cup.log(action="grant")]
    assert sorted(member for body in granted for member in body["members"]) == sorted(
        person["user"] for person in people
    )
    cup.export(tmp_path / "export.zip")
    holdout.verify(tmp_path / "export.zip")


def test_an_import_logs_each_person_in_turn(sqlite_vault, name):
    sqlite_vault.users.add_from(pairs(name, 3))
    entries = sorted(sqlite_vault.log(actor="admin"), key=lambda entry: entry["index"])
    user, team = ["add_user", "create_token"], ["add_team", "join_team"]
    expected = ["import_users", *user, *team, *user, "join_team", *user, *team]
    assert [entry["action"] for entry in entries if entry["action"] != "read_vault_log"][
        -len(expected) :
    ] == expected


def once_after(monkeypatch, module, function, meanwhile):
    original = getattr(module, function)

    def interrupted(*arguments):
        monkeypatch.setattr(module, function, original)
        result = original(*arguments)
        meanwhile()
        return result

    monkeypatch.setattr(module, function, interrupted)


def test_an_import_keeps_a_user_who_was_added_while_it_was_prepared(vault, name, monkeypatch):
    once_after(monkeypatch, enrol, "_last_seen", lambda: vault.users.add(f"{name}-U0"))
    first, second = vault.users.add_from(pairs(name, 2))
    assert (first["name"], first["token"]) == (f"{name}-U0", None)
    assert second["token"]


def test_a_plan_takes_in_a_spec_that_was_frozen_while_it_was_prepared(vault, name, monkeypatch):
    cup = competition(vault, name)
    once_after(monkeypatch, planning, "_freezes", lambda: cup.freeze({"depth": 2}, name="first"))
    cup.make_plan({"a": {"depth": 1}, "b": {"depth": 2}}, name="plan")
    assert [spec.name for spec in cup.specs()] == ["first", "a"]
    outcomes = [entry["outcome"] for entry in cup.log(action="freeze")]
    assert sorted(outcomes) == ["ok", "ok", "replayed"]
    cup.abandon_plan("plan", reason="Both runs are its own.")
    assert cup.info["looks_reserved"] == 0


def test_a_small_request_cannot_plan_a_large_write(sqlite_vault, name, monkeypatch):
    monkeypatch.setattr(planning, "MAX_PLAN_BYTES", 50_000)
    cup = competition(sqlite_vault, name)
    with pytest.raises(holdout.HoldoutError) as refusal:
        cup.make_plan({"arm": {"prompt": "word " * 200}}, seeds=range(60))
    assert refusal.value.code == "invalid_pipeline"
    assert cup.specs() == []


def test_bulk_statements_take_any_number_of_values_and_fail_as_others_do(vault):
    database = Database(vault.database)
    names = [*map(str, range(70_000)), "admin"]
    with database.read() as session:
        query = sa.select(Account.name).where(among(session, Account.name, names))
        assert session.scalars(query).all() == ["admin"]
    rows = [{"test_set_id": "none", "who": who, "role": "reviewer"} for who in names[:100]]
    with pytest.raises(sa.exc.IntegrityError), database.write() as session:
        insert_all(session, Grant, rows)
    database.close()


@contextmanager
def longest_write():
    """Note the most statements, and the most bytes of parameters, of any write on SQLite."""
    most, writes = SimpleNamespace(statements=0, bytes=0), {}

    def note(connection, _cursor, statement, parameters, _context, is_many):
        if statement == "BEGIN IMMEDIATE":
            writes[connection] = SimpleNamespace(statements=0, bytes=0)
        if write := writes.get(connection):
            values = chain.from_iterable(parameters) if is_many else parameters
            write.statements += 1
            write.bytes += sum(len(value) for value in values if isinstance(value, Sized))
            most.statements = max(most.statements, write.statements)
            most.bytes = max(most.bytes, write.bytes)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        yield most
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)


def test_a_seal_writes_a_chunk_at_a_time(sqlite_vault, name, monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", blobs.LARGE_BYTES)
    rng = random.Random(0)
    inputs = [{"id": key, "noise": rng.randbytes(6000).hex()} for key in LABELS]
    with longest_write() as most:
        sqlite_vault.seal(name, LABELS, inputs=inputs, metrics=["accuracy"])
    assert blobs.CHUNK_BYTES < most.bytes < blobs.CHUNK_BYTES + 1000


def test_a_reveal_and_an_amendment_hold_the_lock_for_as_many_statements(sqlite_vault, name):
    def statements(count):
        own = f"{name}-{count}"
        labels = {f"{own}-{key}": label for key, label in LABELS.items()}
        cup = sqlite_vault.seal(own, labels, metrics=["accuracy"], competition=True, private=0.5)
        for number, person in enumerate(sqlite_vault.users.add_from(pairs(own, count), grant=own)):
            with holdout.Vault(sqlite_vault.url, person["token"]) as theirs:
                theirs = theirs.test_set(own)
                theirs.submit(theirs.freeze({"model": number}), predictions(number, labels))
        cup.close()
        with longest_write() as reveal:
            cup.reveal()
        with longest_write() as amendment:
            cup.amend(name=f"{own}-2", reason="One more metric.", metrics=["accuracy", "f1"])
        return reveal.statements, amendment.statements

    assert statements(2) == statements(5)
