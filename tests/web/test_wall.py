"""The board on a wall keeps itself current, and leaves the log alone while nothing happens."""

import pytest
from playwright.sync_api import expect

from tests.support.data import LABELS, score
from tests.web.browsers import WALL


@pytest.fixture
def ada(sqlite_vault, new_user):
    return new_user(sqlite_vault)


def on_a_wall(page, name):
    page.set_viewport_size(WALL)
    page.clock.install()
    page.goto(f"/sets/{name}/wall")
    return page


def let_it_ask(page, times=1):
    """Move the page's clock on until it has asked for that many checkpoints."""
    asked = []
    page.on("response", lambda reply: reply.url.endswith("/checkpoint") and asked.append(reply))
    for _ in range(1000):
        if len(asked) >= times:
            return
        page.clock.run_for(2000)
        page.wait_for_timeout(10)
    pytest.fail("the wall has stopped asking")


@pytest.mark.heavy
def test_two_walls_log_only_the_news(ada, open_as, name):
    churn = ada.seal(name, LABELS, metrics=["accuracy"])
    walls = [on_a_wall(open_as(ada), name) for _ in "ab"]

    def readings():
        for wall in walls * 2:
            let_it_ask(wall, 3)
        return len(list(churn.log(action="leaderboard")))

    assert readings() == 2
    score(churn, 10, name="the news")
    assert readings() == 4
    for wall in walls:
        expect(wall.get_by_role("row", name="the news")).to_contain_text("0.900")
        expect(wall.get_by_role("status")).to_have_text("Live")


_LEGIBILITY = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const box = (node) => node.getBoundingClientRect();
  const isText = (node) => box(node).width > 1 && /^[^<]*\\w[^<]*$/.test(node.innerHTML);
  const texts = all(".wall table *").filter(isText);
  const ticks = all("table:first-child .scale text").filter(isText).map(box);
  return {
    page: [document.documentElement.scrollWidth, document.documentElement.scrollHeight],
    tiny: texts.filter((node) => parseFloat(getComputedStyle(node).fontSize) < 12).length,
    cut: all(".who bdi").filter((node) => node.scrollWidth > node.clientWidth).length,
    overlaps: ticks.filter((tick, at) => at && tick.left < ticks[at - 1].right).length,
  };
}"""


@pytest.mark.heavy
def test_forty_lines_can_be_read_on_a_screen_of_any_usual_shape(sqlite_vault, ada, open_as, name):
    churn = ada.seal(name, LABELS, metrics=["accuracy"], looks=40, digits=4, closes_at="8000-01-01")
    score(churn, 0, name="a model with a very long name, " * 3)
    churn.grant("admin", "submitter")
    for wrong in range(1, 40):
        score(sqlite_vault.test_set(name), wrong, name=f"boosted trees, depth {wrong}")
    wall = on_a_wall(open_as(ada), name)
    for size in ([1920, 1080], [1920, 1200], [1280, 800], [1024, 768], [768, 1024], [1080, 1920]):
        wall.set_viewport_size({"width": size[0], "height": size[1]})
        assert wall.evaluate(_LEGIBILITY) == {"page": size, "tiny": 0, "cut": 1, "overlaps": 0}


def test_a_long_name_is_cut_and_its_tag_is_not(ada, open_as, name):
    churn = ada.seal(name, LABELS, metrics=["accuracy"])
    score(churn, 0, name="a model with a very long name, " * 5)
    wall = on_a_wall(open_as(ada), name)

    cell, tag = (wall.locator(f"tbody {part}").bounding_box() for part in (".who", ".tag"))

    assert wall.evaluate(_LEGIBILITY)["cut"] == 1
    assert cell["x"] < tag["x"] < tag["x"] + tag["width"] <= cell["x"] + cell["width"]


def test_a_wall_counts_down_and_shows_that_the_deadline_has_passed(ada, open_as, name, clock):
    clock.set("2031-03-01T12:00Z")
    ada.seal(name, LABELS, metrics=["accuracy"], competition=True, closes_at="2031-03-01T12:00:30Z")
    wall = on_a_wall(open_as(ada), name)
    expect(wall.locator("[data-until]")).to_contain_text("00:00:")

    clock.advance(minutes=1)
    let_it_ask(wall, 5)
    expect(wall.get_by_text("Awaits the reveal")).to_be_visible()


def test_a_wall_says_when_it_is_out_of_date(sqlite_vault, ada, open_as, name):
    ada.seal(name, LABELS, metrics=["accuracy"])
    wall = on_a_wall(open_as(ada), name)
    sqlite_vault.users.change(ada.name, disabled=True)
    let_it_ask(wall)
    expect(wall.get_by_role("status")).to_have_text("Out of date: sign in again")
