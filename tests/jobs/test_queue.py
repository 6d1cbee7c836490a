"""A job's way from the queue to its one score, with a plain HTTP stand-in for the runner."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import pytest

from tests.support.stand_ins import TEST_ROWS, predictions, refusal

LOST = ("conflict", "lease_lost")


def test_a_fitted_job_is_scored_once_and_an_outsider_can_verify_how(bench_on, vault, tmp_path):
    at = bench_on(vault, looks=2, digits="full")
    sam, box = at.sam, at.box
    job = sam.queue(7, fit="fit", name="mine")
    pipeline = {"bundle": {"command": "predict", "digest": sam.digest, "fit": "fit"}, "seed": 7}
    frozen = json.dumps(pipeline, separators=(",", ":"))
    assert job["spec"] == f"sha256:{hashlib.sha256(frozen.encode()).hexdigest()}"
    assert (job["state"], sam.looks()) == ("queued", (0, 1, 1))
    assert sam.queue(7, fit="fit")["id"] == job["id"]

    held = box.lease()
    assert held.steps == ["prepare", "fit", "rehearsal", "test"]
    assert box.lease() is None
    assert box.send("GET", f"{held.path}/bundle", headers={"Range": "bytes=2-"}).text == "bundle"
    assert refusal(held.fetch("test")) == ("conflict", "wrong_step")
    held.reach("fit")
    assert held.fetch("fit", "pipeline.json").text == frozen
    assert held.fetch("fit", "dev.csv").text == sam.send("GET", "dev").text
    assert held.fetch("fit", "inputs.csv").status_code == 404
    held.report("fit")
    assert list(held.rows("rehearsal")[0]) == ["id", "x"]
    held.report("rehearsal", predictions(held.rows("rehearsal")))
    output = predictions(held.rows("test"))
    for _ in range(2):
        assert held.report("test", output).json() == {"next": None, "state": "scored"}

    again = sam.queue(7, fit="fit")
    result, mae = again["result"], fmean(abs(row["x"] - row["y"]) for row in TEST_ROWS)
    ran = {"runner": box.name, "bundle": sam.digest, "environment": "sha256:env", "fitted": True}
    assert (again["id"], again["replayed"], sam.looks()) == (job["id"], True, (1, 0, 1))
    assert result["scores"]["mae"]["value"] == pytest.approx(mae)
    assert (result["scored_by"], result["scored_at"]) == (sam.name, job["queued_at"])
    assert result["ran"] == sam.get("leaderboard")["items"][0]["ran"] == ran
    assert at.verified(tmp_path, "receipts/mine")["ran"] == ran
    history = at.verified(tmp_path)
    assert (history["scored"], history["fitted_and_run"], history["run"]) == (1, 1, 0)
    assert sam.refused("DELETE", f"/uploads/{sam.digest}") == ("conflict", "bundle_in_use")


def test_a_lapsed_lease_goes_to_another_runner_and_its_late_answer_is_refused(bench_on_each, clock):
    at = bench_on_each()
    job, other = at.sam.queue(), at.user("other", "runner")
    first = at.box.lease().reach("test")
    clock.advance(seconds=59)
    assert first.beat().is_success
    clock.advance(seconds=59)
    assert other.lease() is None
    clock.advance(seconds=2)
    assert at.sam.job(job)["state"] == "queued"
    assert refusal(first.report("test", predictions(TEST_ROWS))) == LOST

    second = other.lease().reach("test")
    assert refusal(first.report("test", predictions(TEST_ROWS))) == refusal(first.beat()) == LOST
    assert at.box.refused("GET", f"{second.path}/steps/test/inputs/inputs.csv") == LOST
    second.report("test", predictions(TEST_ROWS))
    assert at.sam.job(job)["result"]["ran"]["runner"] == other.name
    assert at.sam.looks()[:2] == (1, 0)


@pytest.mark.heavy
def test_racing_submitters_and_runners_spend_each_look_once(bench_on_each, tmp_path):
    at = bench_on_each(looks=3)
    requests = [at.sam.request_for(seed % 4) for seed in range(8)]

    def drain(shift):
        return [held.finish(shift + 10 * n) for n, held in enumerate(iter(at.box.lease, None))]

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda body: at.sam.send("POST", "jobs", json=body), requests))
        finished = sum(map(len, pool.map(drain, range(4))))

    assert sorted(reply.status_code for reply in replies) == [200] * 3 + [201] * 3 + [409] * 2
    assert finished == 3
    assert sorted(job["result"]["look"] for job in at.sam.get("jobs")["items"]) == [1, 2, 3]
    assert at.verified(tmp_path)["looks"] == 3


def test_a_dev_job_is_fitted_without_the_dev_rows_and_spends_nothing(bench):
    at = bench(digits="full")
    job, held = at.sam.queue(fit="fit", on="dev"), at.box.lease()
    assert held.steps == ["prepare", "fit", "rehearsal"]
    assert held.reach("fit").rows("fit", "dev.csv") == []
    assert len(held.rows("fit", "train.csv")) == 60
    held.finish()

    dev = [line.split(",") for line in at.sam.send("GET", "dev").text.splitlines()[1:]]
    mae = fmean(abs(float(x) - float(y)) for _, x, y in dev)
    assert at.sam.job(job)["dev"]["scores"]["mae"]["value"] == pytest.approx(mae)
    assert at.sam.queue(fit="fit", on="dev")["replayed"]
    assert (at.sam.looks()[:2], at.sam.get()["dev_checks"]) == ((0, 0), 1)
    assert at.sam.get("specs")["items"] == []
    at.sam.ask("DELETE", f"/uploads/{at.sam.digest}")


@pytest.mark.heavy
def test_entrants_take_turns(bench_on_each):
    at = bench_on_each()
    jobs = [at.sam.queue(seed) for seed in range(3)] + [at.tia.queue(seed) for seed in (3, 4)]
    order = [held.lease["job"] for held in iter(at.box.lease, None)]
    assert order == [jobs[place]["id"] for place in (0, 3, 1, 4, 2)]


def test_a_token_for_one_set_sends_a_bundle_and_has_it_run(bench):
    b = bench()
    limited = b.with_token(b.sam.post("/tokens", test_set=b.name)["token"])
    assert b.run(limited, 1)["state"] == "scored"
