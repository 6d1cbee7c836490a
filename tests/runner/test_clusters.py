"""The files in deploy/ that start runners on a cluster."""

import getpass
import os
import secrets
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML

from tests.runner.scene import PREDICT, hidden_set
from tests.support.programs import require
from tests.support.runners import RUNNER, require_bubblewrap, wait_until
from tests.support.servers import free_port

pytestmark = pytest.mark.heavy

DEPLOY = Path(__file__).parents[2] / "deploy"
SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def test_the_kubernetes_manifest_fits_the_schema():
    import kubernetes_validate

    manifest = YAML(typ="safe").load(DEPLOY / "runner.kubernetes.yaml")
    kubernetes_validate.validate(manifest, "1.33", strict=True)

    manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"]["hostUser"] = False
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(manifest, "1.33", strict=True)


def listening_on(port):
    listening = (each for each in psutil.net_connections() if each.status == "LISTEN")
    return {each.laddr.ip for each in listening if each.laddr.port == port}


@contextmanager
def slurm(folder):
    """A cluster of one node on loopback. Give the variables that lead to it."""
    host = socket.gethostname().partition(".")[0]
    if socket.gethostbyname(host) != "127.0.0.1":
        pytest.skip("Slurm listens where the machine's name leads, and that is not 127.0.0.1")
    ports = {"controller": free_port(), "node": free_port()}
    (folder / "slurm.conf").write_text(
        SLURM_CONF.format(host=host, user=getpass.getuser(), folder=folder, **ports)
    )
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    env = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    munge = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
    with ExitStack() as stack:
        for program, *arguments in munge, ["slurmctld", "-D"], ["slurmd", "-D"]:
            command = [require(program), *arguments]
            daemon = stack.enter_context(subprocess.Popen(command, env=env, cwd=folder))
            stack.callback(daemon.terminate)
            wait_until((folder / "munge.socket").exists)
        for port in ports.values():
            assert wait_until(partial(listening_on, port)) == {"127.0.0.1"}
        yield env


def test_slurm_drains_a_queue(sqlite_vault, name, new_user, tmp_path):
    require_bubblewrap()
    scene = hidden_set(sqlite_vault, name, new_user, tmp_path)
    jobs = [scene.queue(f"{PREDICT} # {number}") for number in range(3)]
    (tmp_path / "holdout-runner").write_text(f'#!/bin/sh\nexec {" ".join(RUNNER)} "$@"\n')
    (tmp_path / "holdout-runner").chmod(0o755)

    with slurm(tmp_path) as env:
        env |= {"HOLDOUT_URL": scene.box.url, "HOLDOUT_TOKEN": scene.box.token}
        env["PATH"] = f"{tmp_path}:{env['PATH']}"
        sbatch = ["sbatch", "--wait", "--array=1-4", DEPLOY / "runner.sbatch", "--folder=runner"]
        subprocess.run(sbatch, env=env, cwd=tmp_path, check=True, timeout=180)

    assert sorted(scene.job(job)["result"]["look"] for job in jobs) == [1, 2, 3]
    printed = "".join(file.read_text() for file in tmp_path.glob("slurm-*.out"))
    assert (printed.count("has ended: scored"), printed.count("No job is queued")) == (3, 1)
