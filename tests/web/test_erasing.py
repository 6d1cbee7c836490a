import pytest
from playwright.sync_api import expect

from tests.support.data import LABELS, predictions
from tests.web.browsers import PHONE, serious_violations


@pytest.mark.heavy
def test_a_set_is_reviewed_and_erased_on_the_pages(open_as, sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics=["accuracy"], description="Of Ada")
    test_set.submit({"model": "knn"}, predictions(10), freeze=True)
    page = open_as(sqlite_vault)
    page.goto(f"/sets/{name}/manage")
    page.get_by_role("link", name="Review what would be erased").click()
    expect(page.get_by_text("1 spec, 1 look")).to_be_visible()
    assert serious_violations(page) == []
    page.get_by_label("Why").fill("<b>asked to</b>")
    page.get_by_label("To erase it").fill("yes")
    page.get_by_role("button", name="Erase for good").click()
    assert test_set.state == "open"

    page.get_by_label("To erase it").fill(name)
    page.get_by_role("button", name="Erase for good").click()

    expect(page.get_by_text("Earlier backups")).to_be_visible()
    expect(page.get_by_text("<b>asked to</b>").first).to_be_visible()
    assert "Of Ada" not in page.content()
    assert serious_violations(page) == []
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.goto(f"/?search={name}&state=erased")
    page.get_by_role("link", name=name).click()
    page.get_by_role("link", name="Open the log").click()
    expect(page.get_by_role("link", name="Download its history")).to_be_visible()
