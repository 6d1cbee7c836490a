"""What an operator relies on: one runner for all sets, the queue's depth, backups and stopping."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain

import httpx
import pytest
import sqlalchemy as sa

from holdout_service.settings import Settings
from holdout_service.vault.jobs.vault_runner import runner_token
from holdout_service.vault.startup import open_vault
from tests.support.databases import behind_the_server, empty_database, failing_inserts
from tests.support.operating import operate, serving
from tests.support.processes import forked_server, replicas, wait_until
from tests.support.stand_ins import TEST_ROWS, Held, predictions
from tests.support.uploads import sweep

pytestmark = pytest.mark.heavy


def entries(database):
    with behind_the_server(database) as connection:
        return connection.scalar(sa.text("SELECT count(*) FROM log_entries"))


def test_the_operators_runner_gets_its_role_in_each_sets_log(bench_on, database, tmp_path):
    data = tmp_path / "data"
    with serving(data, database) as admin:
        at, runtime = bench_on(admin), open_vault(Settings(data=data, database=database))
        at.cora.ask("DELETE", f"grants/{at.box.name}")
        assert [note["code"] for note in at.sam.queue(0)["notes"]] == ["no_runner"]
        admin.users.add("vault-runner")
        with closing(runtime.database), runner_token(runtime) as secret:
            own = at.with_token(secret)
            assert at.sam.queue(0)["notes"] == []
            own.lease().finish()
            assert at.sam.queue(0)["result"]["ran"]["runner"] == "vault-runner-2"
            assert at.verified(tmp_path)["run"] == 1

            at.cora.ask("DELETE", "grants/vault-runner-2")
            at.sam.queue(1)
            before = entries(database)
            assert own.lease() is None
            assert entries(database) == before
        assert own.send("GET", "/me").status_code == 401


def test_the_metrics_count_the_queue_by_environment(bench_on, database, tmp_path):
    def depths():
        lines = httpx.get(f"{admin.url}/metrics", trust_env=False).text.splitlines()
        return {line for line in lines if line.startswith("holdout_jobs")}

    def line(environment, state, count):
        return f'holdout_jobs{{environment="{environment}",state="{state}"}} {count}.0'

    with serving(tmp_path / "data", database) as admin:
        idle = {line("default", "queued", 0), line("default", "running", 0)}
        assert depths() == idle
        at = bench_on(admin)
        for seed in range(3):
            at.sam.queue(seed, runs_in="gpu")
        assert at.box.lease() is None
        at.box.lease("gpu")
        assert depths() == idle | {line("gpu", "queued", 2), line("gpu", "running", 1)}


@pytest.mark.parametrize("table", ["log_entries", "looks", "submissions"])
def test_a_jobs_end_its_look_and_its_entry_commit_together(bench_on, vault, table):
    at = bench_on(vault, looks=1)
    job, held = at.sam.queue(), at.box.lease().reach("test")
    with failing_inserts(vault.database, table):
        assert held.report("test", predictions(TEST_ROWS)).is_server_error
    assert (at.sam.job(job)["state"], at.sam.looks()) == ("running", (0, 1, 0))
    assert held.report("test", predictions(TEST_ROWS)).json()["state"] == "scored"
    assert at.sam.looks() == (1, 0, 0)


def test_a_backup_holds_jobs_their_logs_and_their_bundles(bench_on, database, tmp_path):
    data, new, backup = tmp_path / "data", tmp_path / "new", tmp_path / "backup"
    with serving(data, database) as admin:
        at = bench_on(admin)
        scored, waiting = at.run(at.sam, 0), at.sam.queue(1)
        sweep(data, database)
        assert operate("backup", "--out", backup, data=data, database=database).exit_code == 0
    new.mkdir()
    shutil.copy(data / "vault.key", new)
    with empty_database("sqlite" if "sqlite" in database else "postgres", new) as restored:
        assert operate("restore", backup, data=new, database=restored).exit_code == 0
        with serving(new, restored) as at.admin:
            sam, box = (
                at.with_token(at.admin.tokens.create(user=user.name)["token"])
                for user in (at.sam, at.box)
            )
            assert sam.get(f"jobs/{scored['id']}/logs")["steps"][1]["log"] == "log of rehearsal"
            held = box.lease()
            assert box.send("GET", f"{held.path}/bundle").content == b"a bundle"
            held.finish(shift=1)
            assert sam.job(waiting)["result"]["look"] == 2
            sam.queue(2)
        assert operate("check", data=new, database=restored).exit_code == 0

        with behind_the_server(restored) as connection:
            connection.execute(sa.text("UPDATE jobs SET outcome = logs, upload_id = NULL"))
            connection.execute(sa.text("UPDATE submissions SET ran = NULL"))
        checked = operate("check", data=new, database=restored)
        for fault in ("the logs of the job", "the bundle of the job", "not the logged one"):
            assert fault in checked.output


def test_waiting_requests_answer_on_news_and_when_the_server_stops(bench_on, tmp_path):
    def wait_for_lease(**options):
        offer = {"environments": {"default": "x"}, "wait": 50}
        return at.box.send("POST", "/leases", json=offer, **options)

    with forked_server(tmp_path) as server, server.admin() as admin, ThreadPoolExecutor() as pool:
        at = bench_on(admin)
        with pytest.raises(httpx.ReadTimeout):
            wait_for_lease(timeout=0.3)
        wait_until(lambda: "/leases" in httpx.get(f"{server.url}/metrics").text, "it to give up")
        job = at.sam.queue(0)
        assert at.sam.get(f"jobs/{job['id']}", wait=0.5)["progress"] == "queued"

        news = pool.submit(at.sam.get, f"jobs/{job['id']}", wait=50, seen="queued")
        at.box.lease()
        assert news.result(40)["progress"] == "running:prepare"
        leasing = pool.submit(wait_for_lease)
        second = at.sam.queue(1)
        assert leasing.result(40).json()["job"] == second["id"]

        idle = pool.submit(wait_for_lease)
        at.sam.get(f"jobs/{job['id']}", wait=1)
        server.process.terminate()
        assert idle.result(40).status_code == 204


def test_two_replicas_give_each_job_one_lease_one_score_and_one_look(bench_on, tmp_path):
    def through(server, user):
        other = at.with_token(user.http.headers["Authorization"].split()[1], user.name)
        other.http.base_url = f"{server.url}/api/v1"
        return other

    def queue(number):
        sender = senders[number % 2]
        return sender.send("POST", "jobs", json=sender.request_for(number // 2)).json()

    def drain(number):
        """Each lease is taken from one replica, and its last step is reported to both at once."""
        leased = []
        while held := boxes[number % 2].lease():
            leased.append(held.lease["job"])
            held.runner = boxes[1 - number % 2]
            shift = held.reach("test").fetch("test", "pipeline.json").json()["seed"]
            output = predictions(TEST_ROWS, shift)
            reports = [pool.submit(Held(box, held.lease).report, "test", output) for box in boxes]
            assert [report.result().json()["state"] for report in reports] == ["scored"] * 2
        return leased

    with (
        empty_database("postgres", tmp_path) as database,
        replicas(tmp_path, database, 2) as servers,
        servers[0].admin() as admin,
        ThreadPoolExecutor(16) as pool,
    ):
        at = bench_on(admin, looks=10)
        at.sam.upload()
        senders, boxes = ([through(each, user) for each in servers] for user in (at.sam, at.box))
        replies = list(pool.map(queue, range(24)))
        queued = Counter(reply.get("id") or reply["code"] for reply in replies)
        assert queued.pop("budget_spent") == 4
        assert (list(queued.values()), at.sam.looks()) == ([2] * 10, (0, 10, 0))

        assert sorted(chain(*pool.map(drain, range(4)))) == sorted(queued)
        jobs = at.cora.get("jobs")["items"]
        assert sorted(job["result"]["look"] for job in jobs) == list(range(1, 11))
        assert (at.sam.looks(), at.verified(tmp_path)["run"]) == ((10, 0, 0), 10)
