"""Tags, the archive, leavers and a rerun, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.order.test_replacing import follow as replace
from tests.support.data import LABELS
from tests.support.stand_ins import Bench
from tests.verify_page.test_use import give
from tests.web.browsers import PHONE, serious_violations
from tests.web.steps import follow, press, says

pytestmark = pytest.mark.heavy

ODD = "<i class=odd>{{7*7}}&x=" + "w" * 27


def test_a_set_is_tagged_archived_handed_over_and_verified(
    empty_vault, new_user, open_as, tmp_path
):
    ada, heir = new_user(empty_vault, "ada"), new_user(empty_vault, "heir")
    for name in ("other", "churn"):
        ada.seal(name, LABELS)
    page = open_as(ada)
    page.goto("/sets/churn/manage")
    page.get_by_text("Change the tags").click()
    page.get_by_label("Tags to add").fill(f"EU, {ODD}")
    press(page, "Save the tags")
    says(page, "Saved")

    page.set_viewport_size(PHONE)
    page.goto("/")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    follow(page, ODD)
    expect(page.locator(".card.set h2")).to_have_text(["churn"])
    assert serious_violations(page) == []

    page.goto("/sets/churn/manage")
    page.get_by_text("Archive it").click()
    press(page, "Archive")
    expect(page.get_by_text("Archived", exact=True)).to_be_visible()
    page.goto("/")
    expect(page.locator(".card.set h2")).to_have_text(["other"])
    follow(page, "1 archived set")
    expect(page.locator(".card.set h2")).to_have_text(["churn"])

    page = open_as(empty_vault)
    page.goto("/admin/users")
    press(page, f"Disable {ada.name}")
    says(page, "No custodian of churn, other can log in.")
    page.goto("/admin/users")
    press(page, f"Sets left behind {ada.name}")
    page.get_by_label("Transfer to").fill(heir.name)
    press(page, "Hand over")
    says(page, f"{heir.name} is now the only custodian of churn, other.")

    churn = heir.test_set("churn")
    churn.archive(undo=True)
    verifies(page, empty_vault, churn.export(tmp_path / "export.zip"))


def test_the_gate_offers_to_rerun_the_earlier_production(sqlite_vault, name, open_as, tmp_path):
    with Bench(sqlite_vault, name) as bench:
        bench.cora.ask("PUT", "gate", json={"margin": 0.5})
        bench.cora.post("promotions", spec=bench.run(bench.sam, 0, name="ship")["spec"])
        replace(bench)
        cora = bench.client_of(bench.cora)
        page = open_as(cora)
        page.goto(f"/sets/{name}-next/gate")
        press(page, "Review")
        page.get_by_label("Spend a look on this bundle").check()
        press(page, "Run")
        page.wait_for_url("**/jobs/*")
        assert bench.box.lease().finish()["state"] == "scored"

        page.goto(f"/sets/{name}-next/gate")
        press(page, "Promote")
        expect(page.get_by_role("heading", name="In production")).to_be_visible()
        verifies(page, cora, cora.test_set(f"{name}-next").export(tmp_path / "export.zip"))


def verifies(page, vault, export):
    page.goto("/verify")
    give(page, vault.key())
    page.get_by_label("Drop or choose").set_input_files(export)
    expect(page.get_by_text("Verified", exact=True).first).to_be_visible()
