"""S3 stores on loopback: a real SeaweedFS, and a stand-in that is quick enough for every run.

Both are reached through obstore, with an explicit endpoint and credentials.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
import sqlalchemy as sa
from obstore.exceptions import BaseError
from obstore.store import S3Store

from holdout_service.store import blobs
from holdout_service.store.schema import Blob, BlobChunk, VaultInfo
from tests.support.databases import behind_the_server
from tests.support.processes import wait_until
from tests.support.programs import missing
from tests.support.servers import free_port
from tests.support.uploads import sweep

STORES = ["stand-in", pytest.param("seaweedfs", marks=pytest.mark.heavy)]
_KEY, _SECRET = "test-key", "test-secret"


def _enter(environment):
    """Run in a forked server: it then keeps even the smallest blob in the bucket."""
    blobs.LARGE_BYTES = 0
    _replace_aws_variables(environment)


def _replace_aws_variables(environment):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(environment)


class Store:
    url = "s3://vault/blobs"

    def __init__(self, port):
        self.endpoint = f"http://127.0.0.1:{port}"
        self.environment = {
            "HOLDOUT_STORAGE": self.url,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_REGION": "us-east-1",
            "NO_PROXY": "127.0.0.1",
        }
        self.for_all_blobs = partial(_enter, self.environment)  # a forked server's `prepare`

    @contextmanager
    def in_environment(self):
        with patch.dict(os.environ):
            _replace_aws_variables(self.environment)
            self.client = S3Store.from_url(
                self.url, client_options={"allow_http": True}, retry_config={"max_retries": 0}
            )
            yield self

    def names(self):
        return sorted(found["path"] for found in self.client.list().collect())

    def objects(self):
        return {name: bytes(self.client.get(name).bytes()) for name in self.names()}

    def assert_swept_clean(self, server):
        """Sweep a stopped server's vault as if a day had passed. Only its blobs' objects stay."""
        database = server.database or f"sqlite:///{server.data}/vault.db"
        now = {"_ABANDONED_AFTER": timedelta(0), "_LATE_WRITES_END_AFTER": timedelta(0)}
        with patch.multiple(blobs, **now):
            sweep(server.data, database)
        with behind_the_server(database) as connection:
            folder = connection.scalar(sa.select(VaultInfo.storage)).rpartition("/")[2]
            chunks = sa.select(Blob.id, BlobChunk.index).join(BlobChunk)
            rows = connection.execute(chunks.where(Blob.name.is_not(None))).all()
        assert rows
        assert self.names() == sorted(f"{folder}/{blob}/{index}" for blob, index in rows)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _answer(self):
        store, url = self.server.store, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        store.on_request(self.command)
        store.awake.wait()
        status, reply = store.answer(
            self.command, url.path.removeprefix("/vault/"), url.query, body
        )
        self.send_response(status)
        self.send_header("ETag", '"0"')
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = _answer  # noqa: N815

    def log_message(self, *_):
        pass


class StandIn(Store):
    """The four requests that the vault makes. `on_request(method)` is called before each."""

    def __init__(self):
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.http.store, self.http.handle_error = self, lambda *_: None  # callers hang up
        super().__init__(self.http.server_port)
        self._objects, self._is_down, self.awake = {}, False, threading.Event()
        self.on_request = lambda _method: None
        self.awake.set()

    def answer(self, method, name, query, body):
        if self._is_down:
            return 503, b""
        if method == "PUT":
            self._objects[name] = body
            return 200, b""
        if method == "POST":
            names = re.findall("<Key>(.*?)</Key>", body.decode())
            for deleted in names:
                self._objects.pop(deleted, None)
            items = "".join(f"<Deleted><Key>{deleted}</Key></Deleted>" for deleted in names)
            return 200, f"<DeleteResult>{items}</DeleteResult>".encode()
        if not query:
            return (200, self._objects[name]) if name in self._objects else (404, b"")
        items = "".join(
            f"<Contents><Key>{name}</Key><Size>{len(content)}</Size>"
            "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            for name, content in self._objects.copy().items()
            if name.startswith(parse_qs(query)["prefix"][0])
        )
        return 200, f"<ListBucketResult>{items}</ListBucketResult>".encode()

    @contextmanager
    def down(self):
        self._is_down = True
        try:
            yield
        finally:
            self._is_down = False

    @contextmanager
    def silent(self):
        self.awake.clear()
        try:
            yield
        finally:
            self.awake.set()

    def start(self):
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.http.shutdown()
        self.http.server_close()


class SeaweedFS(Store):
    """Its objects are in `volumes`, and all else that it keeps is in `folder`."""

    def __init__(self, folder, volumes=None):
        program = shutil.which("weed") or missing(
            "no SeaweedFS: given micromamba, `scripts/test --all` installs it"
        )
        ports = set()
        while len(ports) < 8:
            ports.add(free_port())
        kinds = ("s3", "master", "volume", "filer")
        names = [f"{kind}.port{suffix}" for kind in kinds for suffix in ("", ".grpc")]
        ports = dict(zip(names, ports, strict=True))
        super().__init__(ports["s3.port"])
        self._folder, self._filer = folder / "seaweedfs", ports["filer.port"]
        self._folder.mkdir()
        self._sockets = [
            f"/tmp/seaweedfs-{it}-grpc-{ports[f'{it}.port.grpc']}.sock" for it in kinds
        ]
        credentials = [{"accessKey": _KEY, "secretKey": _SECRET}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": volumes or self._folder,
            "master.dir": self._folder,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 4096,
            "volume.dir.idx": self._folder,
            "volume.max": 30,
            "volume.minFreeSpace": 0,
            "s3": "true",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
            **ports,
        }
        self._command = [program, "server", *(f"-{name}={it}" for name, it in options.items())]

    def start(self):
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, cwd=self._folder, env={}
            )
        wait_until(self._takes_objects, "SeaweedFS to start")

    def _takes_objects(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()[-2000:]
        try:
            httpx.post(
                f"http://127.0.0.1:{self._filer}/buckets/vault/", trust_env=False, verify=False
            )
            for _ in range(3):  # In its first 15 seconds, it holds some writes back.
                self.client.put("probe", bytes(5 * 2**20))
            self.client.delete("probe")
        except (httpx.TransportError, BaseError, OSError):
            time.sleep(0.2)
            return False
        return True

    def stop(self):
        self._process.kill()
        self._process.wait()
        for socket in self._sockets:  # No option moves these.
            Path(socket).unlink(missing_ok=True)

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def silent(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)


@contextmanager
def s3_store(kind, folder, **options):
    """A running store, which this process's environment names meanwhile."""
    store = StandIn() if kind == "stand-in" else SeaweedFS(folder, **options)
    with store.in_environment():
        try:
            store.start()
            yield store
        finally:
            store.stop()
