"""No answer leaves without its log entry. test_every_route.py looks for each one."""

import json
from collections import Counter

import pytest
import sqlalchemy as sa

import holdout
from holdout_service.testing import temporary_vault
from tests.support.clients import http
from tests.support.data import LABELS, predictions, score
from tests.support.databases import behind_the_server, failing_inserts
from tests.support.logs import MONITORING, UNLOGGED
from tests.support.processes import wait_until
from tests.support.routes import api_routes, drafts
from tests.support.scenes import Scene


@pytest.mark.parametrize(
    "vault", ["sqlite", pytest.param("postgres", marks=pytest.mark.heavy)], indirect=True
)
def test_no_route_answers_while_the_log_cannot_be_written(vault):
    routes = [it for it in api_routes(vault.url) if it.word not in UNLOGGED]
    routes = [it for it in routes if it.path not in MONITORING]
    with Scene(vault, competition=True, private=0.5) as scene:
        requests = [draft for route in routes for draft in drafts(route, scene)]
        with failing_inserts(vault.database, "log_entries"):
            replies = [
                draft.send(scene.clients[role])
                for draft in requests
                for role in ("admin", "custodian")
            ]

    assert [it.request for it in replies if not it.is_server_error] == []
    assert not any(scene.name in it.text for it in replies)


@pytest.mark.parametrize("table", ["log_entries", "looks", "submissions", "blob_chunks"])
def test_a_score_its_look_and_its_entry_commit_together(vault, name, table, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # where the client keeps what it could not send
    churn = vault.seal(name, LABELS, metrics=["accuracy"], looks=1)
    spec = churn.freeze({"model": "a"})

    with holdout.Vault(vault.url, vault.token, retries=0) as impatient:
        same = impatient.test_set(name)
        with failing_inserts(vault.database, table), pytest.raises(holdout.HoldoutError) as failure:
            same.submit(spec, predictions(37))

    assert "0.63" not in json.dumps(failure.value.document)
    assert not list(churn.log(action="submit", outcome="ok"))
    result = churn.submit(spec, predictions(10))
    assert (result.look, result.replayed, result.scores["accuracy"].value) == (1, False, 0.9)


def test_a_submissions_entry_names_who_what_and_which_look(vault, name, new_user):
    churn, ada = vault.seal(name, LABELS, metrics=["accuracy"]), new_user(vault)
    churn.grant(ada.name, "submitter")

    result = score(ada.test_set(name), 10)

    (entry,) = churn.log(action="submit")
    assert (entry["actor"], entry["issuer"], entry["look"]) == (ada.name, "admin", 1)
    assert (entry["spec"], entry["token"]) == (result.spec, ada.tokens.list()[0]["id"])
    assert entry["body"]["scores"]["accuracy"]["value"] == 0.9


def counts_in(database, action):
    query = sa.text("SELECT body FROM log_entries WHERE action = :action")
    with behind_the_server(database) as connection:
        return [json.loads(it)["count"] for it in connection.scalars(query, {"action": action})]


def test_failed_logins_and_rate_limited_requests_are_logged_as_counts(database):
    with temporary_vault(database=database, rate_limit=0.001) as vault, http(vault) as client:
        replies = [client.get("/me") for _ in range(20)]
        replies += [client.get("/me", headers={"Authorization": "Bearer no"}) for _ in range(30)]

    assert Counter(it.status_code for it in replies) == {200: 1, 429: 19, 401: 30}
    assert replies[1].headers["Retry-After"].isdigit()
    assert replies[1].json()["limit"] == "HOLDOUT_RATE_LIMIT"
    assert counts_in(database, "failed_logins") == [30]
    assert counts_in(database, "rate_limited") == [19]


def test_counts_are_written_while_serving_and_survive_a_log_that_fails(
    database, monkeypatch, caplog
):
    def failed_writes():
        return sum(record.levelname == "ERROR" for record in caplog.records)

    monkeypatch.setattr("holdout_service.app.FLUSH_SECONDS", 0.01)
    with temporary_vault(database=database) as vault, http(vault) as client:
        with failing_inserts(database, "log_entries"):
            for _ in range(10):
                client.get("/me", headers={"Authorization": "Bearer no"})
            # Or a write that began with only the first few could outlast the failure.
            caplog.clear()
            wait_until(lambda: failed_writes() > 1, "a write of all the counts to fail")
        wait_until(lambda: list(vault.log(action="failed_logins")), "the counts to be written")
        assert counts_in(database, "failed_logins") == [10]
