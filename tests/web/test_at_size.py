"""Lists that are longer than a page, the log in plain words, and tokens that are not lost."""

import re

import pytest
from playwright.sync_api import expect

import holdout
from tests.support.data import LABELS, score
from tests.web.steps import file, follow, press, says

TOKEN = re.compile(r"holdout_[\w-]{43}")


def search(page, words="", order="Newest first"):
    page.get_by_label("Search").fill(words)
    page.get_by_label("Order").select_option(label=order)
    with page.expect_navigation():
        press(page, "Show")


def test_tokens_outlast_the_next_step_and_lost_ones_are_replaced(sqlite_vault, open_as, name):
    page = open_as(sqlite_vault)
    page.goto("/admin/users")
    page.get_by_text("Import users and teams").click()

    def send_file():
        people = file("people.csv", f"user\n{name}-ada\n{name}-bo\n".encode())
        page.get_by_label("Drop a table of people").set_input_files(people)
        press(page, "Import")

    page.route("**/user-imports", lambda route: (route.fetch(), route.abort()), times=1)
    send_file()
    says(page, "The vault did not answer")
    send_file()
    says(page, "No token was made for 2 users who had not used one")
    page.get_by_label("New tokens").check()
    send_file()
    says(page, "Pass on the 2 new tokens")
    for user in ("cy", "dee"):
        page.get_by_label("Name").fill(f"{name}-{user}")
        press(page, "Add the user")
        says(page, f"{name}-{user} is added")

    owners = set()
    for token in TOKEN.findall(page.inner_text("main")):
        with holdout.Vault(sqlite_vault.url, token) as client:
            owners.add(client.tokens.list()[0]["user"])
    assert owners == {f"{name}-{user}" for user in ("ada", "bo", "cy", "dee")}


@pytest.mark.heavy
def test_users_and_teams_beyond_the_first_page(empty_vault, open_as):
    empty_vault.users.add_from([{"user": f"u{at:03}", "team": f"t{at:03}"} for at in range(105)])
    page = open_as(empty_vault)
    page.goto("/admin/users")
    search(page, "U", "A to Z")
    follow(page, "Next page")
    expect(page.locator("tbody th")).to_have_text([f"u{at}" for at in range(100, 105)])
    page.get_by_role("button", name="Disable u103").click()
    expect(page.get_by_role("row", name="u103")).to_contain_text("disabled")
    expect(page.locator("tbody th")).to_have_count(5)

    page.goto("/admin/teams")
    assert page.get_by_label("Team", exact=True).evaluate("it => it.list.options.length") == 105
    search(page, "u007")
    expect(page.locator("tbody th")).to_have_text(["t007"])
    page.get_by_label("User", exact=True).fill("u007")
    page.get_by_label("Team", exact=True).fill("t104")
    press(page, "Add the member")
    expect(page.locator("tbody th")).to_have_text(["t007", "t104"])
    search(page, "<nobody>")
    says(page, "No team matches")


def test_the_newest_sets_come_first_and_successors_are_marked(
    sqlite_vault, new_user, open_as, name, clock
):
    clock.set("2031-03-01T12:00Z")
    cora = new_user(sqlite_vault)
    old = cora.seal(f"{name}-a", LABELS, metrics=["accuracy"])
    clock.advance(hours=1)
    fresh = {f"new-{row}": row % 2 for row in range(100)}
    cora.seal(f"{name}-b", fresh, metrics=["accuracy"], replaces=old.name)
    page = open_as(cora)
    expect(page.locator(".card h2")).to_have_text([f"{name}-b", f"{name}-a"])
    expect(page.locator(".succession")).to_have_text(
        [f"Replaces {name}-a", f"Replaced by {name}-b"]
    )
    search(page, f"{name}-A")
    expect(page.locator(".card h2")).to_have_text([f"{name}-a"])
    follow(page, f"{name}-b")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}-b")


def test_the_log_in_plain_words_and_a_teams_members(sqlite_vault, new_user, open_as, name):
    cora, ada, bo = (new_user(sqlite_vault) for _ in "abc")
    sqlite_vault.teams.add(f"{name}-owls", members=[ada.name])
    cup = cora.seal(name, LABELS, metrics=["accuracy"], competition=True)
    cup.grant([f"{name}-owls", bo.name], "submitter")
    score(ada.test_set(name), 3, name="<b>ridge</b>")
    with pytest.raises(holdout.NotAllowed):
        ada.test_set(name).close()
    cup.top_up(2, reason="a bug")
    page = open_as(cora)
    page.goto(f"/sets/{name}/manage")
    expect(page.get_by_role("group", name="Roles").get_by_role("row", name="owls")).to_contain_text(
        ada.name
    )

    follow(page, "Log")
    report = cup.report()
    for words in ("2 looks more for everyone", "not allowed, or not yet"):
        says(page, words)
        assert words in report
    says(page, f"Submitted predictions · <b>ridge</b> of {name}-owls · look 1")
    own_views = page.get_by_role("row", name=cora.name).filter(has_text="Viewed")
    expect(own_views).to_have_count(0)
    expect(page.get_by_role("row", name=ada.name).filter(has_text="Viewed")).not_to_have_count(0)
    page.get_by_label("Show my own page views").check()
    press(page, "Filter")
    expect(own_views).not_to_have_count(0)

    cup.close()
    cup.reveal()
    rivals = list(bo.test_set(name).log(action="submit"))
    assert [entry["spec_name"] for entry in rivals] == [None]
