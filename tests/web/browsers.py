"""Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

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
def chromium(path):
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
