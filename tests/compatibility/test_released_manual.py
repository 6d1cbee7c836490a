"""The programs in the last release's manual, taken from git, still run on today's code."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.docs.reader import logged_in_reader
from tests.support.programs import require

pytestmark = pytest.mark.heavy

RELEASE = "15e12ac"  # 0.1.0

# What must change in that manual: the words of the upgrade step, the file, a pattern and its edit.
NEW_PARTS = "A stratified split gives other parts for the same seed"
ASKS = "`--drop` or `--keep` for a column or order that tells the target"
BREAKS = [
    (ASKS, "examples/prompt.py", 'id="id",', 'id="id", drop="id",'),
    (NEW_PARTS, "docs/tutorial.md", r"accuracy  0\..*", "accuracy  0.9…"),
    (NEW_PARTS, "docs/guides/reviewer.md", r"accuracy 0\.98 .*", "accuracy 0.9…"),
    (NEW_PARTS, "docs/guides/reviewer.md", r"s/0\\\.98,/0\.99,/", r"/value/s/0\\.9/0.8/"),
    (NEW_PARTS, "docs/guides/training-script.md", r"0\.\d+ \(0\.\d+ to 0\.\d+\)", "0.7… (… to …)"),
    (NEW_PARTS, "docs/guides/team.md", r"0\.\d{3}\b", "0.…"),
    (NEW_PARTS, "docs/guides/team.md", r"churned\\n6,", r"churned\\n4,"),
]

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    require("git")
    archive = subprocess.run(
        ["git", "archive", RELEASE, "README.md", "docs", "examples"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {RELEASE}")
    manual = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=manual, check=True)
    for _, page, pattern, edit in BREAKS:
        text, count = re.subn(pattern, edit, (manual / page).read_text())
        assert count, pattern
        (manual / page).write_text(text)
    with logged_in_reader(manual, tmp_path_factory.mktemp("clone")) as reader:
        yield reader


@pytest.mark.parametrize(
    "pages",
    [
        "README.md",
        "docs/tutorial.md docs/guides/reviewer.md",
        "docs/guides/training-script.md",
        "docs/guides/team.md",
        "docs/guides/competition.md",
        "docs/reference/http.md",
    ],
)
def test_a_page_prints_what_it_did_but_for_the_breaks(reader, pages):
    assert reader.follow(reader.steps(*pages.split())) == {}


def test_each_break_has_its_upgrade_step():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text().split())
    assert [words for words, *_ in BREAKS if words not in changelog] == []


@pytest.mark.parametrize(
    ("example", "library", "printed"),
    [
        ("forecast.py", "sklearn", "look 1, 19 left"),
        ("competition.py", "numpy", "equal those worked out here"),
        ("noise.py --repeats=1", "matplotlib", "The vault noted"),
        ("prompt.py", "transformers", "look 1, 19 left"),
    ],
)
def test_an_example_runs(reader, example, library, printed):
    pytest.importorskip(library)
    assert printed in reader.run(f"MPLBACKEND=Agg python examples/{example}")


def test_the_torch_example_runs(reader, tmp_path):
    pytest.importorskip("torch")
    # It names its set as the tutorial does, so it needs a vault of its own.
    with logged_in_reader(reader.manual, tmp_path) as own:
        assert "look 1, 19 left" in own.run("python examples/torch_early_stopping.py")


def test_the_survey_example_runs(reader, shared_data):
    survey = shlex.quote(str(shared_data / "star-wars" / "StarWars.csv"))
    assert "look 1, 19 left" in reader.run(f"python examples/star_wars.py {survey}")


def test_the_plug_ins_score(reader, tmp_path):
    package = reader.manual / "examples/metric-plugin"
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    huber = project["entry-points"]["holdout.metrics"]["huber"]
    (step,) = [each for each in reader.steps("docs/reference/metrics.md") if each.language != "sh"]
    (tmp_path / "costs.py").write_text(step.code)
    (info := tmp_path / "plug_ins-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plug-ins\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        f"[holdout.metrics]\nhuber = {huber}\nmiss_cost = costs:miss_cost\n"
    )
    program = f"""
import sys
sys.path += {[str(package), str(tmp_path)]}
from holdout_service.testing import temporary_vault
with temporary_vault() as vault:
    for metric, labels in [("huber", [0.75, 0.25, 2.5, -1.5]), ("miss_cost", [1, 1, 1, 0])]:
        sealed = vault.seal(metric, labels, metrics=[metric], digits="full")
        spec = sealed.freeze(dict(model="one half"))
        print(metric, sealed.submit(spec, [0.5] * 4).scores[metric].value)
"""
    assert "huber 0.765625\nmiss_cost 2.0\n" in reader.run(f"python -c {shlex.quote(program)}")
