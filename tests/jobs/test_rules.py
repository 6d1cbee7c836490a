"""Jobs among plans, budgets, deadlines, amendments and sent files."""

import pytest

from tests.support.stand_ins import TEST_ROWS, predictions, refusal

UNDER_WAY = ("conflict", "job_under_way")


@pytest.mark.heavy
def test_a_job_counts_when_it_was_queued(bench, clock, tmp_path):
    clock.set("2031-05-01T23:59:00Z")
    at = bench(competition=True, private=0.5, looks_per_day=1, closes_at="2031-05-02T00:00:30Z")
    first = at.sam.queue(0, runs_in="slow")
    assert at.sam.cannot_queue(1)[0] == "budget_spent"
    clock.advance(seconds=1)
    at.run(at.tia, 0)
    clock.advance(seconds=60)
    at.box.lease("slow").finish()
    assert [line["entrant"] for line in at.cora.get("leaderboard")["items"]] == [
        at.sam.name,
        at.tia.name,
    ]
    second = at.sam.queue(1)

    clock.advance(seconds=60)
    assert at.tia.cannot_queue(1)[0] == "closed"
    at.cora.post("close")
    assert at.cora.refused("POST", "reveal") == UNDER_WAY
    at.box.lease().finish(shift=1)
    at.cora.post("reveal")
    assert [at.sam.job(job)["result"]["look"] for job in (first, second)] == [1, 2]
    assert at.verified(tmp_path)["run"] == 3


@pytest.mark.heavy
def test_a_file_never_looks_run_whatever_its_pipeline_claims(bench, tmp_path):
    at = bench()
    bundle = at.sam.request_for(fit="fit")["bundle"]
    spec = at.sam.post("specs", pipeline={"bundle": bundle})["hash"]
    job, file = at.sam.post("jobs", spec=spec), predictions(TEST_ROWS)
    assert at.sam.refused("PUT", f"submissions/{spec}", content=file) == UNDER_WAY
    assert at.tia.refused("POST", f"jobs/{job['id']}/cancel")[0] == "not_allowed"
    at.sam.post(f"jobs/{job['id']}/cancel")

    assert at.sam.ask("PUT", f"submissions/{spec}", content=file)["ran"] is None
    assert at.sam.get("leaderboard")["items"][0]["ran"] is None
    assert at.verified(tmp_path, f"receipts/{spec}")["ran"] is None
    assert at.verified(tmp_path)["fitted_and_run"] == 0
    assert at.sam.refused("POST", "jobs", json={"spec": spec})[0] == "already_scored"


@pytest.mark.heavy
def test_a_plans_jobs_take_its_looks_and_release_its_scores_together(bench_on_each, tmp_path):
    at = bench_on_each(looks=2)
    sam, bundle = at.sam, {"digest": at.sam.upload(), "command": "predict"}
    arms = {"a": {"bundle": bundle}}
    own = sam.post("jobs", bundle=bundle, pipeline={"seed": 1})
    assert sam.refused("POST", "plans", json={"arms": arms, "seeds": [1]}) == UNDER_WAY
    sam.post(f"jobs/{own['id']}/cancel")

    runs = sam.post("plans", arms=arms, seeds=[1, 2], name="p")["runs"]
    sam.post("jobs", spec=runs[0]["spec"])
    at.box.lease().crash()
    jobs = [sam.post("jobs", spec=run["spec"]) for run in runs]
    assert sam.looks() == (0, 2, 0)
    assert sam.refused("POST", "plans/p/abandon", json={"reason": "r"}) == UNDER_WAY
    at.box.lease().finish()
    assert sam.job(jobs[0])["result"]["withheld"] == "plan"
    assert at.verified(tmp_path, f"receipts/{runs[0]['spec']}")["ran"]["runner"] == at.box.name
    at.box.lease().finish(shift=1)
    assert all(sam.job(job)["result"]["scores"] for job in jobs)
    assert (sam.looks(), at.verified(tmp_path)["run"]) == ((2, 0, 0), 2)
    ran = {"runner": at.box.name, "bundle": bundle["digest"], "environment": "sha256:env"}
    assert [run["ran"] for run in sam.get("plans/p")["runs"]] == [ran | {"fitted": False}] * 2


def test_a_bundle_is_kept_for_a_spec_that_has_yet_to_run_it(bench_on_each):
    at, kept = bench_on_each(), ("conflict", "bundle_frozen")
    sam = at.sam

    def naming(content):
        return {"bundle": {"digest": sam.upload(content), "command": "predict"}}

    def deleting(pipeline, **query):
        return sam.refused("DELETE", f"/uploads/{pipeline['bundle']['digest']}", params=query)

    frozen, planned, unwanted, late = map(naming, (b"a", b"b", b"c", b"d"))
    specs = [sam.post("specs", pipeline=it)["hash"] for it in (frozen, unwanted, late)]
    (run,) = sam.post("plans", arms={"a": planned}, name="p")["runs"]
    assert deleting(frozen) == deleting(planned) == deleting(unwanted) == kept
    assert deleting(unwanted, force=True) == (None, None)

    for spec in specs[0], run["spec"]:
        sam.post("jobs", spec=spec)
        at.box.lease().crash("rehearsal")
    assert (deleting(frozen), deleting(planned)) == ((None, None), kept)
    sam.post("plans/p/abandon", reason="r")
    assert (deleting(planned), deleting(late)) == ((None, None), kept)
    at.cora.post("close")
    assert deleting(late) == (None, None)
    assert sam.get("/uploads")["items"] == []


