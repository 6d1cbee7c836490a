"""What a page says of a set is what the vault then does."""

import random

import pytest
from playwright.sync_api import expect

import holdout
from holdout_service.testing import temporary_vault
from tests.conftest import Clock
from tests.support.data import LABELS, predictions, score
from tests.support.scenes import numbers, table
from tests.web.browsers import DESK, share_sign_in
from tests.web.steps import file, follow, press, says

ARMS = {"small": {"depth": 2}, "large": {"depth": 8}}
FIX = {"r000": 0}

# Of 400 rows every other one is private. Only the first two regions have 50 public rows.
REGIONS = ["north"] * 160 + ["south"] * 120 + ["east"] * 70 + ["west"] * 50
ANSWERS = {f"r{row:03}": int(row % 3 == 0) for row in range(400)}


@pytest.fixture(scope="module")
def host():
    clock = Clock()
    clock.set("2031-03-02T09:30Z")
    with temporary_vault(clock=clock, rate_limit=0) as admin:
        yield admin


@pytest.fixture(scope="module")
def ada(host):
    with holdout.Vault(host.url, host.users.add("ada")["token"]) as client:
        yield client


@pytest.fixture(scope="module")
def pages(browser, host, ada):
    """A signed-in page for the host and one for Ada, which all tests share."""
    opened = [browser.new_page(base_url=host.url, viewport=DESK) for _ in range(2)]
    for page, client in zip(opened, (host, ada), strict=True):
        page.on("dialog", lambda dialog: dialog.accept())
        share_sign_in(page, client)
    yield opened
    for page in opened:
        page.close()


@pytest.fixture
def page(pages):
    return pages[0]


def text_at(page, path):
    page.goto(path)
    return page.locator("main").inner_text()


def seal(host, name, **rules):
    return host.seal(name, LABELS, metrics=["accuracy"], **rules)


def seal_with_slices(host, name, *, private=False, **rules):
    columns = {"id": ANSWERS, "y": ANSWERS.values(), "region": REGIONS}
    if private:
        columns["usage"], rules["private"] = ["Public", "Private"] * 200, "usage"
    labels = table(**columns)
    return host.seal(name, labels, target="y", metrics=["accuracy"], slices=["region"], **rules)


def submit_plan(test_set, plan, labels=LABELS):
    for wrong, run in enumerate(plan.runs, start=1):
        test_set.submit(run.spec, predictions(20 * wrong, labels))


def test_labels_are_offered_only_once_every_version_is_retired(host, page, name):
    old = seal(host, name)
    new = old.amend(FIX, name=f"{name}-2", reason="a typo")
    new.close()
    page.goto(f"/sets/{new.name}/manage")
    page.get_by_text(f"Retire {new.name}…").click()
    page.get_by_label("To retire it").fill(new.name)
    press(page, "Retire for good")

    says(page, "The set is retired.")
    link = page.get_by_role("link", name="Test labels as CSV")
    assert "can be downloaded now" not in page.locator("main").inner_text()
    expect(link).to_have_count(0)
    says(page, "is not retired")
    old.retire()
    page.reload()
    assert page.request.get(link.get_attribute("href")).ok


def test_an_amended_set_offers_nothing_that_waits_for_its_successor(host, page, name):
    seal(host, name, competition=True).amend(FIX, name=f"{name}-2", reason="a typo")

    text = text_at(page, f"/sets/{name}/manage")

    assert "deadline has passed" not in text
    assert "must be closed first" in text
    offered = page.locator("summary").all_inner_texts()
    assert offered == ["Edit the description", "Change the tags", "Archive it"]


@pytest.mark.parametrize(("deadline", "resets"), [("02T18:00", False), ("09T18:00", True)])
def test_new_looks_are_promised_only_if_the_set_is_open_then(host, page, name, deadline, resets):
    score(seal(host, name, looks=5, looks_per_day=1, closes_at=f"2031-03-{deadline}Z"), 10)

    text = text_at(page, f"/sets/{name}/submit")

    assert ("new ones" in text) == resets
    assert ("closes at" in text) != resets


def test_reserved_looks_are_not_called_spent(host, page, name):
    seal(host, name, looks=2).make_plan(ARMS)

    text = text_at(page, f"/sets/{name}/submit")

    assert "All looks are spent" not in text
    assert "2 reserved for plans" in text


def test_slices_that_wait_for_the_reveal_say_so(host, page, name):
    test_set = seal_with_slices(host, name, private=True)
    spec = test_set.submit(test_set.freeze({"model": "a"}), predictions(40, ANSWERS)).spec
    test_set.close()

    text = text_at(page, f"/sets/{name}/specs/{spec}")

    assert "once the set is closed" not in text
    assert "Slices are shown at the reveal" in text


def test_groups_are_not_called_whole_beside_a_test_file_that_shares_them(host, page, name):
    draw = random.Random(1).random

    def visits(first, rows):
        ids = range(first, first + rows)
        return table(
            id=[f"v{row}" for row in ids],
            patient=[f"p{row % 40}" for row in ids],
            x=[round(draw(), 6) for _ in ids],
            y=[int(draw() < 0.5) for _ in ids],
        )

    rules = {"target": "y", "group": "patient", "keep": "overlapping-rows", "quiet": True}
    host.split(name, visits(0, 200), test_data=visits(200, 80), metrics=["accuracy"], **rules)

    text = text_at(page, f"/sets/{name}")

    assert "keeping each patient together" not in text
    assert "came as a file of their own" in text


