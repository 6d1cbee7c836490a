"""A proxy in front of a test's own vault, which loses or refuses requests as it is told."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        proxy.requests.append((self.command, self.path))
        fault = proxy.faults.pop(0) if proxy.faults else None
        if fault == "lose request" or proxy.is_down:
            return
        if isinstance(fault, tuple):
            status, headers = fault
            self.answer(status, headers, b"<h1>Not now</h1>")
            return
        reply = proxy.vault.request(
            self.command, self.path, headers=dict(self.headers), content=body
        )
        if fault != "lose reply":
            kind = {"Content-Type": reply.headers["content-type"]}
            self.answer(reply.status_code, kind, reply.content, is_cut=fault == "cut reply")

    do_DELETE = do_GET = do_POST = do_PUT = relay  # noqa: N815

    def answer(self, status, headers, content, is_cut=False):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if is_cut else content)

    def log_message(self, *_):
        pass


@contextmanager
def unreliable_proxy(url, tls=None):
    """Each of its `faults` befalls one request: a word above, or a (status, headers) to answer."""
    with (
        httpx.Client(base_url=url, trust_env=False, timeout=120) as vault,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy,
    ):
        proxy.vault, proxy.faults, proxy.requests, proxy.is_down = vault, [], [], False
        if tls:
            proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        proxy.url = f"{'https' if tls else 'http'}://127.0.0.1:{proxy.server_port}"
        thread = threading.Thread(target=proxy.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
            thread.join()
