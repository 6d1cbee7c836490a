"""A gate from its first rule to a verified verdict, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.gates.releases import BETTER, COLLAPSED, Release, model
from tests.verify_page.test_use import give
from tests.web.browsers import PHONE, serious_violations
from tests.web.steps import follow, press, says

ODD = "<i class=odd>{{7*7}}"


@pytest.mark.heavy
def test_a_custodian_sets_the_gate_and_ci_gets_its_verdict(sqlite_vault, name, new_user, open_as):
    gated, page = Release(sqlite_vault, name, new_user, None, {}), open_as(sqlite_vault)
    gated.score("old", model())
    page.goto(f"/sets/{name}")
    follow(page, "Gate")
    page.get_by_role("spinbutton", name="Margin How").fill("0.01")
    page.get_by_label("Fail one that is worse on any slice").check()
    page.get_by_label("accuracy at least").fill("0.7")
    press(page, "Set the gate")
    says(page, "accuracy at most 0.01 worse than production; accuracy at least 0.7; no slice worse")
    press(page, "Promote")
    expect(page.get_by_role("heading", name="In production")).to_be_visible()
    assert gated.judge("better", BETTER).passed
    gated.score(ODD, COLLAPSED)

    for client, sees_slices in ((sqlite_vault, True), (gated.ci_client, False)):
        page = open_as(client)
        page.goto(f"/sets/{name}/gate")
        press(page, "Get its verdict")
        says(page, f"{ODD} fails the gate: it is worse on land = FR.")
        expect(page.get_by_role("group", name="Verdicts")).to_contain_text(ODD)
        assert ("0.567" in page.content()) == sees_slices
        assert page.get_by_role("button", name="Promote").count() == sees_slices
        assert serious_violations(page) == []
        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    with page.expect_download() as started:
        press(page, "Download its receipt")
    page.goto("/verify")
    give(page, sqlite_vault.key())
    page.get_by_label("Drop or choose").set_input_files(started.value.path())
    says(page, "The rule and the baseline were logged before")
