"""An OpenID Connect provider on loopback. It signs in whoever `claims` describes."""

import base64
import hashlib
import html
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_ID, CLIENT_SECRET = "holdout", "a-secret-of-the-test"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        # To a browser this is another site than the vault's 127.0.0.1, as a real provider is.
        self.issuer = f"http://localhost:{self.server_port}"
        self.rotate_key()
        self.grants = {}
        self.reset()

    def rotate_key(self, kid=None):
        kid = kid or secrets.token_hex(4)
        self.key = self.published_key = ECKey.generate_key("P-256", {"kid": kid})

    def reset(self):
        self.key, self.claims, self.userinfo, self.error = self.published_key, {}, {}, None
        self.offers = self.takes = "client_secret_basic"

    @property
    def settings(self):
        return {
            "oidc_issuer": self.issuer,
            "oidc_client_id": CLIENT_ID,
            "oidc_client_secret": CLIENT_SECRET,
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        match url.path:
            case "/.well-known/openid-configuration":
                ends = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")
                self._reply(
                    {end: f"{provider.issuer}/{end}" for end in ends}
                    | {
                        "issuer": provider.issuer,
                        "id_token_signing_alg_values_supported": ["ES256"],
                        "token_endpoint_auth_methods_supported": provider.offers.split(),
                    }
                )
            case "/jwks_uri":
                self._reply({"keys": [provider.published_key.as_dict(private=False)]})
            case "/userinfo_endpoint":
                self._reply({"sub": provider.claims["sub"], **provider.userinfo})
            case "/authorization_endpoint":
                asked, code = dict(parse_qsl(url.query)), secrets.token_hex()
                provider.grants[code] = asked
                answer = {"error": provider.error} if provider.error else {"code": code}
                back = f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}"
                if "text/html" in self.headers["Accept"]:
                    self._page(f'<a href="{html.escape(back)}">Continue</a>')
                else:
                    self._reply({}, 302, Location=back)
            case _:
                self._page("Welcome")

    def do_POST(self):
        provider = self.server
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = provider.grants.pop(sent["code"], None)
        digest = hashlib.sha256(sent.get("code_verifier", "").encode()).digest()
        if provider.takes == "client_secret_post":
            client = f"{sent.get('client_id')}:{sent.get('client_secret')}"
        else:
            client = base64.b64decode(self.headers.get("Authorization", "")[6:]).decode()
        if not (
            asked
            and client == f"{CLIENT_ID}:{CLIENT_SECRET}"
            and sent["redirect_uri"] == asked["redirect_uri"]
            and base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked["code_challenge"]
        ):
            return self._reply({"error": "invalid_grant"}, 400)
        now = int(time.time())
        usual = {"iss": provider.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 600}
        claims = usual | {"nonce": asked["nonce"]} | provider.claims
        id_token = jwt.encode({"alg": "ES256", "kid": provider.key.kid}, claims, provider.key)
        return self._reply({"access_token": "a", "token_type": "Bearer", "id_token": id_token})

    def _reply(self, document, status=200, **headers):
        self._send(json.dumps(document), status, {"Content-Type": "application/json", **headers})

    def _page(self, text):
        self._send(text, 200, {"Content-Type": "text/html"})

    def _send(self, text, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_provider():
    with Provider() as provider:
        thread = threading.Thread(target=provider.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield provider
        finally:
            provider.shutdown()
            thread.join()
