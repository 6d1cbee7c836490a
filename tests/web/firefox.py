"""A stock Firefox, driven by Marionette. Playwright drives only a build of its own.

Mark the tests that use the `firefox` fixture `heavy`.
"""

import pytest

from tests.support.programs import require
from tests.web.browsers import DESK

_PATIENCE = 30  # seconds


class Firefox:
    """What a person does on a page. `driver` is Marionette's own client, for all else."""

    def __init__(self, driver):
        self.driver = driver

    def goto(self, url):
        self.driver.navigate(url)

    def back(self):
        self.driver.go_back()

    def sign_in(self, client):
        self.goto(f"{client.url}/sign-in")
        self.fill("Token", client.token)
        self.press("Sign in")
        self.says("Sign out")

    def field(self, label):
        """The control whose label starts with that text."""
        found = self._find(f'//label[starts-with(normalize-space(), "{label}")]')
        return found.get_property("control")

    def fill(self, label, text):
        field = self.field(label)
        field.clear()
        field.send_keys(text)

    def choose(self, label, *paths):
        self.field(label).send_keys("\n".join(map(str, paths)))

    def press(self, name):
        """Click a button, a link or a drawer's summary."""
        self._find(f'(//button | //a | //summary)[normalize-space() = "{name}"]').click()

    def evaluate(self, function, argument=None):
        """The result of a JavaScript function on the page, as Playwright's method gives it."""
        script = f"return ({function})(arguments[0])"
        return self.driver.execute_script(script, [argument], sandbox=None)

    def text(self, selector="body"):
        return self.driver.find_element("css selector", selector).text

    def says(self, text, selector="body"):
        self.wait_until(lambda: text in self.text(selector), f"no {text!r} in {selector}")

    def wait_until(self, holds, failure):
        from marionette_driver import Wait, errors

        # A page that is being replaced loses its elements.
        passing = (errors.NoSuchElementException, errors.StaleElementException)
        try:
            Wait(self.driver, _PATIENCE, ignored_exceptions=passing).until(lambda _: holds())
        except errors.TimeoutException:
            pytest.fail(f"{failure}. The page says:\n{self.text()}")

    def _find(self, xpath):
        return self.driver.find_element("xpath", xpath)


@pytest.fixture
def firefox(tmp_path):
    """A Firefox with a new profile. It saves downloads in `tmp_path / "downloads"`."""
    program = require("firefox-esr")
    from marionette_driver.marionette import Marionette  # of the `heavy` extra

    driver = Marionette(
        bin=program,
        app="fxdesktop",
        headless=True,
        port=0,
        gecko_log=str(tmp_path / "gecko.log"),  # Marionette deletes whatever is at this path
        workspace=str(tmp_path),
        prefs={
            "browser.download.dir": str(tmp_path / "downloads"),
            "browser.download.folderList": 2,  # the folder above
        },
    )
    try:
        driver.start_session()
        driver.timeout.implicit = _PATIENCE
        driver.set_window_rect(**DESK)
        yield Firefox(driver)
    finally:
        driver.instance.close(clean=True)
        driver.cleanup()
