"""From starting the server to its first answers, against the server of the last release.

python benchmarks/startup.py [--runs 5] [--against COMMIT]
"""

import argparse
import compileall
import http.client
import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from harness import verdict

from tests.support.servers import free_port, server_command

ROOT = Path(__file__).parents[1]
SET = "/api/v1/test-sets/small"
LABELS = "id,y\n" + "".join(f"r{row},{row * 7 % 10 // 5}\n" for row in range(100))
STEPS = ("/health", "a logged read", "a score")


def sources_of(commit: str, folder: Path) -> Path:
    command = ["git", "archive", commit, "client", "service", "migrations"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command, cwd=ROOT))) as archive:
        archive.extractall(folder)
    return folder


class Client:
    """Without the project's own client, which the two servers might not share."""

    def __init__(self, port: int, data: Path) -> None:
        self._connection, self._data = http.client.HTTPConnection("127.0.0.1", port), data

    def wait_for(self, server: subprocess.Popen) -> None:
        while True:
            assert server.poll() is None, "the server did not start"
            try:
                self._connection.connect()
            except ConnectionRefusedError:
                time.sleep(0.005)
            else:
                self.send("GET", "/health")
                return

    def send(self, method: str, path: str, body: str | None = None, kind: str = "text/csv") -> dict:
        token = (self._data / "admin.token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": kind}
        self._connection.request(method, path, body, headers)
        reply = self._connection.getresponse()
        answer = json.load(reply)
        assert reply.status < 300, answer
        return answer

    def seal(self) -> None:
        parts = {"settings": '{"name": "small", "metrics": ["roc_auc"]}', "labels": LABELS}
        form = "".join(
            f'--x\r\nContent-Disposition: form-data; name="{name}"; filename="{name}"\r\n\r\n'
            f"{text}\r\n"
            for name, text in parts.items()
        )
        self.send("POST", "/api/v1/test-sets", f"{form}--x--", "multipart/form-data; boundary=x")

    def score(self, pipeline: dict) -> None:
        body = json.dumps({"pipeline": pipeline})
        spec = self.send("POST", f"{SET}/specs", body, "application/json")["hash"]
        self.send("PUT", f"{SET}/submissions/{spec}", f"{LABELS[:-2]}0.{pipeline['run']}\n")


def start(sources: Path, data: Path) -> list[float]:
    """Return the seconds until each of STEPS is done. A first start also seals a set."""
    is_first, port = not data.exists(), free_port()
    paths = os.pathsep.join(str(sources / part) for part in ("client", "service"))
    command, client = server_command(data, None, f"--port={port}"), Client(port, data)
    began, times = time.perf_counter(), []
    server = subprocess.Popen(
        command, env=os.environ | {"PYTHONPATH": paths}, cwd=data.parent, stderr=subprocess.DEVNULL
    )
    try:
        client.wait_for(server)
        times.append(time.perf_counter() - began)
        client.send("GET", "/api/v1/test-sets")
        times.append(time.perf_counter() - began)
        if is_first:
            client.seal()
        client.score({"run": 1 if is_first else 2})
        return [*times, time.perf_counter() - began]
    finally:
        server.terminate()
        server.wait()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=5)
parser.add_argument("--against", default="15e12ac", help="a commit")
given = parser.parse_args()
verdicts = []
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    both = {"ours": ROOT, "theirs": sources_of(given.against, folder / "released")}
    for sources in both.values():
        for part in ("client", "service", "migrations"):
            compileall.compile_dir(sources / part, quiet=1)
    for kind in ("a first start", "a restart"):
        print(f"{kind}:")
        runs = [
            [start(sources, folder / f"{side}-{run}") for side, sources in both.items()]
            for run in range(given.runs)
        ]
        # No later step may pay for what the first one saves.
        for step, (name, target) in enumerate(zip(STEPS, (0.5, 1, 1), strict=True)):
            pairs = [(ours[step], theirs[step]) for ours, theirs in runs]
            now, before = map(statistics.median, zip(*pairs, strict=True))
            ratio = statistics.median(ours / theirs for ours, theirs in pairs)
            what = f"  {name} ({now:.2f} s against {before:.2f} s)"
            verdicts.append(verdict(what, ratio, "at most", target))
sys.exit(not all(verdicts))
