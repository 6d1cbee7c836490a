"""A receiver of notices, on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.processes import PATIENCE_SECONDS, wait_until

SECRET_PATH = "/hook/secret-4f9a1c"


@dataclass(frozen=True)
class Posted:
    path: str
    headers: dict
    body: bytes
    status: int  # that it was answered with

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def id(self):
        return self.headers["webhook-id"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, length = self.server, int(self.headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) < length:
            return  # Its sender was killed.
        status, headers = receiver.status, {key.lower(): text for key, text in self.headers.items()}
        receiver.posts.append(Posted(self.path, headers, body, status))
        receiver.answers.wait(PATIENCE_SECONDS)
        with suppress(OSError):
            self.send_response(status)
            for header in receiver.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(receiver.reply)
            while receiver.is_endless:
                self.wfile.write(b"x" * 1000)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """It answers with `status`, `headers` and `reply`, while the event `answers` is set."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.posts, self.status, self.headers, self.reply = [], 200, {}, b""
        self.answers, self.is_endless = threading.Event(), False
        self.answers.set()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{SECRET_PATH}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def taken(self):
        return [post.json for post in self.posts if post.status == 200]

    def wait_for(self, count):
        wait_until(lambda: len(self.taken) >= count, f"{count} notices")
        return self.taken

    def until(self, last_type):
        """Notices come in order, so whatever has not come before that one never will."""
        wait_until(lambda: last_type in self.types, last_type)
        return self.taken

    @property
    def types(self):
        return [notice["type"] for notice in self.taken]


@contextmanager
def receiving(tls=None):
    with Receiver(tls) as receiver:
        try:
            yield receiver
        finally:
            receiver.answers.set()
            receiver.shutdown()


@cache
def sink():
    """The address of a receiver that lasts as long as the process."""
    return Receiver().url
