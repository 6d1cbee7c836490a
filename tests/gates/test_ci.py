"""The sample repository's CI files, whose script lines run here against a real vault."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import holdout
from holdout_service.testing import temporary_vault

pytestmark = pytest.mark.heavy

SAMPLE = Path(__file__).parents[2] / "examples/gated-repo"
WORKFLOW = ".github/workflows/gate.yml"


class Checkout:
    """A fresh copy of the repository with one model. `pip` and `gh` only note their arguments."""

    def __init__(self, folder, candidate, url, token):
        self.folder = shutil.copytree(SAMPLE, folder)
        if candidate:
            shutil.copy(SAMPLE / f"candidates/{candidate}.json", folder / "model/pipeline.json")
        (folder / "bin").mkdir()
        for program in ("pip", "gh"):
            (folder / "bin" / program).write_text(f'#!/bin/sh\necho "$@" > {program}.called\n')
            (folder / "bin" / program).chmod(0o755)
        path = [str(folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
        self.env = os.environ | {
            "PATH": os.pathsep.join(path),
            "HOLDOUT_HOME": str(folder / "home"),
            "HOLDOUT_URL": url,
            "HOLDOUT_TOKEN": token,
            "HOLDOUT_PACKAGE": "holdout.whl",
            "PULL_REQUEST": "7",
            **dict.fromkeys(("GITHUB_SHA", "CI_COMMIT_SHA"), "abc123"),
        }

    def run(self, script):
        return subprocess.run(["bash", "-ec", script], cwd=self.folder, env=self.env).returncode

    def github(self, is_merged):
        event, status = "push" if is_merged else "pull_request", 0
        for step in yaml.safe_load((SAMPLE / WORKFLOW).read_text())["jobs"]["gate"]["steps"]:
            condition = step.get("if", "")
            is_for_event = "event_name" not in condition or f"== '{event}'" in condition
            if "run" in step and is_for_event and (not status or "!cancelled()" in condition):
                status = self.run(step["run"]) or status
        return status

    def gitlab(self, is_merged):
        jobs = yaml.safe_load((SAMPLE / ".gitlab-ci.yml").read_text())
        for job in (jobs["gate"], jobs["ship"]):  # in the order of their stages
            if is_merged or "if" not in job["rules"][0]:
                lines = [*jobs["default"]["before_script"], *job["script"]]
                if status := self.run("\n".join(lines)):
                    return status
        return 0


@pytest.mark.parametrize("system", [Checkout.github, Checkout.gitlab], ids=["github", "gitlab"])
def test_ci_blocks_the_model_that_collapses_and_ships_the_better_one(system, tmp_path):
    with temporary_vault() as vault:
        first = Checkout(tmp_path / "first", None, vault.url, vault.token)
        assert first.run("python make_data.py") == 0
        settings = {"id": "id", "target": "churned", "metrics": ["roc_auc"], "slices": ["country"]}
        retention = vault.split("retention", first.folder / "customers.csv", test=0.25, **settings)
        assert first.run("sh score.sh") == 0
        old = retention.promote(retention.specs()[0]).production["spec"]
        retention.set_gate(margin=0.01, each_slice=True, submitters_promote=True)
        vault.users.add("ci")
        retention.grant("ci", "submitter")
        token = vault.tokens.create(user="ci", test_set="retention")["token"]

        def build(candidate, is_merged):
            checkout = Checkout(tmp_path / f"{candidate}-{is_merged}", candidate, vault.url, token)
            return system(checkout, is_merged), checkout.folder

        reworded = Checkout(tmp_path / "reworded", None, vault.url, token)
        assert reworded.run("echo '# A comment.' >> model/predict.py") == 0
        assert system(reworded, is_merged=False) == 0

        status, folder = build("with-bill", is_merged=True)
        assert (status, retention.spec("@production").hash) == (8, old)
        assert not (folder / "released").exists()
        assert "`country` = `PT`" in (folder / "verdict.md").read_text()
        assert retention.compare(retention.specs()[2], "@production").raw["better"] == {
            "roc_auc": "a"
        }

        status, folder = build("with-months", is_merged=False)
        assert (status, retention.spec("@production").hash) == (0, old)
        if system is Checkout.github:
            assert (folder / "gh.called").read_text() == "pr comment 7 --body-file verdict.md\n"

        status, folder = build("with-months", is_merged=True)
        shipped = retention.gates().production
        assert (status, shipped["spec"]) == (0, (folder / "spec.txt").read_text().strip())
        assert (shipped["by"], shipped["reason"], retention.looks_left) == (
            "ci",
            "commit abc123",
            17,
        )
        assert (folder / "released/pipeline.json").exists()
        holdout.verify(folder / "verdict.json", retention.export(tmp_path / "export.json"))


def test_actionlint_accepts_the_workflow():
    if not shutil.which("actionlint"):
        pytest.skip("no actionlint, which conda-forge has")
    subprocess.run(["actionlint", WORKFLOW], cwd=SAMPLE, check=True)
