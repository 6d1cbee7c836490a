"""The real `holdout-server run`, in processes of its own."""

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


@dataclass
class Server:
    url: str
    data: Path
    output: Path
    process: subprocess.Popen

    def admin(self, **options):
        return holdout.Vault(self.url, (self.data / "admin.token").read_text(), **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def server_command(data, database=None, *arguments):
    options = ["--data", str(data), *(["--database", database] if database else [])]
    return [sys.executable, "-m", "holdout_service", "run", *options, *arguments]


@contextmanager
def running_server(folder, database=None, *, workers=1, port=None, env=None):
    """Keeps its data in `folder`/data, and all that it prints in `folder`/server.log."""
    port = port or free_port()
    command = server_command(folder / "data", database, f"--port={port}", f"--workers={workers}")
    output = folder / "server.log"
    with output.open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | (env or {}))
    try:
        server = Server(f"http://127.0.0.1:{port}", folder / "data", output, process)
        _wait_until_ready(server)
        yield server
    finally:
        process.terminate()
        process.wait(60)


def _wait_until_ready(server):
    deadline = time.monotonic() + 120
    with httpx.Client(trust_env=False) as http:
        while server.process.poll() is None and time.monotonic() < deadline:
            try:
                http.get(f"{server.url}/health").raise_for_status()
            except httpx.TransportError:
                time.sleep(0.05)
            else:
                return
    raise AssertionError(f"the server did not start:\n{server.output.read_text()}")
