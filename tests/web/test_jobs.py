"""A custodian, an entrant and a reviewer do their whole jobs in a browser."""

import csv

import pytest
from playwright.sync_api import expect

import holdout
from tests.support.data import LABELS, predictions
from tests.support.scenes import table
from tests.web.browsers import serious_violations, sign_in
from tests.web.steps import download, file, follow, press, says


def guesses(wrong):
    return file("guesses.csv", table(id=LABELS, guess=predictions(wrong).values()))


def board(page):
    lines = page.locator("table.board tbody tr").all()
    return [" ".join(line.inner_text().split()) for line in lines]


def for_good(page, step, name):
    follow(page, "Manage")
    page.get_by_text(f"{step} {name}…").click()
    page.get_by_label(f"To {step.lower()} it").fill(name)
    press(page, f"{step} for good")
    says(page, f"{step.rstrip('e').lower()}ed.")


def submit(page, name, wrong):
    follow(page, "Submit")
    page.get_by_label("Drop the prediction file").set_input_files(guesses(wrong))
    says(page, "The file is valid")
    page.get_by_role("textbox", name="Model").fill("forest")
    page.get_by_label("Name (optional)").fill(name)
    page.get_by_label("Settings").fill(f"params:\n  depth: {wrong}")
    press(page, "Review")
    page.get_by_label("Spend look").check()
    press(page, "Submit")
    says(page, "Your file is scored")


@pytest.fixture(params=["quick", pytest.param("with axe", marks=pytest.mark.heavy)])
def audit(request):
    """Checks the accessibility of a state that no address leads to, in the long run."""

    def check(page):
        assert request.param == "quick" or serious_violations(page) == []

    return check


def test_a_competition_from_an_empty_vault_to_its_labels(empty_vault, open_as, audit):
    host = open_as(empty_vault, signed_in=False)
    sign_in(host, empty_vault.token)
    says(host, "You have none yet")
    tokens = _seal_and_invite(host, audit)
    clients = {name: holdout.Vault(empty_vault.url, token) for name, token in tokens.items()}
    with clients["ada"], clients["bo"] as bo, clients["rui"]:
        ada = open_as(clients["ada"])
        receipt = _compete(ada, audit)
        # The first 25 rows are public and the next 25 private, so the herons overfit.
        rival = bo.test_set("cup")
        overfit = predictions(50) | dict(list(LABELS.items())[:25])
        rival.submit(rival.freeze({"model": "a rival's secret"}), overfit)

        follow(ada, "Overview")
        assert [line.split()[:2] for line in board(ada)] == [["1", "herons"], ["2", "owls"]]
        assert "secret" not in ada.content()

        for_good(host, "Close", "cup")
        follow(ada, "Submit")
        says(ada, "takes nothing new")
        for_good(host, "Reveal", "cup")
        first, second = board(host)
        assert first.startswith("1 owls 1.000")
        assert "up 1" in first
        assert second.startswith("2 herons 0.500")
        assert "down 1" in second
        audit(host)

        _review(open_as(clients["rui"]), receipt)

    expect(host.get_by_role("link", name="Test labels as CSV")).to_have_count(0)
    for_good(host, "Retire", "cup")
    with download(host, "Test labels as CSV").open() as labels:
        assert {row["id"]: int(row["won"]) for row in csv.DictReader(labels)} == LABELS


