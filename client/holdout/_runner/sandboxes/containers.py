"""The sandbox for images, GPUs and other systems: a container of Podman's or Docker's."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from holdout._runner.failures import RunnerError
from holdout._runner.sandboxes.base import (
    INIT,
    UNPRIVILEGED,
    VARIABLES,
    Execution,
    Log,
    Running,
    Sandbox,
    resource_limits,
)

# Both engines would hand these on, and they may hold a password.
_PROXIES = [f"{kind}_proxy" for kind in ("http", "https", "ftp", "all", "no")]


def find_engine(named: str | None) -> str:
    for name in [named] if named else ["podman", "docker"]:
        if program := shutil.which(name):
            return program
    raise RunnerError(f"An image needs {named or 'Podman or Docker'}. Install it.")


class Container(Sandbox):
    def __init__(self, engine: str, image: str, name: str, gpus: str | None = None) -> None:
        self._engine, self._image, self._name, self._gpus = engine, image, name, gpus
        self._is_podman = "podman" in Path(engine).name or "podman" in self._call("--version")

    def refresh(self) -> str:
        # Steps name the image by this id, so a tag that moves meanwhile changes nothing.
        self._id = self._call("image", "inspect", "--format={{.Id}}", self._image)
        return self._id.removeprefix("sha256:")

    @contextmanager
    def _start(self, step: Execution, log: Log) -> Iterator[Running]:
        # In two calls: once the runner has died and its cleaner has come by, nothing can start.
        self._call("create", *self._arguments(step))
        process = subprocess.Popen(
            [self._engine, "start", "--attach", self._name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=step.input.parent,  # Podman leaves a file there when memory runs out.
            start_new_session=True,
        )
        try:
            yield Running(process)
            # The status of `start` may be the engine's own, which is no fault of the bundle's.
            state = "inspect", "--format={{.State.Status}}", self._name
            if process.returncode and self._call(*state) in ("created", "configured"):
                raise RunnerError(f"The container did not start. {log}")
        finally:
            assert process.stdout is not None
            process.stdout.close()
            try:
                self._call("rm", "--force", "--volumes", self._name)
            finally:
                # Only now: if it is killed in mid-start, the engine loses track of the container.
                process.kill()
                process.wait()

    def _arguments(self, step: Execution) -> list[str]:
        limits, is_root = step.limits, os.getuid() == 0
        user = f"{UNPRIVILEGED}:{UNPRIVILEGED}" if is_root else f"{os.getuid()}:{os.getgid()}"
        words = [f"--name={self._name}", f"--user={user}", "--hostname=job", "--pull=never"]
        words += ["--network=none", "--read-only", "--cap-drop=ALL", "--no-healthcheck"]
        words += ["--security-opt=no-new-privileges", "--stop-signal=KILL"]
        words += ["--log-driver=none"]  # or the engine would keep what the test step prints
        words += [f"--memory={limits.memory_bytes}", f"--memory-swap={limits.memory_bytes}"]
        words += [f"--pids-limit={limits.processes}", "--oom-score-adj=1000"]
        # Containers of one user share `nproc`, so only --pids-limit may bind.
        words += [
            f"--ulimit={name}={most}" for name, most in resource_limits(limits, 2**15).items()
        ]
        words += [
            f"--tmpfs=/tmp:exec,mode=1777,size={limits.memory_bytes}",
            f"--shm-size={limits.memory_bytes}",
        ]
        words += [f"--volume={step.bundle}:/bundle:Z", f"--volume={step.output}:/output:Z"]
        words += [f"--volume={step.input}:/input:ro,Z", "--workdir=/bundle"]
        words += [f"--env={name}={value}" for name, value in VARIABLES.items()]
        if self._is_podman:
            words += ["--http-proxy=false", "--read-only-tmpfs=false", "--image-volume=ignore"]
            words += ["--no-hosts"] if is_root else ["--no-hosts", "--userns=keep-id"]
        else:
            words += [f"--env={spelt}=" for name in _PROXIES for spelt in (name, name.upper())]
        if self._gpus and self._is_podman:
            words += [f"--device=nvidia.com/gpu={gpu}" for gpu in self._gpus.split(",")]
        elif self._gpus:
            words += ["--gpus=all" if self._gpus == "all" else f'--gpus="device={self._gpus}"']
        return [
            *words,
            f"--entrypoint={INIT[0]}",
            self._id,
            *INIT[1:],
            "/bin/sh",
            "-c",
            step.command,
        ]

    def _call(self, *arguments: str) -> str:
        done = subprocess.run(
            [self._engine, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
        )
        name = Path(self._engine).name
        if done.returncode:
            raise RunnerError(f"`{name} {arguments[0]}` failed: {done.stderr.strip()}")
        # An engine that cannot enforce a limit only warns, and starts the container without it.
        if arguments[0] == "create" and "limit" in done.stderr.lower():
            self._call("rm", "--force", self._name)
            raise RunnerError(f"{name} cannot keep a job's limits here: {done.stderr.strip()}")
        return done.stdout.strip()
