"""The real `holdout-server`, in processes of its own."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

import holdout

SERVER = (sys.executable, "-m", "holdout_service")


@dataclass
class Server:
    url: str
    data: Path
    database: str | None
    output: Path
    process: subprocess.Popen

    def admin(self, **options):
        return holdout.Vault(self.url, (self.data / "admin.token").read_text(), **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def server_command(data, database=None, *arguments, program=SERVER):
    options = ["--data", str(data), *(["--database", database] if database else [])]
    return [*program, "run", *options, *arguments]


@contextmanager
def running_server(
    folder, database=None, *, workers=1, port=None, env=None, program=SERVER, options=()
):
    """Keeps its data in `folder`/data, and all that it prints in `folder`/server.log."""
    port = port or free_port()
    options = f"--port={port}", f"--workers={workers}", *options
    command = server_command(folder / "data", database, *options, program=program)
    env = os.environ | (env or {})
    output = folder / "server.log"
    with output.open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=env, cwd=folder)
    try:
        server = Server(f"http://127.0.0.1:{port}", folder / "data", database, output, process)
        wait_until_ready(server.url, process, output)
        yield server
    finally:
        process.terminate()
        process.wait(60)


def wait_until_ready(url, process, output):
    deadline = time.monotonic() + 180
    with httpx.Client(trust_env=False, timeout=60) as http:
        while process.poll() is None and time.monotonic() < deadline:
            try:
                http.get(f"{url}/health").raise_for_status()
            except httpx.HTTPError:
                time.sleep(0.05)
            else:
                return
    raise AssertionError(f"the server did not start:\n{output.read_text()}")
