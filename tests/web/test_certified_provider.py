"""Single sign-on in Chromium with npm's certified `oidc-provider`, both sides behind HTTPS."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.ops.test_proxy import certify, proxy
from tests.support.programs import require
from tests.support.servers import free_port, running_server

pytestmark = pytest.mark.heavy

SECRET = "a secret: 100% +/=&~"  # Basic has to encode these, and a form too
ADA = "ada@example.org"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certified")
    shutil.copytree(Path(__file__).with_name("certified"), folder, dirs_exist_ok=True)
    install = [require("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(install, cwd=folder, check=True, capture_output=True)
    certify(folder)
    return folder


@contextmanager
def certified_provider(folder, port, client):
    command = ["node", "server.mjs", str(port), json.dumps(client)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "listening\n" in process.stdout
            yield
        finally:
            process.terminate()


@pytest.mark.parametrize("auth_method", ["client_secret_basic", "client_secret_post"])
def test_a_users_life_at_a_real_provider(installed, auth_method, tmp_path, open_as):
    port, address = free_port(), f"127.0.0.1:{free_port()}"
    issuer, site = f"https://localhost:{port}", SimpleNamespace(url=f"https://{address}")
    client = {
        "client_id": "holdout",
        "client_secret": SECRET,
        "redirect_uris": [f"{site.url}/sign-in/callback"],
        "token_endpoint_auth_method": auth_method,
    }
    env = {
        "SSL_CERT_FILE": str(installed / "ca.pem"),
        "HOLDOUT_PUBLIC_URL": site.url,
        "HOLDOUT_OIDC_ISSUER": issuer,
        "HOLDOUT_OIDC_CLIENT_ID": "holdout",
        "HOLDOUT_OIDC_CLIENT_SECRET": SECRET,
        "HOLDOUT_OIDC_ADD_USERS": "true",
        "HOLDOUT_OIDC_DOMAINS": "example.org",
    }
    tls = (
        f"listen {address} ssl; ssl_certificate {installed}/fullchain.pem; "
        f"ssl_certificate_key {installed}/privkey.pem;"
    )

    def sign_in(account):
        page = open_as(site, signed_in=False, hosts=[issuer], ignore_https_errors=True)
        page.goto("/account")
        page.get_by_role("link", name="Sign in with").click()
        page.get_by_label("Account").fill(account)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{site.url}/**")
        return page

    def expect_ada(page):
        expect(page.get_by_role("heading", level=1)).to_have_text(ADA)

    with (
        running_server(tmp_path, env=env) as server,
        proxy([server], tmp_path, tls),
        server.admin() as admin,
    ):
        with certified_provider(installed, port, client):
            first = sign_in(f"first/{ADA}")
            expect_ada(first)
            assert all(cookie["secure"] for cookie in first.context.cookies(site.url))
            expect(sign_in("").locator("main")).to_contain_text("access_denied")
            expect(sign_in("eve/eve@other.example").locator("main")).to_contain_text("cannot sign")

        with certified_provider(installed, port, client):  # with another key, under the same id
            expect_ada(sign_in(f"first/{ADA}"))
            expect(sign_in(f"second/{ADA}").locator("main")).to_contain_text("unbind")
            admin.users.unbind(ADA)
            expect_ada(sign_in(f"second/{ADA}"))
            first.reload()
            expect(first.get_by_label("Token")).to_be_visible()

        assert [user["name"] for user in admin.users.list()] == ["admin", ADA]
