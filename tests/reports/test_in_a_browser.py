"""The saved report needs nothing else, and suits a phone, a dark room and paper."""

import pytest

from tests.web.browsers import DESK, PHONE, chromium, serious_violations


@pytest.mark.heavy
def test_a_saved_report_stands_alone(tell, tmp_path):
    story, path, faults = tell(), tmp_path / "report.html", []
    for seed in range(30):
        story.own.freeze({"seed": seed})
    story.host.report(path)
    with chromium() as browser:
        page = browser.new_page(offline=True)
        page.on("console", lambda it: it.type == "error" and faults.append(it.text))
        page.on("request", lambda it: it.url == path.as_uri() or faults.append(it.url))
        page.goto(path.as_uri())
        for size, scheme in ((PHONE, "dark"), (DESK, "light")):
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
            assert serious_violations(page) == []

        hidden = "it => it.scrollHeight - it.clientHeight"
        assert page.locator("#specs .table").evaluate(hidden) > 0
        page.emulate_media(media="print")
        assert page.locator("#specs .table").evaluate(hidden) == 0
    assert faults == []