def test_a_disqualified_entrant_gets_the_reason_in_place_of_forms(host, ada, pages, name):
    cup = seal(host, name, competition=True)
    cup.grant("ada", "submitter")
    score(ada.test_set(name), 10)
    waiting = ada.test_set(name).freeze({"model": "later"})
    cup.disqualify("ada", reason="a copied file")
    page = pages[1]

    for path in ("", "/submit", "/specs", f"/specs/{waiting.hash}"):
        text = text_at(page, f"/sets/{name}{path}")
        assert "ada is disqualified" in text
        assert "a copied file" in text
        assert not any(offer in text for offer in ("Spend look", "finals", "Submit its"))


def test_a_plan_says_which_rows_its_scores_are_of(host, page, name):
    test_set = seal_with_slices(host, name, private=True, release="now")
    submit_plan(test_set, test_set.make_plan(ARMS, name="depth"), ANSWERS)

    assert "Mean accuracy on the public rows" in text_at(page, f"/sets/{name}/plans/depth")
    test_set.close()
    test_set.reveal()
    assert "Mean accuracy on the private rows" in text_at(page, f"/sets/{name}/plans/depth")
    runs = page.get_by_role("group", name="Runs")
    assert runs.locator("thead th").all_text_contents()[-2:] == [
        "Public accuracy",
        "Private accuracy",
    ]


@pytest.mark.parametrize(
    ("release", "reason"),
    [("deferred", "until the reveal"), ("ladder", "not clearly better"), ("now", "plan")],
)
def test_a_withheld_score_has_its_reason(host, page, name, release, reason):
    test_set = seal(host, name, release=release)
    score(test_set, 10)
    if release == "now":
        test_set.submit(test_set.make_plan(ARMS).runs[0].spec, predictions(30))
    else:
        score(test_set, 30)

    for path in ("", "/specs"):
        page.goto(f"/sets/{name}{path}")
        expect(page.get_by_role("cell").filter(has_text="withheld").last).to_contain_text(reason)


def test_slices_have_their_row_counts_and_the_pool_is_explained(host, page, name):
    test_set = seal_with_slices(host, name, private=True)
    spec = test_set.submit(test_set.freeze({"model": "a"}), predictions(40, ANSWERS)).spec
    test_set.close()
    test_set.reveal()

    assert "(other) holds" in text_at(page, f"/sets/{name}/specs/{spec}")
    rows = page.get_by_role("group", name="Slices by region").locator("tbody tr").all_inner_texts()
    assert [row.split()[:2] for row in rows] == [
        ["north", "160"],
        ["south", "120"],
        ["(other)", "120"],
    ]


def test_a_leak_check_lists_the_rows_to_remove(host, page, name):
    inputs = {column: numbers(100, seed) for seed, column in enumerate("abcdef")}
    spec = seal(host, name, inputs=table(id=LABELS, **inputs)).freeze({"model": "a"})
    training = table(**{key: [0.5, x[3], x[4], 1.5, x[50]] for key, x in inputs.items()})
    page.goto(f"/sets/{name}/specs/{spec.hash}")
    page.get_by_text("Check a training file").click()
    page.locator("[name=training]").set_input_files(file("train.csv", training))
    press(page, "Look for test rows")

    says(page, "Rows 2-3, 5")
    page.reload()
    says(page, "Rows 2-3, 5")


def review_plan(page, name, arms, seeds=""):
    page.goto(f"/sets/{name}/specs")
    follow(page, "Make a plan")
    page.get_by_role("textbox", name="Arms").fill(arms)
    page.get_by_role("textbox", name="Seeds").fill(seeds)
    press(page, "Review")


def test_a_plan_is_made_as_it_was_reviewed(host, page, name):
    test_set = seal(host, name, looks=8)
    review_plan(page, name, "small: {depth: 2}\nlarge: {depth: 8}", "0, 1, 2")
    says(page, "Freeze 6 runs and reserve 6 looks")
    assert (test_set.specs(), test_set.looks_left) == ([], 8)

    page.get_by_role("textbox", name="Seeds").fill("0 1")
    expect(page.get_by_role("button", name="Make the plan")).to_have_count(0)
    press(page, "Review")
    page.get_by_label("Freeze 4 runs and reserve 4 looks").check()
    press(page, "Make the plan")

    says(page, "4 reserved")
    assert test_set.make_plan(ARMS, seeds=[0, 1]).raw["replayed"]
    follow(page, "Submit large, seed 1")
    expect(page.locator("[name=spec]")).to_have_value(holdout.spec_hash({"depth": 8, "seed": 1}))


def test_a_run_that_arrives_after_the_review_stops_an_abandoning(host, page, name):
    test_set = seal(host, name, looks=8)
    plan = test_set.make_plan(ARMS, seeds=[0, 1], name="depth")
    page.goto(f"/sets/{name}/plans/depth")
    page.get_by_text("Abandon this plan…").click()
    page.get_by_label("Reason").fill("no time")

    def abandon(given_back, meanwhile=lambda: None):
        press(page, "Review")
        expect(page.locator("[data-reviewed]")).to_contain_text(given_back)
        meanwhile()
        page.get_by_label("Give up depth for good").check()
        press(page, "Abandon")

    abandon("4 looks", lambda: test_set.submit(plan.runs[0].spec, predictions(10)))
    says(page, "Nothing was done")
    assert test_set.plan("depth").state == "open"
    abandon("3 looks")
    says(page, "It was abandoned")
    assert test_set.looks_left == 7


def test_a_plan_that_the_close_cut_short_promises_no_scores(host, page, name):
    test_set = seal(host, name)
    spec = test_set.submit(
        test_set.make_plan(ARMS, name="depth").runs[0].spec, predictions(10)
    ).spec
    test_set.close()

    text = text_at(page, f"/sets/{name}/plans/depth")

    assert "waits until" not in text
    assert "this plan releases no score" in text
    assert "never released" in text_at(page, f"/sets/{name}/specs/{spec}")
