"""The manual's commands run as they stand and print what it says, and its links lead somewhere."""

import re
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from tests.docs.reader import BLOCK, logged_in_reader
from tests.support.programs import require
from tests.support.runners import require_bubblewrap

ROOT = Path(__file__).parents[2]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL, ROOT / "examples/README.md"]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    with logged_in_reader(ROOT, tmp_path_factory.mktemp("clone")) as reader:
        yield reader


def test_the_readme_scores_and_a_second_run_replays(reader):
    (step,) = [step for step in reader.steps("README.md") if step.language == "python"]
    first = replace(step, promised=[*step.promised, "look 1, 19 left", "accuracy 0.9"])
    second = replace(step, promised=["look 1, 19 left, replayed"])

    assert reader.follow([first, second]) == {}


def test_the_tutorial_and_the_review_of_it(reader):
    assert reader.follow(reader.steps("docs/tutorial.md", "docs/guides/reviewer.md")) == {}


def test_the_guide_for_training_scripts(reader):
    assert reader.follow(reader.steps("docs/guides/training-script.md")) == {}


@pytest.mark.heavy  # some twenty commands each
@pytest.mark.parametrize("guide", ["team", "competition", "gating"])
def test_the_long_guides(reader, guide):
    assert reader.follow(reader.steps(f"docs/guides/{guide}.md")) == {}


@pytest.mark.heavy
def test_the_readme_and_the_guide_with_a_runner(tmp_path):
    require_bubblewrap()
    with logged_in_reader(ROOT, tmp_path, with_runner=True) as reader:
        (step,) = [step for step in reader.steps("README.md") if step.language == "python"]
        code = step.code.replace("test=0.25", "test=0.25, hidden_inputs=True")
        hidden = replace(step, code=code, promised=["look 1, 19 left", "Fitted and run"])

        assert reader.follow([hidden]) == {}
        assert reader.follow(reader.steps("docs/guides/running-models.md")) == {}


def test_the_curl_example(reader):
    require("curl")
    assert reader.follow(reader.steps("docs/reference/http.md")) == {}


def leads_somewhere(page, anchor):
    if not (page.exists() and anchor):
        return page.exists()
    headings = re.findall(r"^#+ (.*)$", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return anchor in {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text()))

    assert [
        (path, anchor)
        for path, anchor in links
        if not leads_somewhere(page.parent / path if path else page, anchor)
    ] == []


def test_every_page_that_the_source_cites_exists():
    cited = {
        link
        for folder in ("client", "service", "examples", "deploy")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".html", ".js", ".md", ".conf")
        for link in re.findall(r"(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text())
    }

    assert cited
    assert [link for link in cited if not leads_somewhere(ROOT / link[0], link[1])] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in MANUAL if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_generated_tables_are_current():
    outdated = runpy.run_path(str(ROOT / "docs/generate.py"))["outdated"]
    assert list(outdated()) == [], "Run `python docs/generate.py`."
