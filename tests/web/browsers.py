"""Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.support.programs import require
from tests.web.visitors import Visitor

PHONE = {"width": 375, "height": 740}
DESK = {"width": 1280, "height": 800}
WALL = {"width": 1920, "height": 1080}

_WITHOUT_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium():
    """The headless shell lacks only the window, and takes a third of the processor time."""
    path = shutil.which("chromium-headless-shell") or require("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_WITHOUT_NETWORK) as browser,
    ):
        yield browser


def sign_in(page, token):
    page.goto("/sign-in")
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()


def share_sign_in(page, client):
    """Open the home page with a cookie got over plain HTTP, which is quicker than the form."""
    with Visitor(client.url) as visitor:
        visitor.open("/sign-in")
        assert visitor.send_form("/sign-in", token=client.token).is_redirect
        cookie = {"url": client.url, "httpOnly": True, "sameSite": "Lax"}
        jar = visitor.cookies.items()
        page.context.add_cookies([cookie | {"name": name, "value": value} for name, value in jar])
    page.goto("/")


def serious_violations(page):
    """What axe-core rates serious or critical on the page as it is now."""
    return [
        f"{page.url}: {rule['id']} at {node['target']}"
        for rule in Axe().run(page).response["violations"]
        for node in rule["nodes"]
        if rule["impact"] in ("serious", "critical")
    ]
