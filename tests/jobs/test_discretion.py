"""A job can print its inputs, or choose how it ends by them. Little of that may get out."""

import json

import pytest
import sqlalchemy as sa

from holdout_service.vault.jobs.leases import MAX_ATTEMPTS
from tests.support.databases import behind_the_server
from tests.support.routes import api_routes
from tests.support.stand_ins import TEST_ROWS, predictions, refusal

MARKER = "quoted-test-row"


def everything_for(user, job):
    paths = ["", "jobs", f"jobs/{job['id']}", f"jobs/{job['id']}/logs", "log", "export", "specs"]
    return "".join(user.send("GET", path).raise_for_status().text for path in paths)


def test_what_the_test_step_says_is_for_custodians_alone(bench, sqlite_vault):
    at = bench()
    reviewer = at.user("rey", "reviewer")
    crash = {"failure": {"cause": "quoted", "message": MARKER}, "exit_status": 77}
    good = predictions(TEST_ROWS)
    with_title = f"# {MARKER}\n" + good.replace("prediction", MARKER)
    jobs = []
    for seed, (output, report) in enumerate(
        [(None, crash), (f"id,y\n{MARKER},1", {}), (with_title, {})]
    ):
        jobs.append(at.sam.queue(seed))
        held = at.box.lease().reach("test")
        held.beat(step="test", log=MARKER)
        held.beat(step="rehearsal", log=MARKER)
        assert MARKER not in at.sam.send("GET", f"jobs/{jobs[-1]['id']}/logs").text
        assert held.report("test", output, log=MARKER, **report).is_success

    crashed, refused, scored = map(at.sam.job, jobs)
    assert crashed["failure"] == refused["failure"]
    assert (crashed["failure"]["cause"], scored["state"]) == ("withheld", "scored")
    assert (scored["started_at"], scored["ended_at"], scored["attempts"]) == (None, None, None)
    assert at.sam.get("log", outcome="refused")["items"] == []
    for job in jobs:
        assert MARKER not in everything_for(at.sam, job) + everything_for(reviewer, job)
        assert at.cora.get(f"jobs/{job['id']}/logs")["steps"][-1]["log"] == MARKER
    logs = at.sam.get(f"jobs/{crashed['id']}/logs")
    assert (logs["steps"][-1]["log"], logs["withheld"]) == ("log of rehearsal", True)
    assert [at.cora.job(job)["failure"]["cause"] for job in jobs[:2]] == ["quoted", "bad_output"]
    assert at.cora.get(f"jobs/{scored['id']}/logs")["steps"][-1]["notes"]
    assert scored["result"]["notes"] == at.run(at.sam, 3, shift=1)["result"]["notes"]
    with behind_the_server(sqlite_vault.database) as connection:
        assert MARKER not in repr(connection.execute(sa.text("SELECT * FROM jobs")).all())


def test_only_three_ends_on_the_test_rows_are_free(bench_on_each, tmp_path):
    at = bench_on_each(looks=2)
    sam, box = at.sam, at.box

    def cancel(user, step):
        job, held = sam.queue(), box.lease().reach(step)
        cancelled = user.post(f"jobs/{job['id']}/cancel")
        assert refusal(held.beat()) == ("conflict", "cancelled")
        return cancelled["failure"]

    job = sam.queue()
    box.lease().reach("rehearsal").report("rehearsal", predictions(TEST_ROWS))
    failure = sam.job(job)["failure"]
    assert (failure["cause"], failure["on_test_rows"]) == ("bad_output", False)
    assert failure["problems"]
    assert cancel(sam, "rehearsal") is cancel(at.cora, "test") is None

    assert not at.fail(sam, 0)["failure"]["cost_look"]
    assert cancel(sam, "test")["on_test_rows"]
    # Having made a runner drop it, a bundle would be cancelled for free.
    job = sam.queue()
    box.ask("DELETE", box.lease().reach("test").path)
    assert not sam.post(f"jobs/{job['id']}/cancel")["failure"]["cost_look"]
    assert sam.looks() == (0, 0, 2)
    assert at.fail(sam, 0)["failure"]["cost_look"]
    assert at.run(sam, 0)["result"]["look"] == 1
    assert (sam.looks(), sam.cannot_queue(1)[0]) == ((2, 0, 0), "budget_spent")
    assert at.verified(tmp_path)["failed_jobs"] == 4


@pytest.mark.parametrize(
    ("is_hidden", "looks"), [(True, 2), pytest.param(False, 1, marks=pytest.mark.heavy)]
)
def test_known_predictions_cost_a_look_where_the_inputs_are_hidden(
    bench, is_hidden, looks, tmp_path, monkeypatch
):
    monkeypatch.setattr("holdout_service.vault.jobs.steps._TICK_SECONDS", 0.001)
    at = bench(hidden_inputs=is_hidden)
    results = [at.run(at.sam, seed)["result"] for seed in range(2)]
    bodies = [entry["body"] for entry in at.sam.get("log", action="score_job")["items"]]
    assert results[1]["look"] == len({body["predictions_fingerprint"] for body in bodies}) == looks
    assert at.sam.looks()[:2] == (looks, 0)
    assert at.verified(tmp_path)["looks"] == looks


