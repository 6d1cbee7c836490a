"""An honest vault's receipts and exports verify, and show no more than their reader may see."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

import holdout
from holdout_service.store.schema import BlobChunk
from holdout_service.vault.evidence import export as exporting
from tests.leaks.exam import Exam
from tests.proofs import tampering
from tests.support.clients import http
from tests.support.data import LABELS, predictions, score
from tests.support.messages import refused_with


@pytest.fixture
def facts(tmp_path):
    def of(evidence, **options):
        path = tmp_path / "evidence.json"
        if isinstance(evidence, holdout.Receipt):
            return holdout.verify(evidence.save(path)).raw["files"][0]
        return holdout.verify(evidence.export(path, **options)).raw["files"][0]

    return of


def cup(vault, name, new_user, **options):
    host = vault.seal(name, LABELS, metrics=["accuracy"], competition=True, **options)
    users = [new_user(vault, prefix) for prefix in ("own", "rival")]
    host.grant([user.name for user in users], "submitter")
    return host, *(user.test_set(name) for user in users)


def test_a_submission_yields_a_receipt_for_its_result(vault, name, facts):
    test_set = vault.seal(name, LABELS, metrics=["accuracy"])
    result = score(test_set, 7, name="seven")
    told = facts(result.receipt)
    assert (told["test_set"], told["spec"], told["name"]) == (name, result.spec, "seven")
    assert (told["look"], told["scores"]) == (1, result.raw["scores"])
    assert told["frozen_at"] < told["scored_at"] == told["until"]
    assert "receipt" not in result.raw
    assert list(test_set.log(action="receipt")) == []

    score(test_set, 8)
    assert score(test_set, 7).receipt == test_set.receipt("seven") == result.receipt
    assert [entry["spec"] for entry in test_set.log(action="receipt")] == [result.spec]
    first = test_set.submit("seven", predictions(9), if_scored="return")
    assert first.receipt == result.receipt
    with refused_with(holdout.NotFound, cause="no_score"):
        test_set.receipt(test_set.freeze({"unscored": True}))


@pytest.mark.parametrize(
    ("options", "withheld"),
    [({"release": "deferred"}, "scores"), ({"private": 0.5}, "private_scores")],
)
def test_withheld_scores_stay_sealed_until_the_reveal(sqlite_vault, name, facts, options, withheld):
    test_set = sqlite_vault.seal(name, LABELS, metrics=["accuracy"], **options)
    result = score(test_set, 7)
    assert facts(result.receipt)[withheld] is facts(test_set.receipt(result.spec))[withheld] is None
    assert facts(test_set)["sealed_scores"] == 1
    test_set.close()
    test_set.reveal()
    assert facts(test_set.receipt(result.spec))[withheld] == score(test_set, 7).raw[withheld] != {}
    assert facts(test_set)["sealed"] == 0


def test_an_entrant_gets_no_rivals_leaf_before_the_reveal(vault, name, new_user, facts, tmp_path):
    host, own, rival = cup(vault, name, new_user, private=0.5, looks=1)
    secret, rivals_name = score(rival, 9, name="secret-sauce"), rival.info["entrant"]
    host.top_up(1, reason="for the rival", entrant=rivals_name)
    host.top_up(1, reason="for all")
    receipts = [str(score(own, wrong).receipt) for wrong in (3, 4)]

    told = facts(own)
    assert (told["kind"], told["looks"], told["top_ups"]) == ("extract", 2, 1)
    text = "".join([own.export(tmp_path / "own.json").read_text(), *receipts])
    assert not any(it in text for it in (rivals_name, secret.spec, "secret-sauce"))
    with pytest.raises(holdout.NotFound):
        own.receipt(secret.spec, entrant=rivals_name)
    assert facts(host.receipt(secret.spec, entrant=rivals_name.upper()))["name"] == "secret-sauce"

    host.close()
    host.reveal()
    told = facts(own)
    assert (told["kind"], told["looks"], told["sealed_scores"]) == ("export", 3, 0)
    text = own.export(tmp_path / "later.json").read_text()
    assert "secret-sauce" not in text
    assert r"{\"wrong\":9}" not in text
    assert r"{\"wrong\":3}" in text
    assert holdout.verify(tmp_path / "own.json", tmp_path / "later.json").raw["one_history"]


def test_a_leaf_has_the_version_that_its_entry_needs(sqlite_vault, name, new_user, facts):
    host = Exam.seal(sqlite_vault, name, competition=True).test_set
    user = new_user(sqlite_vault)
    host.grant(user.name, "submitter")
    exam = Exam(user.test_set(name))
    exam.score("leaky", 0)
    exam.find_later("leaky", 200)
    exam.score("honest", 40)
    assert facts(exam.test_set.receipt("leaky"))["leak"]["rows"] == 200
    assert [leak["rows"] for leak in facts(exam.test_set)["leaks"]] == [200]
    for step in (host.close, host.reveal, host.retire):
        step()
    assert facts(host)["leaks"] == facts(host, labels=True)["leaks"]

    leaves = [json.loads(entry["leaf"]) for entry in host.log()]
    later = [(leaf["action"], leaf["version"]) for leaf in leaves if leaf["version"] != 1]
    assert later == [("mark_leak", 2), ("export", 2)]


def test_labels_are_exported_only_by_a_retired_sets_custodian(
    sqlite_vault, name, new_user, facts, tmp_path
):
    host, own, _ = cup(sqlite_vault, name, new_user)
    score(own, 3)
    for step in (host.close, host.reveal, host.retire):
        with refused_with(holdout.NotAllowed, cause="not_retired"):
            host.export(tmp_path / "out" / "labels.json", labels=True)
        step()
    with refused_with(holdout.NotAllowed, cause="not_custodian"):
        own.export(tmp_path / "out" / "labels.json", labels=True)
    assert list(tmp_path.glob("out/*")) == []
    assert (facts(host)["parts"], facts(host, labels=True)["parts"]) == (0, 3)


def test_plans_and_amendments_verify(vault, name, new_user, facts):
    host, own, rival = cup(vault, name, new_user, private=0.5, looks=4)
    own.make_plan({"a": {"wrong": 1}, "b": {"wrong": 2}})
    held = score(own, 1)
    assert facts(held.receipt)["scores"] is None
    score(own, 2)
    assert facts(own.receipt(held.spec))["scores"] is not None
    rival.make_plan({"a": {"wrong": 5}, "b": {"wrong": 6}}, name="given-up")
    score(rival, 5)
    rival.abandon_plan("given-up", reason="no time")
    assert (facts(own)["looks"], facts(rival)["looks"], facts(host)["looks"]) == (2, 1, 3)

    successor = host.amend({"r000": 1 - LABELS["r000"]}, name=f"{name}-2", reason="a wrong label")
    assert (facts(host)["inherited"], facts(successor)["inherited"]) == (0, 3)
    assert facts(successor.receipt(held.spec))["inherited"]
    inherited = holdout.TestSet(own._connection, successor.name)
    assert score(inherited, 3).look == facts(inherited)["looks"] == 3


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(it, marks=pytest.mark.heavy) for it in range(2, 10))]
)
def test_whatever_an_honest_vault_allows_verifies(sqlite_vault, name, new_user, facts, clock, seed):
    rng, admin = random.Random(seed), sqlite_vault
    options = {"competition": True, "private": 0.5} if seed % 3 else {"release": "ladder"}
    host = admin.seal(name, LABELS, metrics=["accuracy"], looks=3, looks_per_day=2, **options)
    users = [new_user(admin) for _ in range(4)]
    teams = [admin.teams.add(f"{name}-{it}")["name"] for it in "ab"]
    names = [*teams, *(user.name for user in users)]
    host.grant(names[:4], "submitter")

    def anyone():
        return holdout.TestSet(rng.choice([*users, admin])._connection, name)

    def later():
        return clock.advance(hours=9) or clock().isoformat()

    steps = [
        *[lambda: score(anyone(), rng.randrange(8))] * 5,
        lambda: anyone().submit({"again": rng.randrange(3)}, predictions(1), freeze=True),
        lambda: anyone().grant(
            rng.choice(names), rng.choice(["submitter", "reviewer", "custodian"])
        ),
        lambda: host.revoke(rng.choice(names)),
        lambda: admin.teams.join(rng.choice(teams), rng.choice(users).name),
        lambda: admin.teams.leave(rng.choice(teams), rng.choice(users).name),
        lambda: anyone().top_up(1, reason="r", entrant=rng.choice([None, *names])),
        lambda: host.disqualify(rng.choice(names), reason="r", undo=rng.random() < 0.5),
        lambda: host.reschedule(reason="r", closes_at=later()[:10] + "T23:00"),
        lambda: anyone().make_plan({"a": {"wrong": rng.randrange(8)}}),
        lambda: anyone().pick({"wrong": rng.randrange(8)}),
        lambda: facts(anyone()),
        later,
    ]
    for step in [*rng.choices(steps, k=70), host.close, host.reveal, *rng.choices(steps, k=10)]:
        try:
            step()
        except holdout.VerificationFailed:
            raise
        except holdout.HoldoutError as error:
            assert error.code != "internal"  # noqa: PT017
    assert facts(host)["looks"] > 0


def test_an_export_is_whole_while_the_log_grows(vault, name, facts, monkeypatch):
    monkeypatch.setattr(exporting, "_PAGE_ENTRIES", 3)
    test_set = vault.seal(name, LABELS, release="deferred")
    with ThreadPoolExecutor(2) as pool:
        scores = [pool.submit(score, test_set, wrong) for wrong in range(8)]
        while not all(it.done() for it in scores):
            facts(test_set)
    assert facts(test_set)["sealed_scores"] == len([it.result() for it in scores])


def test_proofs_go_unlogged_and_refuse_sizes_that_the_log_lacks(sqlite_vault, name, new_user):
    test_set = sqlite_vault.seal(name, LABELS)
    before, path = test_set.checkpoint(), f"/test-sets/{name}/proofs"
    with http(sqlite_vault) as client, http(new_user(sqlite_vault)) as stranger:
        routes = ("inclusion?index=0", "consistency?old=1", "restores")
        assert [client.get(f"{path}/{it}").status_code for it in routes] == [200] * 3
        assert test_set.checkpoint() == before
        assert [stranger.get(f"{path}/{it}").status_code for it in routes] == [404] * 3
        for query, status in {
            "inclusion?index=99": 409,
            "inclusion?index=1&size=1": 422,
            "inclusion?index=-1": 422,
            "consistency?old=1&new=99": 409,
            "consistency?old=2&new=1": 422,
            "consistency?old=0": 422,
        }.items():
            assert client.get(f"{path}/{query}").status_code == status, query


def test_an_export_that_breaks_off_leaves_the_earlier_file(churn, own_vault, tmp_path):
    for step in (churn.close, churn.retire):
        step()
    earlier = churn.export(tmp_path / "out" / "export.json").read_text()
    tampering.run(own_vault.database, sa.update(BlobChunk).values(sealed=bytes(99)))
    with (
        holdout.Vault(own_vault.url, own_vault.token, retries=0) as impatient,
        pytest.raises(holdout.Unreachable),
    ):
        impatient.test_set("churn").export(tmp_path / "out" / "export.json", labels=True)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == [earlier]
    assert list(json.loads(earlier)) == ["format", "checkpoint", "entries"]