@pytest.mark.heavy
def test_a_plan_buys_no_further_failures(bench, tmp_path):
    at = bench(looks=2)
    arms = {"a": {"bundle": {"digest": at.sam.upload(), "command": "predict"}}}
    failing, other = (run["spec"] for run in at.sam.post("plans", arms=arms, seeds=[1, 2])["runs"])
    at.sam.post("jobs", spec=other, runs_in="slow")
    for _ in range(4):
        at.sam.post("jobs", spec=failing)
        at.box.lease().crash()
    assert at.sam.refused("POST", "jobs", json={"spec": failing})[0] == "budget_spent"
    assert at.box.lease("slow").finish()["state"] == "scored"
    at.cora.post("top-ups", looks=1, reason="r")
    at.sam.post("jobs", spec=failing)
    assert at.box.lease().finish(shift=1)["state"] == "scored"
    assert (at.sam.looks(), at.verified(tmp_path)["looks"]) == ((3, 0, 0), 2)


@pytest.mark.heavy
def test_an_amendment_waits_for_jobs_and_refunds_no_failure(bench_on_each, name, tmp_path):
    at = bench_on_each(looks=3)
    scored = at.run(at.sam, 0, fit="fit", name="a")
    for _ in range(3):
        at.fail(at.sam, 1)
    at.sam.queue(1)
    assert refusal(at.amend(f"{name}-2")) == UNDER_WAY
    at.box.lease().crash()
    assert at.amend(f"{name}-2").is_success

    at.move_to(f"{name}-2")
    again = at.sam.queue(0, fit="fit")
    assert (again["replayed"], again["result"]["ran"]) == (True, scored["result"]["ran"])
    assert at.cora.get("jobs", state="failed")["items"][0]["failure"]["cause"] == "inherited"
    assert at.verified(tmp_path, "receipts/a")["ran"] == scored["result"]["ran"]
    assert at.sam.looks() == (2, 0, 1)
    assert at.run(at.sam, 1, shift=1)["result"]["look"] == 2
    history = at.verified(tmp_path)
    assert (history["fitted_and_run"], history["run"], history["declared"]) == (1, 1, 0)
    sealed = at.verified(tmp_path, user=at.sam)
    assert (sealed["scored"], sealed["fitted_and_run"], sealed["declared"]) == (2, 0, 0)


@pytest.mark.heavy
def test_a_refused_job_freezes_and_reserves_nothing(bench):
    at = bench(dev=0)
    sam, bundle = at.sam, {"digest": at.sam.upload(), "command": "predict"}
    for request, expected in [
        ({}, ("invalid_pipeline", None)),
        ({"pipeline": {"model": 1}}, ("invalid_pipeline", None)),
        ({"bundle": bundle, "pipeline": {"bundle": "mine"}}, ("invalid_pipeline", None)),
        ({"pipeline": {"bundle": bundle | {"command": "a\0b"}}}, ("invalid_pipeline", None)),
        ({"bundle": bundle, "spec": "a"}, ("invalid_request", None)),
        ({"bundle": bundle, "runs_in": "Two words"}, ("invalid_request", None)),
        ({"bundle": bundle | {"digest": "0" * 64}}, ("not_found", "no_bundle")),
        ({"bundle": bundle, "on": "dev"}, ("not_found", "no_part")),
    ]:
        assert sam.refused("POST", "jobs", json=request) == expected, request
    assert at.tia.refused("POST", "jobs", json={"bundle": bundle}) == ("not_found", "no_bundle")
    assert (sam.get("specs")["items"], sam.get("jobs")["items"], sam.looks()[1]) == ([], [], 0)
    sam.queue()
    assert at.box.lease().steps == ["prepare", "test"]


@pytest.mark.heavy
def test_a_leak_that_is_found_while_a_job_waits_marks_its_score(bench, tmp_path):
    at = bench()
    job = at.sam.queue()
    rows = "id,x\n" + "\n".join(f"{row['id']},{row['x']}" for row in TEST_ROWS)
    at.sam.ask("POST", "leak-checks", params={"spec": job["spec"]}, content=rows)
    at.box.lease().finish()
    assert at.sam.job(job)["result"]["leak"]["ranked"] is False
    assert len(at.verified(tmp_path)["leaks"]) == 1


@pytest.mark.heavy
def test_jobs_are_listed_newest_first_in_pages_that_new_ones_do_not_shift(bench_on_each):
    at = bench_on_each()
    ids = [at.sam.queue(seed)["id"] for seed in range(3)]
    at.box.lease()
    first = at.sam.get("jobs", limit=2)
    assert [(job["id"], job["ahead"]) for job in first["items"]] == [(ids[2], 1), (ids[1], 0)]
    assert [note["code"] for note in at.sam.queue(3, runs_in="gpu")["notes"]] == ["new_environment"]
    rest = at.sam.get("jobs", limit=2, cursor=first["next_cursor"])
    assert ([job["id"] for job in rest["items"]], rest["next_cursor"]) == (ids[:1], None)
    counts = [len(at.sam.get("jobs", state=state)["items"]) for state in ("queued", "running")]
    assert counts == [3, 1]