@pytest.mark.heavy
def test_a_job_on_hidden_inputs_ends_at_a_half_second(bench, monkeypatch):
    class Time:
        slept = []  # noqa: RUF012
        time, sleep = staticmethod(lambda: 100.125), slept.append

    monkeypatch.setattr("holdout_service.vault.jobs.steps.time", Time)
    at = bench(hidden_inputs=True)
    at.run(at.sam, 0)
    at.fail(at.sam, 1)
    assert Time.slept == [0.375, 0.375]


@pytest.mark.heavy
def test_a_job_that_no_runner_finishes_fails_once(bench_on_each, clock, tmp_path):
    at = bench_on_each()
    job = at.sam.queue()
    for _ in range(MAX_ATTEMPTS):
        held = at.box.lease()
        clock.advance(seconds=61)
    assert at.box.lease() is None
    assert refusal(held.report("prepare")) == ("conflict", "lease_lost")
    assert (at.sam.job(job)["failure"]["cause"], at.sam.looks()[:2]) == ("runners_lost", (0, 0))
    assert len(at.cora.get("log", action="fail_job")["items"]) == 1
    assert at.verified(tmp_path)["failed_jobs"] == 0


def test_a_runner_can_do_nothing_but_run(bench, sqlite_vault):
    at = bench()
    job = at.run(at.sam, 0, name="a")
    values = {"name": at.name, "job": job["id"], "spec": "a", "plan": "p"}
    asked = {}
    for route in api_routes(sqlite_vault.url):
        if route.method == "GET" and "name" in route.placeholders and "lease" not in route.path:
            path = route.path.removeprefix("/api/v1").format_map(values)
            numbers = {name: 1 for name, it in route.parameters("query").items() if it["required"]}
            asked[path] = at.box.send("GET", path, params=numbers).status_code
    assert len(asked) > 20
    assert set(asked.values()) == {403}, asked
    assert at.box.cannot_queue()[0] == "not_allowed"
    assert at.box.get("/test-sets")["items"] == []
    offer = {"environments": {"default": "x"}}
    assert at.sam.refused("POST", "/leases", json=offer) == ("not_allowed", "no_runner")


@pytest.mark.heavy
@pytest.mark.parametrize("competition", [False, True])
def test_nobody_runs_jobs_and_submits_them(bench, competition):
    at = bench(hidden_inputs=True, competition=competition)

    def grant(user, role):
        return at.cora.send("POST", "grants", json={"who": user.name, "role": role}).status_code

    assert grant(at.sam, "runner") == grant(at.box, "submitter") == grant(at.box, "reviewer") == 409
    at.cora.ask("DELETE", f"grants/{at.box.name}")
    assert grant(at.box, "submitter") == 409
    assert grant(at.cora, "runner") == (409 if competition else 200)


@pytest.mark.heavy
def test_a_rival_sees_no_job_and_each_extract_verifies(bench, tmp_path):
    at = bench(competition=True, private=0.5)
    job = at.run(at.sam, 0)
    at.fail(at.tia, 1)
    for path in ("", "/logs", "/bundle"):
        assert at.tia.send("GET", f"jobs/{job['id']}{path}").status_code == 404
    assert at.tia.send("POST", f"jobs/{job['id']}/cancel").status_code == 404
    assert job["id"] not in json.dumps([at.tia.get(path) for path in ("jobs", "log", "export")])
    assert [at.verified(tmp_path, user=user)["run"] for user in (at.sam, at.tia, at.cora)] == [
        1,
        0,
        1,
    ]
    assert at.cora.send("GET", f"jobs/{job['id']}/bundle").content == b"a bundle"


def test_with_no_rows_to_rehearse_on_a_failure_is_free_and_explained(bench, tmp_path):
    at = bench(dev=0, looks=1)
    for _ in range(4):
        job = at.sam.queue()
        at.box.lease().crash(log=MARKER)
    failure = at.sam.job(job)["failure"]
    assert (failure["cause"], failure["on_test_rows"]) == ("crashed", False)
    assert at.cora.get("log", action="fetch_inputs")["items"] == []
    assert at.sam.get(f"jobs/{job['id']}/logs")["steps"][-1]["log"] == MARKER
    (fetch,) = at.cora.get("log", action="fetch_inputs")["items"]
    assert fetch["actor"] == at.sam.name

    scored = at.run(at.sam, 0)
    assert at.sam.get(f"jobs/{scored['id']}/logs")["withheld"]
    assert (scored["result"]["look"], at.verified(tmp_path)["looks"]) == (1, 1)
