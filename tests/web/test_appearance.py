"""Every page in a browser: accessible, within a phone's width, and with users' text as text."""

import re

import pytest
from playwright.sync_api import expect

import holdout
from holdout_service.testing import temporary_vault
from tests.support.data import LABELS, predictions, score
from tests.support.scenes import table
from tests.web.browsers import DESK, PHONE, serious_violations
from tests.web.walking import page_routes

# Markup, quotes and a template's braces, in a word that is too long for a phone. No slash, since
# it has to do as a name.
ODD = "\"'><i class=odd>{{7*7}}&amp;" + "W" * 50
MARKDOWN = f"""\
# Rules
{ODD} <script>document.title = 1</script> [a link](javascript:alert(1)) ![an image](/health)

| left | right |
|---|--:|
| 1 | 2 |
"""
FILES = {"board.csv", "checkpoint", "export", "receipt", "bundle"}


@pytest.fixture(scope="module")
def vault():
    """Its admin keeps a shared set that amends another, and competes in a cup."""
    with temporary_vault(rate_limit=0) as admin:
        labels = table(id=LABELS, label=LABELS.values(), part=[ODD, "plain"] * 50)
        rules = {"target": "label", "metrics": ["accuracy", "f1"], "description": MARKDOWN}
        first = admin.seal("first", labels, slices=["part"], **rules)
        score(first, 20, name="plain", dev_scores={"accuracy": 0.9})
        fixed = first.amend(table(id=["r000"], label=[0]), name="shared", reason=ODD)
        spec = fixed.freeze({ODD: ODD}, name=ODD, note=ODD, dev_scores={"accuracy": 0.9, ODD: 1})
        fixed.submit(spec, predictions(10))
        plan = fixed.make_plan({ODD: {"arm": 1}, "other": {"arm": 2}}, name=ODD)
        for wrong, run in enumerate(plan.runs):
            fixed.submit(run.spec, predictions(wrong + 30))

        with holdout.Vault(admin.url, admin.users.add(ODD)["token"]) as host:
            cup = host.seal("cup", labels, competition=True, private=0.5, **rules)
            admin.teams.add(f"{ODD} team", members=["admin"])
            cup.grant(f"{ODD} team", "submitter")
            score(admin.test_set("cup"), 15, name=ODD)
            score(cup, 40, name=ODD)
        admin.tokens.create(label=ODD)
        admin.values = {"name": "shared", "spec": spec.hash, "plan": plan.raw["hash"]}
        yield admin


def urls(vault):
    pages = [it for it in page_routes() if it.method == "GET" and "downloads" not in it.path]
    pages = [it for it in pages if "job" not in it.placeholders]  # test_running.py has those
    of_cup = [f"/sets/cup{tab}" for tab in ("", "/specs", "/wall")]
    return [it.path.format(**vault.values) for it in pages if it.word not in FILES] + of_cup


def faults_of(page, *, with_axe):
    # A log's hundred lines are alike, and axe-core takes long over each.
    page.evaluate("""() => {
      document.querySelectorAll(".log tr:nth-child(n+6)").forEach((line) => line.remove());
      document.querySelectorAll("details").forEach((drawer) => { drawer.open = true });
    }""")
    faults = serious_violations(page) if with_axe else []
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        faults.append(f"{page.url} is wider than the screen")
    if page.locator("i.odd, main script, .prose img, [href^=javascript]").count():
        faults.append(f"{page.url} took text for markup")
    return faults


@pytest.mark.parametrize(
    ("screen", "colours", "audited"),
    [
        # axe-core takes most of the time. These pages hold a board, the views' tables and a form.
        pytest.param(PHONE, "dark", r"/sets/shared(/specs/.+|/submit)?", id="quick"),
        *(
            pytest.param(screen, colours, ".*", id=f"{size}-{colours}", marks=pytest.mark.heavy)
            for size, screen in (("phone", PHONE), ("desk", DESK))
            for colours in ("light", "dark")
        ),
    ],
)
def test_every_page_is_accessible_and_fits(vault, open_as, screen, colours, audited):
    page = open_as(vault, color_scheme=colours)
    page.set_viewport_size(screen)
    faults, odd = [], 0
    for url in [*urls(vault), "/sign-in", "/sets/none"]:
        assert page.goto(url).ok == (url != "/sets/none"), url
        faults += faults_of(page, with_axe=re.fullmatch(audited, url))
        odd += ODD in page.locator("body").text_content()
    assert not faults, "\n".join(faults)
    assert odd >= 12


def test_markdown_is_set_and_its_html_is_not(vault, open_as):
    page = open_as(vault)
    page.goto("/sets/shared")
    expect(page.locator(".prose h3")).to_have_text("Rules")
    expect(page.locator(".prose td").last).to_have_css("text-align", "right")
    expect(page.locator(".prose")).to_contain_text("<script>document.title = 1</script>")


def test_a_dot_is_drawn_where_its_score_is(vault, open_as):
    page = open_as(vault)
    page.goto("/sets/shared")
    middles = "all => all.map(it => it.getBoundingClientRect()).map(it => it.x + it.width / 2)"
    ticks = page.locator(".board .scale text")
    (low, *_, high), (left, *_, right) = (
        [float(it) for it in ticks.all_text_contents()],
        ticks.evaluate_all(middles),
    )
    drawn = [
        low + (x - left) / (right - left) * (high - low)
        for x in page.locator(".board .dot").evaluate_all(middles)
    ]
    scores = [it.scores["accuracy"].value for it in vault.test_set("shared").leaderboard()]
    assert drawn == pytest.approx(scores, abs=0.003)


@pytest.mark.heavy
def test_a_submission_needs_only_the_keyboard(sqlite_vault, new_user, open_as, name, tmp_path):
    ada = new_user(sqlite_vault)
    churn = ada.seal(name, LABELS, metrics=["accuracy"])
    (tmp_path / "p.csv").write_bytes(table(id=LABELS, guess=LABELS.values()))
    page = open_as(ada)
    # Playwright starts to catch file choosers in the background, and a key can outrun it.
    page.on("filechooser", lambda chooser: None)

    def tab_to(target):
        target.wait_for(state="attached")
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("it => it === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    for link in (name, "Submit"):
        tab_to(page.get_by_role("link", name=link, exact=True))
        with page.expect_navigation():
            page.keyboard.press("Enter")
    tab_to(page.get_by_label("Drop the prediction file"))
    with page.expect_file_chooser() as opened:
        page.keyboard.press("Space")
    opened.value.set_files(tmp_path / "p.csv")
    tab_to(page.get_by_role("textbox", name="Model"))
    page.keyboard.type("typed")
    tab_to(page.get_by_role("button", name="Review"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("Spend look"))
    page.keyboard.press("Space")
    tab_to(page.get_by_role("button", name="Submit"))
    page.keyboard.press("Enter")

    expect(page.get_by_text("Your file is scored")).to_be_visible()
    assert churn.refresh()["looks_used"] == 1


def test_print_is_dark_on_white_and_leaves_out_the_controls(vault, open_as):
    page = open_as(vault, color_scheme="dark")
    page.goto("/sets/shared")
    expect(page.locator("body")).to_have_css("color", "rgb(233, 237, 236)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("color", "rgb(24, 32, 34)")
    expect(page.get_by_role("navigation")).to_have_count(0)
    expect(page.locator("table.board")).to_be_visible()


@pytest.mark.heavy
def test_the_apis_docs_page_works_from_this_host_alone(vault, open_as):
    page = open_as(vault, signed_in=False)
    page.goto("/docs")
    page.get_by_text("/health", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"status": "ok"')
