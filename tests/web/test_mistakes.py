"""What is on screen is what is done: ordinary mistakes in a browser lose and spend nothing."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.data import LABELS, predictions, score
from tests.support.scenes import table
from tests.web.browsers import PHONE
from tests.web.steps import file, press, says


def csv(name, rows):
    return file(name, rows.to_csv(index=False).encode())


def independent(rows):
    draw = np.random.default_rng(rows)
    return pd.DataFrame(
        {"id": range(rows), "x": draw.random(rows), "y": draw.integers(2, size=rows)}
    )


def labels(rows=100):
    return table(id=list(LABELS)[:rows], y=list(LABELS.values())[:rows])


def guesses(wrong):
    return table(id=LABELS, guess=predictions(wrong).values())


def field(page, name):
    return page.locator(f"[name={name}]")


def review(page):
    with page.expect_response("**/review"):
        press(page, "Review")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    return page.locator("[data-part=review]")


def confirm(page, button):
    field(page, "confirm").check()
    press(page, button)


def describe(page, name, wrong, /, **fields):
    page.goto(f"/sets/{name}/submit")
    field(page, "predictions").set_input_files(file("guesses.csv", guesses(wrong)))
    says(page, "The file is valid")
    page.get_by_text("Dev score, note").click()
    for label, text in fields.items():
        field(page, label).fill(text)


@pytest.fixture
def ada(sqlite_vault, new_user):
    return new_user(sqlite_vault)


@pytest.fixture
def churn(ada, name):
    return ada.seal(name, LABELS, metrics="accuracy", looks=3)


@pytest.fixture
def page(ada, open_as):
    return open_as(ada)


def test_choices_outlive_a_refusal_and_the_mended_file(ada, page, name):
    # In a column of numbers, nothing but the choice tells that rows belong together.
    rows = independent(600).assign(ward=lambda rows: rows.id // 6)
    page.goto("/split")
    field(page, "name").fill(name)
    field(page, "data").set_input_files(csv("visits.csv", rows))
    page.get_by_text("Groups, weights").click()
    field(page, "group").select_option("ward")
    review(page)
    page.get_by_role("combobox", name="Ranked by").select_option("roc_auc")

    field(page, "data").set_input_files(file("visits.csv", b"PK\x03\x04 cut short"))
    says(page, "It cannot be sealed yet")
    renamed = rows.rename(columns={"ward": "who"})
    field(page, "data").set_input_files(csv("visits.csv", renamed))
    expect(page.get_by_role("alert")).to_contain_text("ward")
    field(page, "data").set_input_files(csv("visits.csv", rows))
    confirm(page, "Split and seal")
    page.wait_for_url(f"**/sets/{name}*")

    sealed = ada.test_set(name)
    assert (sealed.info["columns"]["group"], sealed.metrics[0]) == ("ward", "roc_auc")
    known = [part.to_pandas().ward for part in (sealed.train(), sealed.dev())]
    assert 6 * sum(len(set(part)) for part in known) == 600 - sealed.rows


@pytest.mark.heavy
def test_what_a_review_found_by_itself_is_found_again_in_another_file(page):
    page.goto("/seal")
    field(page, "labels").set_input_files(file("a.csv", labels()))
    says(page, "binary task")
    prices = table(key=LABELS, price=[row * 37 % 101 + 0.5 for row in range(100)])
    field(page, "labels").set_input_files(file("b.csv", prices))
    says(page, "regression task")


def test_a_cancelled_picker_keeps_the_file_and_a_mended_one_is_read(ada, page, name, tmp_path):
    path, chromium = tmp_path / "labels.csv", page.context.new_cdp_session(page)
    page.goto("/seal")
    field(page, "name").fill(name)
    path.write_bytes(labels(100))
    field(page, "labels").set_input_files(path)
    says(page, "100 test rows")

    chromium.send("Page.enable")
    chromium.send("Page.setInterceptFileChooserDialog", {"enabled": True, "cancel": True})
    field(page, "labels").click()
    assert field(page, "labels").evaluate("field => field.files.length") == 1
    expect(review(page)).to_contain_text("labels.csv")

    # As the picker does it: Playwright's own way reports a change even where there is none.
    path.write_bytes(labels(80))
    found = chromium.send("Runtime.evaluate", {"expression": "document.forms[1].labels"})
    picked = {"objectId": found["result"]["objectId"], "files": [str(path)]}
    chromium.send("DOM.setFileInputFiles", picked)
    says(page, "80 test rows")

    press(page, "Remove the file")
    expect(page.locator("[data-reviewed], .notice")).to_have_count(0)
    assert ada.test_sets() == []


def test_back_and_another_file_spend_no_second_look(churn, page, name):
    describe(page, name, 10, model="forest", details="depth: 3")
    review(page)
    confirm(page, "Submit")
    says(page, "Your file is scored")

    page.go_back()
    field(page, "predictions").set_input_files(file("other.csv", guesses(20)))
    says(page, "The file is valid")
    assert [field(page, each).input_value() for each in ("model", "details")] == ["", ""]
    expect(review(page)).to_contain_text("name the model")
    field(page, "model").fill("forest")
    field(page, "details").fill("depth: 3")
    expect(review(page)).to_contain_text("has its score already")
    confirm(page, "Submit")
    says(page, "See that result")
    assert (len(churn.specs()), churn.refresh()["looks_used"]) == (1, 1)


@pytest.mark.heavy
def test_back_in_firefox_spends_no_second_look(ada, churn, firefox, name, tmp_path):
    for wrong in (10, 20):
        (tmp_path / f"{wrong}.csv").write_bytes(guesses(wrong))

    def send(wrong, tick):
        firefox.choose("Drop the prediction file", tmp_path / f"{wrong}.csv")
        firefox.says("The file is valid")
        firefox.fill("Model", "forest")
        firefox.fill("Settings", "depth: 3")
        firefox.press("Review")
        firefox.field(tick).click()
        firefox.driver.find_element("css selector", "[data-reviewed] .primary").click()

    firefox.sign_in(ada)
    firefox.goto(f"{ada.url}/sets/{name}/submit")
    send(10, "Spend look 1")
    firefox.says("Your file is scored")
    firefox.back()
    firefox.says("Check your predictions")
    typed = [firefox.field(label).get_property("value") for label in ("Model", "Settings")]
    assert typed in (["", ""], ["forest", "depth: 3"])
    send(20, "Ask for an earlier score")
    firefox.says("See that result")
    assert (len(churn.specs()), churn.refresh()["looks_used"]) == (1, 1)


def test_a_refused_submission_freezes_nothing_so_its_corrections_count(churn, page, name):
    for wrong in (1, 2, 3):
        score(churn, wrong)
    describe(page, name, 10, model="forest", name="frost", dev_score="0.09", note="frist")
    review(page)
    confirm(page, "Submit")
    says(page, "The budget is spent")
    assert len(churn.specs()) == 3

    churn.top_up(1, reason="one more")
    for label, text in {"name": "forest", "dev_score": "0.9", "note": "first"}.items():
        field(page, label).fill(text)
    expect(field(page, "confirm")).to_have_count(0)
    says(page, "The file is valid")
    review(page)
    confirm(page, "Submit")
    says(page, "Your file is scored")
    declared = churn.spec("forest").raw["declared"]
    assert (declared["dev_scores"], declared["note"]) == ({"accuracy": 0.9}, "first")


def test_the_spec_that_is_chosen_is_compared_and_the_better_one_named(churn, page, name):
    for spec, wrong in (("best", 5), ("worst", 40), ("middling", 20)):
        score(churn, wrong, name=spec)
    page.set_viewport_size(PHONE)
    page.goto(f"/sets/{name}/specs/middling")
    says(page, "In worst")

    field(page, "against").select_option(label="best, look 1")
    expect(page.get_by_text("In worst")).to_have_count(0)
    press(page, "Compare their scores")
    for text in ("middling against best", "2 more pairs"):
        says(page, text)
    better = page.locator("[aria-label='Paired differences'] tbody td:last-child")
    expect(better).to_have_text("best")

    field(page, "against").select_option(label="worst, look 2")
    expect(better).to_have_count(0)
    press(page, "Show what changed")
    says(page, "In worst")
    assert "csrf" not in page.url


def test_an_older_page_overwrites_no_finals_unasked(sqlite_vault, new_user, ada, page, name):
    bo = new_user(sqlite_vault)
    sqlite_vault.teams.add(name, [ada.name, bo.name])
    cup = sqlite_vault.seal(name, LABELS, metrics="accuracy", competition=True, release="now")
    cup.grant(name, "submitter")
    team = bo.test_set(name)
    for spec, wrong in (("deep", 5), ("wide", 10)):
        score(team, wrong, name=spec)

    def finals():
        return [spec.name for spec in team.specs() if spec.result.raw["final"]]

    page.goto(f"/sets/{name}/specs")
    team.pick("deep")
    page.get_by_label("Make wide a final").check()
    press(page, "Save finals")
    says(page, "are now: deep")
    assert finals() == ["deep"]

    page.get_by_label("Go on all the same").check()
    press(page, "Save finals")
    says(page, "Your finals are saved")
    assert finals() == ["wide"]
    page.get_by_label("Make deep a final").check()
    with page.expect_navigation():
        press(page, "Save finals")
    assert finals() == ["deep", "wide"]


def test_a_review_meets_what_the_seal_would_and_shows_the_parts(ada, page, name):
    rows = independent(600)
    ada.split(name, rows, target="y")
    page.goto("/split")
    field(page, "name").fill(name)
    page.get_by_text("Dates, daily looks").click()
    field(page, "replaces").fill("nowhere")
    field(page, "data").set_input_files(csv("rows.csv", rows))
    says(page, f"There is a test set called {name} already")
    says(page, "It cannot replace nowhere")
    expect(field(page, "confirm")).to_have_count(0)

    field(page, "name").fill(f"{name}-2")
    field(page, "replaces").fill("")
    shown = review(page)
    for text in (f"also sealed or split as {name}", "480 train, 60 dev, 60 test", "Inputsx"):
        expect(shown).to_contain_text(text)


@pytest.mark.heavy
def test_an_answer_takes_the_place_of_its_field(ada, page, name):
    page.goto("/split")
    field(page, "name").fill(name)
    field(page, "test").fill("0.005")
    field(page, "data").set_input_files(csv("rows.csv", independent(200)))
    field(page, "typed-test").fill("0.25")
    press(page, "Answer")
    confirm(page, "Split and seal")
    page.wait_for_url(f"**/sets/{name}*")
    assert ada.test_set(name).rows == 50


@pytest.mark.heavy
def test_a_question_before_added_looks_repeats_the_form(churn, page, name):
    page.goto(f"/sets/{name}/manage")
    page.get_by_text("Add looks").click()
    page.get_by_label("Looks to add").fill("30")
    page.get_by_label("Why they are needed").fill("an outage")
    with page.expect_event("dialog") as asked:
        press(page, "Add the looks")
    assert "Looks to add: 30" in asked.value.message


def test_only_the_latest_message_is_on_screen(churn, page, name):
    page.goto(f"/sets/{name}/manage?done=saved")
    field(page, "who").fill("nobody")
    press(page, "Grant")
    says(page, "no user or team called nobody")
    expect(page.locator(".notice")).to_have_count(1)

    page.goto(f"/sets/{name}/submit")
    field(page, "predictions").set_input_files(file("bad.csv", b"id,guess\nx,1\n"))
    says(page, "This file cannot be used")
    field(page, "model").fill("forest")
    expect(review(page)).to_contain_text("This file cannot be used")
    expect(page.locator(".notice")).to_have_count(1)
    field(page, "predictions").set_input_files(file("good.csv", guesses(0)))
    says(page, "The file is valid")
    expect(page.locator(".notice.bad")).to_have_count(0)


def test_an_ended_sign_in_says_why_and_keeps_the_form(ada, churn, page, name, clock):
    describe(page, name, 10, model="forest")
    review(page)
    clock.advance(days=8)
    confirm(page, "Submit")
    says(page, "This sign-in ran out at")

    with page.expect_popup() as opened:
        page.get_by_role("link", name="Sign in again in a new tab").click()
    tab, old_token = opened.value, field(page, "csrf").last.input_value()
    says(tab, "This sign-in ran out at")
    tab.get_by_label("Token").fill(ada.token)
    press(tab, "Sign in")
    says(tab, "You are signed in again")

    expect(field(page, "csrf").last).not_to_have_value(old_token)
    press(page, "Submit")
    says(page, "Your file is scored")
