"""What the page that amends a set shows is what it does."""

import pytest
from playwright.sync_api import expect

from tests.compatibility.faulty import HITS, IDS, by_id, table
from tests.web.amending import confirm, review
from tests.web.browsers import PHONE, serious_violations
from tests.web.steps import file, follow, press, says

RIGHT = [1 - HITS[0], 1 - HITS[1], HITS[2]]


@pytest.fixture
def churn(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, table(id=IDS, churned=HITS), metrics="accuracy", private=0.5)
    test_set.submit({"model": 1}, by_id(HITS), freeze=True)
    return test_set


def test_the_column_is_asked_for_and_the_changes_are_counted(sqlite_vault, churn, open_as, name):
    page = open_as(sqlite_vault)
    page.goto(f"/sets/{name}/amend")
    drop = page.get_by_label("Drop the corrections")
    drop.set_input_files(file("fixes.csv", table(id=IDS, churned=HITS, should_be=RIGHT)))
    review(page, f"{name}-2")

    page.get_by_role("radio", name="Target: churned").check()
    press(page, "Answer")
    says(page, "The file changes no label")
    expect(page.get_by_role("button", name="Amend for good")).to_have_count(0)

    page.get_by_role("textbox", name="Target to read").fill("should_be")
    press(page, "Answer")
    says(page, "2 labels change, of the file's 3 rows")
    says(page, "Read from should_be in fixes.csv")

    # Another file ends the review.
    drop.set_input_files(file("one.csv", table(id=IDS, should_be=RIGHT[:1])))
    expect(page.get_by_role("button", name="Amend for good")).to_have_count(0)
    assert churn.state == "open"
    press(page, "Review")
    says(page, "1 label changes")
    confirm(page, name)

    says(page, "The label changed in 1 of the file's 1 row")
    says(page, "after the amendment, on the public rows")
    for version in (sqlite_vault.test_set(f"{name}-2"), churn):
        version.close()
        version.reveal()
    page.reload()
    says(page, "after the amendment, on the private rows")


def test_only_the_file_and_settings_that_were_reviewed_are_applied(
    sqlite_vault, churn, visit_as, name
):
    visitor, url = visit_as(sqlite_vault), f"/sets/{name}/amend"
    shown, other = ({"fixes": by_id(RIGHT[:rows])} for rows in (1, 2))
    fields = {"name": f"{name}-2", "reason": "a slip", "confirm": name}
    fields |= visitor.review(url, shown, **fields)

    assert visitor.send_form(url, other, **fields).status_code == 409
    assert visitor.send_form(url, shown, **fields, metrics="f1").status_code == 409
    assert churn.state == "open"
    assert visitor.send_form(url, shown, **fields).is_redirect


@pytest.mark.heavy
def test_an_old_sets_fault_is_shown_and_settled(upgraded, open_as, visit_as):
    assert "The vault found" not in visit_as(upgraded.submitter).get("/sets/positive").text
    assert "The vault found" in visit_as(upgraded.reviewer).get("/sets/positive").text
    page = open_as(upgraded.custodian)
    page.set_viewport_size(PHONE)
    page.goto("/sets/positive")
    says(page, "Its positive class was guessed")
    follow(page, "Amend it")

    page.get_by_role("radio", name="Positive class: 2").check()
    review(page, "positive-2")
    page.get_by_role("radio", name="Scores for: 2").check()
    press(page, "Answer")
    says(page, "3 scored again, and still spent")
    assert serious_violations(page) == []
    confirm(page, "positive")

    before, after = map(float, page.locator("tbody tr").first.locator("b").all_text_contents())
    assert before < 0.2 < 0.8 < after