def _seal_and_invite(page, audit):
    follow(page, "Seal labels")
    usage = ["Public", "Private"] * 2
    labels = table(id=LABELS, won=LABELS.values(), usage=[usage[row // 25] for row in range(100)])
    page.get_by_label("Drop the labels").set_input_files(file("labels.csv", labels))
    page.get_by_role("group", name="Target").get_by_label("won").check()
    page.get_by_role("group", name="Target").get_by_label("usage").uncheck()
    page.get_by_text("Groups, weights").click()
    page.get_by_role("combobox", name="Private rows").select_option("usage")
    page.get_by_role("textbox", name="Name").fill("cup")
    page.get_by_label("Description").fill("Say who **wins**.")
    page.get_by_label("Make it a competition").check()
    press(page, "Review")
    says(page, "of which 50 are private")
    audit(page)

    # A change takes the confirmation away until it is reviewed too.
    page.get_by_role("spinbutton", name="Looks How many").fill("3")
    expect(page.get_by_role("button", name="Seal", exact=True)).to_have_count(0)
    press(page, "Review")
    says(page, "3 for each entrant")
    page.get_by_label("Seal it with these rules").check()
    press(page, "Seal")
    expect(page.locator(".prose strong")).to_have_text("wins")

    follow(page, "Admin")
    page.get_by_text("Import users and teams").click()
    people = table(user=["ada", "bo"], team=["owls", "herons"])
    page.get_by_label("Drop a table of people").set_input_files(file("people.csv", people))
    page.get_by_label("Let them submit to").fill("cup")
    press(page, "Import")
    with download(page, "Save as tokens.csv").open() as sheet:
        tokens = {row["user"]: row["token"] for row in csv.DictReader(sheet)}
    page.get_by_role("textbox", name="Name").fill("rui")
    press(page, "Add the user")
    says(page, "rui is added")
    tokens["rui"] = page.locator(".notice code").first.inner_text()

    page.goto("/sets/cup/manage")
    page.get_by_label("Users or teams").fill("rue")
    page.get_by_role("combobox", name="Role").select_option("Reviewer")
    press(page, "Grant")
    says(page, "There is no user or team called rue")
    page.get_by_label("Users or teams").fill("rui")
    press(page, "Grant")
    expect(page.get_by_role("row", name="rui Reviewer")).to_be_visible()
    return tokens


def _compete(page, audit):
    says(page, "3 of 3 looks left")
    follow(page, "cup")
    with download(page, "Template as CSV").open() as template:
        assert {row["id"] for row in csv.DictReader(template)} == set(LABELS)

    follow(page, "Submit")
    broken = guesses(0)["buffer"].replace(b"r003,", b"r999,")
    page.get_by_label("Drop the prediction file").set_input_files(file("broken.csv", broken))
    expect(page.get_by_role("alert")).to_contain_text("Line 5")
    audit(page)

    submit(page, "shallow", wrong=10)
    expect(page.locator(".tiles b").first).to_have_text("0.800")
    submit(page, "deep", wrong=5)
    expect(page.locator(".tiles b").first).to_have_text("0.900")
    says(page, holdout.spec_hash({"model": "forest", "params": {"depth": 5}}))
    expect(page.get_by_role("row", name="params.depth 10 5")).to_be_visible()
    press(page, "Compare their scores")
    expect(page.get_by_role("row", name="accuracy").locator("b").last).to_have_text("+0.100")
    audit(page)
    receipt = download(page, "Download the receipt")

    follow(page, "Specs")
    page.get_by_label("Make deep a final").check()
    press(page, "Save finals")
    says(page, "Your finals are saved")
    follow(page, "Overview")
    says(page, "1 of 2 finals picked")
    says(page, "1 of 3")
    return receipt


def _review(page, receipt):
    follow(page, "cup")
    expect(page.get_by_role("link", name="Submit", exact=True)).to_have_count(0)
    follow(page, "herons")
    says(page, "a rival's secret")

    follow(page, "Log")
    page.get_by_label("Action").select_option("check")
    page.get_by_label("Outcome").select_option("refused")
    press(page, "Filter")
    expect(page.locator(".log tbody tr")).to_have_count(1)
    expect(page.locator(".log tbody tr")).to_contain_text("ada")

    follow(page, "Report")
    export, key = download(page, "Export the history"), page.locator(".copyable code").inner_text()
    follow(page, "Open the report")
    says(page, "herons")

    page.goto("/")
    follow(page, "Verify")
    page.get_by_label("Drop or choose").set_input_files([receipt, export])
    page.get_by_label("public key").fill(key)
    expect(page.get_by_role("heading", name="Verified", exact=True)).to_be_visible()


def test_a_shared_set_from_one_table_to_one_score(sqlite_vault, new_user, open_as, name):
    ada = new_user(sqlite_vault)
    page = open_as(ada)
    rows = range(400)
    data = table(id=rows, x=[it * 37 % 401 for it in rows], label=[it % 2 for it in rows])

    follow(page, "Split a table")
    page.get_by_label("Drop the table").set_input_files(file("all.csv", data))
    says(page, "binary task with 40 test rows")
    page.get_by_label("Share of test rows").fill("0.25")
    page.get_by_role("textbox", name="Name").fill(name)
    press(page, "Review")
    says(page, "100 test rows")
    page.get_by_label("Seal it with these rules").check()
    press(page, "Split and seal")
    says(page, "260 train, 40 dev, 100 test")
    train = download(page, "Train as CSV").read_bytes()

    follow(page, "Submit")
    page.get_by_label("Drop the prediction file").set_input_files(
        file("dev.csv", _always_right(ada.test_set(name).dev().to_pandas()["id"]))
    )
    expect(page.get_by_role("alert")).to_be_visible()
    press(page, "Score it as dev predictions")
    says(page, "Scored on the 40 dev rows")
    page.get_by_text("Use a pipeline file instead").click()
    pipeline = file("parity.toml", b'model = "parity"\n[params]\nrate = 1e-3')
    page.get_by_label("Drop the pipeline file").set_input_files(pipeline)
    press(page, "Only freeze it")
    says(page, holdout.spec_hash({"model": "parity", "params": {"rate": 0.001}}))

    page.get_by_text("Check a training file").click()
    page.get_by_label("Drop the training data").set_input_files(file("train.csv", train))
    press(page, "Look for test rows")
    says(page, "in 260 training rows")
    with download(page, "Download the test inputs").open() as inputs:
        ids = [int(row["id"]) for row in csv.DictReader(inputs)]

    follow(page, "Submit its predictions")
    expect(page.get_by_role("textbox", name="Model")).to_be_hidden()
    page.get_by_label("Drop the prediction file").set_input_files(file("p.csv", _always_right(ids)))
    says(page, "The file is valid")
    press(page, "Review")
    press(page, "Submit")
    assert ada.test_set(name).info["looks_used"] == 0, "it has not been confirmed"
    page.get_by_label("Spend look 1 of 20").check()
    press(page, "Submit")
    expect(page.locator(".tiles b").first).to_have_text("1.000")
    assert ada.test_set(name).info["looks_used"] == 1


def _always_right(ids):
    return table(id=ids, guess=[int(it) % 2 for it in ids])
