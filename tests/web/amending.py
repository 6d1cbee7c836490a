"""The steps of the page that amends a set."""

from tests.web.steps import press


def review(page, successor):
    page.get_by_label("The successor's name").fill(successor)
    page.get_by_label("What was wrong").fill("a slip")
    press(page, "Review")


def confirm(page, name):
    page.get_by_label("This cannot be undone").fill(name)
    press(page, "Amend for good")
    page.wait_for_url("**/rescored*")
