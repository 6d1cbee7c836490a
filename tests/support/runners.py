"""Runners for tests. They are real: each job runs in bubblewrap."""

import io
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import zipfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from holdout._runner.runner import open_runner
from tests.support.programs import missing

RUNNER = (sys.executable, "-m", "holdout._runner")


def require_bubblewrap():
    return shutil.which("bwrap") or missing("no bwrap: `apt-get install bubblewrap`")


@contextmanager
def runner_for(client, **environments):
    """A runner with this client's token. `runner.run_next()` runs a job, and says if it did."""
    require_bubblewrap()
    with (
        tempfile.TemporaryDirectory(prefix="runner-") as folder,
        open_runner(client.url, client.token, Path(folder), environments) as runner,
    ):
        yield runner


def run_jobs(client, **environments):
    """Run all that is queued for this runner, here and now. Return how many jobs that was."""
    with runner_for(client, **environments) as runner:
        return sum(iter(runner.run_next, False))


@contextmanager
def running_runner(client, **environments):
    """A runner in a thread, for calls that wait for their job. If it dies, so does the test."""
    errors = []

    def serve():
        try:
            while not runner.stop.is_set():
                runner.run_next() or runner.stop.wait(0.1)
        except KeyboardInterrupt:  # which is how `stop` ends a job
            pass
        except Exception as error:
            errors.append(error)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    def fail(*_):
        pytest.fail(f"The runner died:\n{''.join(traceback.format_exception(errors[-1]))}")

    with runner_for(client, **environments) as runner, ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, fail))
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield runner
        finally:
            runner.stop.set()
            thread.join()


@contextmanager
def runner_process(client, folder, *arguments, env=None):
    """The command itself, to kill or to watch. It prints to `folder`/runner.log."""
    require_bubblewrap()
    env = os.environ | {"HOLDOUT_URL": client.url, "HOLDOUT_TOKEN": client.token} | (env or {})
    command = [*RUNNER, f"--folder={folder / 'runner'}", *arguments]
    with (folder / "runner.log").open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=env)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


def zipped(files):
    """A bundle's bytes, from each file's name, or `ZipInfo`, and content."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        for name, content in files.items():
            info = zipfile.ZipInfo(name) if isinstance(name, str) else name
            opened.writestr(info, content)
    return archive.getvalue()


def nap():
    """An argument for `sleep` by which its process can be found."""
    return f"60.{secrets.randbelow(10**9)}"


def alive(argument, among=None):
    """The processes that have this argument."""
    found = []
    for process in among or psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] if argument in process.cmdline() else []
    return found


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found
