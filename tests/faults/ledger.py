"""What clients were told while things went wrong, and the check that the vault stands by it."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pytest

import holdout
from tests.support.data import ROWS
from tests.support.operating import operate

BUDGET = 4


@dataclass
class Told:
    """About one test set, whose budget is `BUDGET`."""

    ids: set = field(default_factory=set)  # of the set, from replies to its seal
    specs: set = field(default_factory=set)
    submissions: list = field(default_factory=list)  # (rows wrong in the file, status, reply)


class Ledger(defaultdict):
    """A `Told` for each name that someone tried to seal."""

    def __init__(self):
        super().__init__(Told)

    def check(self, server, folder):
        """No score is lost or given twice, no look is skipped or overspent, and exports verify."""
        totals = Counter()
        with server.admin() as admin:
            sealed, key = {it["name"] for it in admin.test_sets()}, admin.key()
            assert {name for name, told in self.items() if told.ids} <= sealed, "a set is lost"
            assert sealed <= set(self), "a set appeared that nobody sent whole"
            for name in sealed:
                totals += _check_set(admin.test_set(name), self[name], key, folder)
        assert totals["looks"], "nothing was scored, so nothing was tested"
        inspection = operate("check", data=server.data, database=server.database)
        assert inspection.exit_code == 0, inspection.stderr
        return dict(totals)


def _check_set(test_set, told, key, folder):
    assert told.ids <= {test_set.info["id"]}, "a set was sealed twice"
    specs = {spec.hash: spec for spec in test_set.specs()}
    assert told.specs <= set(specs), "a spec is lost"
    stored = {it.hash: _essence(it.result.raw) for it in specs.values() if it.result}

    _check_replies(told, stored)
    looks = sorted({(look, value) for look, _, value in stored.values()})
    assert [look for look, _ in looks] == list(range(1, len(looks) + 1)), "a look is skipped"
    assert len({value for _, value in looks}) == len(looks), "one file cost two looks"
    assert 0 <= test_set.info["looks_left"] == BUDGET - len(looks), "the budget is off"
    if any(reply.get("code") == "budget_spent" for *_, reply in told.submissions):
        assert len(looks) == BUDGET, "a look was refused although it was there"

    _check_evidence(test_set, told, stored, key, folder)
    return Counter(sets=1, submissions=len(stored), looks=len(looks))


def _essence(result):
    return result["look"], result["entry"], result["scores"]["accuracy"]["value"]


def _check_replies(told, stored):
    firsts = Counter(reply["spec"] for _, status, reply in told.submissions if status == 201)
    assert max(firsts.values(), default=1) == 1, "a spec was scored twice"
    for wrong, status, reply in told.submissions:
        if reply.get("code") != "budget_spent":
            result = reply.get("result", reply)
            assert stored.get(result["spec"]) == _essence(result), "a score is lost or changed"
            is_of_this_file = _essence(result)[2] == pytest.approx(1 - wrong / ROWS)
            assert is_of_this_file == (status != 409), "a file got another's score"


def _check_evidence(test_set, told, stored, key, folder):
    files = [test_set.export(folder / "export.json")]
    for number, (*_, reply) in enumerate(told.submissions):
        if "receipt" in reply:
            files.append(folder / f"receipt-{number}.json")
            files[-1].write_text(json.dumps(reply["receipt"]))
    assert holdout.verify(*files, key=key).raw["one_history"]

    leaves = [json.loads(it["leaf"]) for it in json.loads(files[0].read_text())["entries"]]
    logged = [
        (it["spec"], it["look"], it["index"])
        for it in leaves
        if it["action"] == "submit" and it["outcome"] in ("ok", "known")
    ]
    kept = [(spec, look, entry) for spec, (look, entry, _) in stored.items()]
    assert sorted(logged) == sorted(kept), "the log and the scores differ"
