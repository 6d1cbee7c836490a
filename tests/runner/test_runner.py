"""The runner with a real vault."""

import os
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import psutil
import pytest

from holdout import Vault
from holdout._runner.leases import HeldLease
from holdout_service.settings import Settings
from holdout_service.testing import temporary_vault
from holdout_service.vault.jobs.vault_runner import runner_token
from holdout_service.vault.startup import open_vault
from tests.runner.scene import MARKER, PREDICT, hidden_set
from tests.support.operating import serving
from tests.support.runners import (
    alive,
    nap,
    require_bubblewrap,
    run_jobs,
    runner_for,
    runner_process,
    running_runner,
    wait_until,
)
from tests.support.servers import free_port, running_server, server_command


@pytest.fixture
def scene(sqlite_vault, name, new_user, tmp_path):
    return hidden_set(sqlite_vault, name, new_user, tmp_path)


def job_files(folder):
    return [path for path in folder.glob("runs/*/*") if path.suffix != ".claim"]


def test_each_step_sees_its_own_inputs_and_only_what_fit_wrote(scene):
    look = "ls . /input /output /tmp/kept 2>&- | xargs"
    job = scene.queue(
        f"{look}; cat /input/inputs.csv | tee kept /tmp/kept; {PREDICT}",
        fit=f"{look}; touch weights /output/dropped",
    )

    with runner_for(scene.box) as runner:
        assert runner.run_next()
        assert not job_files(runner._workspace.folder)

    logs, ran = scene.logs(job), scene.job(job)["result"]["ran"]
    assert (ran["runner"], ran["fitted"]) == (scene.box.name, True)
    assert "train.csv" in logs["fit"]
    assert "inputs" not in logs["fit"]
    for step in "rehearsal", "test":
        seen = logs[step].partition("\n")[0]
        assert seen == ".: README weights /input: inputs.csv inputs.parquet pipeline.json /output:"
    test_row = logs["test"].splitlines()[-1]
    assert MARKER in test_row
    assert test_row not in str(scene.logs(job, scene.ada))


def test_bad_bundles_fail_alone_and_a_bundle_is_fetched_once(scene, monkeypatch):
    fetched, fetch = [], HeldLease.fetch_bundle
    monkeypatch.setattr(HeldLease, "fetch_bundle", lambda *given: fetched.append(fetch(*given)))
    address = urlsplit(scene.box.url).hostname, urlsplit(scene.box.url).port
    call_home = f'python -S -c "import socket; socket.socket().connect({address})"'
    jobs = {
        "bad_bundle": scene.queue(files={"../out": ""}),
        "crashed": scene.queue(f"{call_home} && {PREDICT}"),
        "no_output": scene.queue("true"),
    }
    good = scene.queue()

    assert run_jobs(scene.box) == 4

    assert [scene.job(job)["failure"]["cause"] for job in jobs.values()] == list(jobs)
    assert scene.job(good)["result"]["look"] == 1
    assert len(fetched) == 2


@pytest.mark.heavy
def test_heartbeats_keep_a_long_job_and_bring_its_log_and_its_cancel(name, new_user, tmp_path):
    with temporary_vault(job_lease_seconds=2) as vault:
        scene, marker = hidden_set(vault, name, new_user, tmp_path), nap()
        with running_runner(scene.box), running_runner(scene.box):
            long = scene.queue(fit="sleep 4")
            assert scene.job(long, wait=50)["attempts"] == 1

            endless = scene.queue(f"echo begun; sleep {marker}")
            wait_until(lambda: scene.logs(endless, scene.ada).get("rehearsal") == "begun\n")
            scene.cancel(endless)
            wait_until(lambda: not alive(marker), seconds=30)


@pytest.mark.heavy
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("kind", ["bubblewrap", "container"])
def test_a_runner_that_ends_leaves_no_process_and_no_input(scene, tmp_path, how, kind, request):
    marker = nap()
    job = scene.queue(f"setsid sleep {marker} & wait")
    place = f"image:{request.getfixturevalue('image')}" if kind == "container" else sys.executable

    with runner_process(scene.box, tmp_path, f"--environment=default={place}") as process:
        wait_until(lambda: alive(marker))
        assert list(tmp_path.rglob("inputs.csv"))
        process.send_signal(how)
        status = process.wait()

    wait_until(lambda: not alive(marker) and not list(tmp_path.glob("runner/runs/*")), seconds=30)
    if how == signal.SIGTERM:
        assert (status, scene.job(job)["state"]) == (0, "queued")


