"""`--with-runner`: a `holdout-runner` beside the server, as a program of its own."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_RUNNER = (sys.executable, "-P", "-m", "holdout._runner")
# The starts of the names that it gets. The server's others lead to its database and its bucket.
_PASSED_ON = (
    *("PATH", "HOME", "TMPDIR", "LANG", "LD_LIBRARY_PATH", "PYTHON", "XDG_"),
    *("CONTAINER", "DOCKER_", "HOLDOUT_HOME", "HOLDOUT_RUNNER_"),
)


def require_sandbox(data: Path) -> None:
    """Exit, after the runner's own message, unless it could run a job."""
    command = [*_RUNNER, "--check"]
    if subprocess.run(command, env=_variables(data), stdout=subprocess.DEVNULL).returncode:
        sys.exit("The runner cannot start. Mend that, or leave out --with-runner.")


@contextmanager
def runner_beside(host: str, port: int, token: str, data: Path) -> Iterator[None]:
    """Keep a runner going, from when the server listens. `host` is as in a URL."""
    variables = _variables(data) | {"HOLDOUT_URL": f"http://{host}:{port}", "HOLDOUT_TOKEN": token}
    # The runner stops when this pipe closes, so also if the server is killed.
    reader, writer = os.pipe()
    done = threading.Event()

    def keep() -> None:
        while not (_listens(host.strip("[]"), port) or done.wait(0.05)):
            pass
        pause = 0
        while not done.is_set():
            started = time.monotonic()
            command = [*_RUNNER, "--until-input-ends"]
            subprocess.run(command, stdin=reader, env=variables, start_new_session=True)
            pause = min(2 * pause + 1, 60) if time.monotonic() - started < 60 else 1
            if not done.wait(pause):
                print("The runner has ended, and is started again.", file=sys.stderr, flush=True)

    # Once uvicorn has drained, it raises the signal again, which would skip what is below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        os.close(writer)
        keeper.join()
        os.close(reader)


def _variables(data: Path) -> dict[str, str]:
    passed_on = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
    return passed_on | {"HOLDOUT_DATA": str(data)}  # which it keeps out of every sandbox


def _listens(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False
