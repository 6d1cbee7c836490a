from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from holdout_service.testing import temporary_vault
from tests.compatibility.upgraded import upgraded  # noqa: F401 (a fixture)
from tests.web.browsers import DESK, chromium, share_sign_in
from tests.web.firefox import firefox  # noqa: F401 (a fixture)
from tests.web.visitors import Visitor

expect.set_options(timeout=20_000)


# Not for the session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_as(browser):
    """`open_as(client)` is a page that is signed in as that user.

    The test fails if a script fails, the policy blocks something, or another host is asked.
    """
    faults = []
    with ExitStack() as stack:

        def open_page(client, *, signed_in=True, hosts=(), **options):
            context = browser.new_context(base_url=client.url, viewport=DESK, **options)
            page = stack.enter_context(context).new_page()
            own = (client.url, *hosts, "data:", "blob:")
            page.on("pageerror", faults.append)
            page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
            page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
            page.on("dialog", lambda box: box.accept() if box.type == "confirm" else box.dismiss())
            if signed_in:
                share_sign_in(page, client)
            return page

        yield open_page
    assert faults == []


@pytest.fixture
def visit_as():
    """`visit_as(client)` is a signed-in visitor without a browser."""
    with ExitStack() as stack:
        yield lambda client: stack.enter_context(Visitor(client.url)).sign_in(client.token)


@pytest.fixture
def empty_vault():
    with temporary_vault() as vault:
        yield vault
