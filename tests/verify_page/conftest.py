from contextlib import contextmanager

import pytest

from tests.proofs.real import real  # noqa: F401 (a fixture)
from tests.web.browsers import DESK, chromium
from tests.web.firefox import firefox  # noqa: F401 (a fixture)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def _opened(browser, url, **options):
    """The test fails if a script fails, the policy blocks something, or anything is fetched."""
    faults = []
    with browser.new_context(**{"viewport": DESK} | options) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda it: it.type == "error" and faults.append(it.text))
        page.on("request", lambda it: it.url == url or faults.append(it.url))
        page.goto(url)
        yield page
    assert faults == []


@pytest.fixture(scope="module")
def served(_vault_on):
    return f"{_vault_on('sqlite').url}/verify"


@pytest.fixture(scope="module")
def saved(browser, served, tmp_path_factory):
    """The address of the copy that the page's own link saves."""
    path = tmp_path_factory.mktemp("saved") / "verify.html"
    with _opened(browser, served) as page, page.expect_download() as download:
        page.get_by_role("link", name="Save this page").click()
        download.value.save_as(path)
    return path.as_uri()


@pytest.fixture
def page(browser, served):
    with _opened(browser, served) as page:
        yield page


@pytest.fixture
def page_on_disk(browser, saved):
    with _opened(browser, saved, offline=True) as page:
        yield page
