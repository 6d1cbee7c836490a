"""`holdout-server run` in processes that a test may kill, starve or cap.

They are forked from one that has imported the server, since that import takes most of a start.
"""

import multiprocessing
import os
import re
import resource
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

import holdout
from tests.support.servers import free_port

PATIENCE_SECONDS = 180

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.warm_up"])


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.01)


def _serve(arguments, output, environment, caps, prepare):
    from holdout_service.ops import app

    with output.open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    os.environ.update(environment)
    for kind, most in caps.items():
        resource.setrlimit(kind, (most, most))
    if prepare:
        prepare()
    app(arguments)


def forked_command(folder, arguments, prepare):
    """Run `holdout-server` to its end, after `prepare` in its process. Returns the exit code."""
    given = [*map(str, arguments)], folder / "command.log", {}, {}, prepare
    process = _FORKS.Process(target=_serve, args=given)
    process.start()
    process.join()
    return process.exitcode


class Server:
    """It keeps its address and its data over restarts.

    `caps` are by `resource.RLIMIT_`. `prepare` is called in its process before it starts.
    """

    def __init__(self, folder, database, *, data=None, caps=None, prepare=None, **settings):
        self.data, self.database, self.port = data or folder / "data", database, free_port()
        self.url, self.output = f"http://127.0.0.1:{self.port}", folder / f"{self.port}.log"
        settings = {"rate_limit": 0, "data": self.data, "database": database or "", **settings}
        self._environment = {f"HOLDOUT_{key.upper()}": str(it) for key, it in settings.items()}
        self._caps = {resource.RLIMIT_CORE: 0, **(caps or {})}
        self._prepare = prepare

    def launch(self):
        arguments = ["run", f"--port={self.port}"], self.output, self._environment, self._caps
        self.process = _FORKS.Process(target=_serve, args=(*arguments, self._prepare))
        self.process.start()

    def start(self):
        self.launch()
        self.wait_until_ready()

    def wait_until_ready(self):
        with httpx.Client(trust_env=False, verify=False, timeout=PATIENCE_SECONDS) as client:
            wait_until(lambda: self._answers(client), "the server to start")

    def _answers(self, client):
        self.assert_alive()
        try:
            return client.get(f"{self.url}/health").is_success
        except httpx.TransportError:
            return False

    def assert_alive(self):
        assert self.process.is_alive(), f"exit {self.process.exitcode}: {self.output.read_text()}"

    def kill(self):
        self.process.kill()
        self.process.join()

    @property
    def token(self):
        return (self.data / "admin.token").read_text().strip()

    def admin(self):
        return holdout.Vault(self.url, self.token, retries=0, timeout=PATIENCE_SECONDS)

    def usage(self):
        process = Path(f"/proc/{self.process.pid}")
        peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) // 1024
        ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
        return f"{peak:,} MiB at most, {ticks / os.sysconf('SC_CLK_TCK'):.1f} s of processor time"


@contextmanager
def forked_server(folder, database=None, **options):
    server = Server(folder, database, **options)
    try:
        server.start()
        yield server
    finally:
        server.kill()


@contextmanager
def replicas(folder, database, count, **options):
    """Servers of one vault, started at the same moment."""
    servers = [Server(folder, database, **options) for _ in range(count)]
    with ExitStack() as stack:
        for server in servers:
            server.launch()
            stack.callback(server.kill)
        for server in servers:
            server.wait_until_ready()
        yield servers
