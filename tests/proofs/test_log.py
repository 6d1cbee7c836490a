"""Filtering, paging and saving a log."""

import csv
import io
import json
from itertools import islice

from holdout.cli.commands.history import write_log
from tests.support.data import LABELS, score


def test_each_filter_narrows_the_log(vault, name, new_user, clock):
    clock.set("2031-01-01T10:00Z")
    test_set, ada = vault.seal(name, LABELS), new_user(vault, "Ada")
    test_set.grant(ada.name, "submitter")
    score(test_set, 1, name="first")
    clock.set("2031-01-02T10:00Z")
    score(ada.test_set(name), 2)
    clock.set("2031-01-03T10:00Z")

    def found(**filters):
        return [(it["action"], it["look"]) for it in test_set.log(**filters)]

    adas = [("show", None), ("freeze", None), ("submit", 2)]
    assert found(actor=ada.name) == found(actor=ada.name.lower()) == adas
    assert found(since="2031-01-02", until="2031-01-03") == adas
    assert found(since="2031-01-02T11:00+01:00", until="2031-01-03T10:00") == adas
    assert found(action="submit", entrant="everyone") == [("submit", 1), ("submit", 2)]
    assert found(spec="first") == found(spec={"wrong": 1}) == [("freeze", None), ("submit", 1)]
    assert found(outcome="refused") == found(actor="nobody") == found(entrant="nobody") == []


def test_paging_ends_although_each_page_is_logged(vault, name):
    test_set = vault.seal(name, LABELS)
    score(test_set, 1)
    size = int(test_set.checkpoint().split("\n")[1])
    entries = vault._connection.items(f"/test-sets/{name}/log", limit=1)
    assert [it["index"] for it in islice(entries, 50)] == list(range(size))
    size = int(test_set.checkpoint().split("\n")[1])
    entries = vault._connection.items(f"/test-sets/{name}/log", limit=3, newest_first=True)
    assert [it["index"] for it in entries] == list(reversed(range(size)))


def test_saved_logs_keep_text_as_text(sqlite_vault, name, new_user):
    test_set = sqlite_vault.seal(name, LABELS, release="deferred")
    user = new_user(sqlite_vault, '=SUM(1,"é")')
    test_set.grant(user.name, "submitter")
    score(user.test_set(name), 1, note="two\nlines")
    entries, lines, table = list(test_set.log()), io.StringIO(), io.StringIO(newline="")
    assert write_log(entries, lines, "jsonl") == write_log(entries, table, "csv") == len(entries)

    assert list(map(json.loads, lines.getvalue().splitlines())) == entries
    *_, freeze, submit = csv.DictReader(io.StringIO(table.getvalue(), newline=""))
    assert json.loads(freeze["body"])["note"] == "two\nlines"
    assert (submit["actor"], submit["look"], submit["body"]) == (f"'{user.name}", "1", "")
