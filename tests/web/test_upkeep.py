"""The forms that keep a vault and a running set in order."""

import pytest
from playwright.sync_api import expect

import holdout
from holdout_service.testing import temporary_vault
from tests.support.data import LABELS, score
from tests.support.messages import refused_with
from tests.support.scenes import table
from tests.web.amending import confirm, review
from tests.web.steps import file, follow, press, says


def send(page, drawer, button, **fields):
    """Open a drawer, fill in fields by their names, and wait for the page that follows."""
    page.get_by_text(drawer).click()
    form = page.locator("details[open] form")
    for name, value in fields.items():
        field = form.locator(f"[name={name}]")
        (field.select_option if name == "entrant" else field.fill)(value)
    with page.expect_navigation():
        press(page, button)


@pytest.mark.heavy
def test_a_custodian_changes_a_running_competition(sqlite_vault, new_user, open_as, name):
    host, ada = new_user(sqlite_vault), new_user(sqlite_vault)
    cup = host.seal(name, LABELS, metrics=["accuracy"], competition=True, release="now", looks=2)
    cup.grant(ada.name, "submitter")
    score(ada.test_set(name), 10)
    page = open_as(host)
    page.goto(f"/sets/{name}/manage")

    send(page, "Move the dates", "Save the dates", closes_at="2099-01-02T03:04", reason="later")
    says(page, "2 Jan 2099, 03:04 UTC")
    send(page, "Add looks", "Add the looks", looks="3", entrant=ada.name, reason="an outage")
    says(page, "1 of 5")
    for button, tags in (("Disqualify", 1), ("Let back in", 0)):
        send(page, "Disqualify an entrant", button, entrant=ada.name, reason="a copy")
        expect(page.locator(".tag.bad")).to_have_count(tags)
    send(page, "Edit the description", "Save the description", description="*New* rules")
    expect(page.locator(".prose em")).to_have_text("New")

    follow(page, "Manage")
    with page.expect_navigation():
        press(page, f"Revoke {ada.name}")
    assert ada.test_sets() == []
    fixes = file("fixes.csv", table(id=["r000"], label=[1 - LABELS["r000"]]))
    page.get_by_text("Correct labels or settings").click()
    follow(page, "Amend it")
    page.get_by_label("Drop the corrections").set_input_files(fixes)
    review(page, f"{name}-2")
    confirm(page, name)
    expect(page.locator("tbody b")).to_have_text(["0.900", "0.910"])


@pytest.mark.heavy
def test_a_plan_is_abandoned_from_its_page(sqlite_vault, new_user, open_as, name):
    ada = new_user(sqlite_vault)
    churn = ada.seal(name, LABELS, metrics=["accuracy"])
    churn.make_plan({"small": {"depth": 2}, "large": {"depth": 9}}, name="depths")
    page = open_as(ada)
    page.goto(f"/sets/{name}/specs")
    follow(page, "depths")
    page.get_by_text("Abandon this plan").click()
    page.get_by_label("Reason").fill("out of time")
    press(page, "Review")
    page.get_by_label("Give up depths").check()
    press(page, "Abandon")
    says(page, "releases nothing: out of time")


def test_a_revocation_shows_the_role_that_a_team_leaves(sqlite_vault, new_user, name, open_as):
    ada = new_user(sqlite_vault)
    sqlite_vault.teams.add(name, [ada.name])
    sqlite_vault.seal(name, LABELS, metrics="accuracy").grant([ada.name, name], "reviewer")
    page = open_as(sqlite_vault)
    page.goto(f"/sets/{name}/manage")

    press(page, f"Revoke {ada.name}")

    says(page, f"{ada.name} is still a reviewer through the team {name}")
    expect(page.get_by_role("button", name=f"Revoke {ada.name}")).to_have_count(0)


def test_a_user_makes_and_revokes_a_token_and_signs_out(sqlite_vault, new_user, open_as):
    page = open_as(new_user(sqlite_vault))
    page.goto("/account")
    page.get_by_label("Label").fill("laptop")
    press(page, "Make the token")
    with holdout.Vault(sqlite_vault.url, page.locator(".notice code").inner_text()) as laptop:
        assert laptop.whoami()["token"]["label"] == "laptop"
        press(page, "Revoke laptop")
        says(page, "The token is revoked")
        with refused_with("unauthenticated", cause="revoked"):
            laptop.whoami()
    press(page, "Sign out")
    says(page, "You are signed out")


@pytest.mark.heavy
def test_an_admin_keeps_users_and_teams_and_hands_over_a_set(open_as, empty_vault):
    with holdout.Vault(empty_vault.url, empty_vault.users.add("ada")["token"]) as ada:
        ada.seal("orphan", LABELS, metrics=["accuracy"])
    empty_vault.users.add("bo")
    page = open_as(empty_vault)

    page.goto("/admin/teams")
    page.get_by_role("textbox", name="Name", exact=True).fill("owls & co?")
    page.get_by_role("textbox", name="Members").fill("ada, admin")
    press(page, "Add the team")
    page.get_by_role("textbox", name="User", exact=True).fill("bo")
    page.get_by_label("Team", exact=True).fill("owls & co?")
    for button in ("Add the member", "× Remove admin from owls & co?"):
        with page.expect_navigation():
            press(page, button)
    assert empty_vault.teams.list() == [{"name": "owls & co?", "members": ["ada", "bo"]}]

    follow(page, "Users")
    press(page, "Disable ada")
    says(page, "No custodian of orphan can log in.")
    with page.expect_navigation():
        press(page, "Make admin bo")
    users = {it["name"]: (it["admin"], it["disabled"]) for it in empty_vault.users.list()}
    assert users == {"admin": (True, False), "ada": (False, True), "bo": (True, False)}
    send(page, "Hand over", "Hand it over", test_set="orphan", to="admin", reason="ada has left")
    assert [it["name"] for it in empty_vault.test_sets()] == ["orphan"]


@pytest.mark.heavy
def test_a_second_click_adds_no_more_looks(sqlite_vault, new_user, open_as, name):
    ada = new_user(sqlite_vault)
    churn = ada.seal(name, LABELS, metrics=["accuracy"], looks=2)
    page = open_as(ada)
    page.goto(f"/sets/{name}/manage")
    page.get_by_text("Add looks").click()
    page.get_by_label("Looks to add").fill("3")
    page.get_by_label("Why they are needed").fill("an outage")
    # The next page never comes, so the form stays after its answer, as on a slow line.
    page.route("**/manage?done=saved", lambda route: route.fulfill(status=204))
    with page.expect_response("**/manage?done=saved"):
        press(page, "Add the looks")
    press(page, "Add the looks")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert churn.refresh()["looks"] == 5


def test_a_file_over_the_limit_is_refused_before_it_is_sent(open_as):
    with temporary_vault(max_upload_bytes=5000) as small:
        page = open_as(small)
        page.goto("/seal")
        page.get_by_label("Drop the labels").set_input_files(file("big.csv", b"1\n" * 3000))
        says(page, "This vault takes 5,000 bytes at once")