@pytest.mark.heavy
def test_a_job_names_its_environment_and_its_result_has_the_images_id(scene, podman, image):
    job = scene.queue(runs_in="small")
    assert run_jobs(scene.box) == 0

    assert run_jobs(scene.box, small=f"image:{image}") == 1

    listed = subprocess.check_output([podman, "images", "--quiet", "--no-trunc"], text=True)
    assert listed == f"sha256:{scene.job(job)['result']['ran']['environment']}\n"


@pytest.mark.heavy
def test_a_job_outlasts_a_restart_of_the_server(name, new_user, tmp_path):
    port, marker = free_port(), nap()
    with ExitStack() as stack:
        with running_server(tmp_path, port=port) as server:
            vault = stack.enter_context(server.admin())
            scene = hidden_set(vault, name, new_user, tmp_path)
            job = scene.queue(fit=f"sleep {marker}; true")
            stack.enter_context(runner_process(scene.box, tmp_path))
            (sleeper,) = wait_until(lambda: alive(marker))
        sleeper.kill()
        wait_until(lambda: "Waiting for the vault" in (tmp_path / "runner.log").read_text())

        with running_server(tmp_path, port=port):
            ended = scene.job(job, wait=50)

    assert (ended["state"], ended["attempts"]) == ("scored", 1)


@pytest.mark.heavy
def test_a_temporary_vaults_broken_runner_fails_the_job(name, new_user, tmp_path, monkeypatch):
    require_bubblewrap()
    monkeypatch.setattr("holdout._runner.jobs.Job.run", lambda _: 1 / 0)
    with temporary_vault(with_runner=True) as vault:
        scene = hidden_set(vault, name, new_user, tmp_path)
        assert scene.job(scene.queue(), wait=50)["failure"]["cause"] == "runners_lost"


def runners_of(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if "--until-input-ends" in child.cmdline()]


@pytest.mark.heavy
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_servers_own_runner_is_restarted_and_ends_with_it(name, new_user, tmp_path, how):
    require_bubblewrap()
    secret = secrets.token_hex(8)
    env = {"HOLDOUT_RUNNER_FOLDER": str(tmp_path / "runner"), "AWS_SECRET_ACCESS_KEY": secret}
    with running_server(tmp_path, env=env, options=["--with-runner"]) as server:
        (first,) = wait_until(lambda: runners_of(server))
        variables = first.environ()
        first.kill()
        with server.admin() as vault:
            scene = hidden_set(vault, name, new_user, tmp_path)
            job = scene.queue(f"! ls {server.data}/vault.key && {PREDICT}")
            assert scene.job(job, wait=50)["result"]["ran"]["runner"] == "vault-runner"
        (second,) = runners_of(server)
        server.process.send_signal(how)
        wait_until(lambda: not alive("--until-input-ends", among=[second]), seconds=30)

    assert server.process.returncode == (0 if how == signal.SIGTERM else -how)
    assert secret not in str(variables)
    assert variables["HOLDOUT_TOKEN"] not in server.output.read_text()


@pytest.mark.heavy
def test_a_stopped_server_puts_its_own_runners_job_back(name, new_user, tmp_path):
    require_bubblewrap()
    env = {"HOLDOUT_RUNNER_FOLDER": str(tmp_path / "runner"), "HOLDOUT_JOB_LEASE_SECONDS": "3600"}
    with running_server(tmp_path, env=env, options=["--with-runner"]) as server:
        with server.admin() as vault:
            scene, sleep = hidden_set(vault, name, new_user, tmp_path), nap()
            own, replicas = scene.queue(f"sleep {sleep}"), scene.queue(runs_in="elsewhere")
        runtime = open_vault(Settings(data=server.data))
        with closing(runtime.database), runner_token(runtime) as token:
            with Vault(server.url, token) as other:
                offer = {"environments": {"elsewhere": "x"}}
                other._connection.request("POST", "/leases", body=offer)
            wait_until(lambda: alive(sleep))
            server.process.terminate()
            assert server.process.wait(120) == 0

    with serving(server.data, None) as vault:
        states = {job.id: job.state for job in vault.test_set(name).jobs()}
    assert (states, alive(sleep)) == ({own: "queued", replicas: "running"}, [])


@pytest.mark.heavy
def test_a_server_whose_runner_has_no_sandbox_does_not_start(tmp_path):
    command = server_command(tmp_path / "data", None, f"--port={free_port()}", "--with-runner")
    env = os.environ | {"PATH": str(tmp_path)}

    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    assert done.returncode == 1
    assert "install the package bubblewrap" in done.stderr
