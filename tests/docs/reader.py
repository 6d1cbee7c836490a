"""Follows a manual's pages as a reader would, against a real vault."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from holdout_service.testing import temporary_vault

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# tests/install covers installing and the scripts, and the vault is running already.
SET_UP = ("python3 -m venv", "source .venv", "pip install", "scripts/", "holdout-server run")
END_OF_STEP = "-- end of step --"


@dataclass
class Step:
    language: str
    code: str
    promised: list[str] = field(default_factory=list)  # the lines that it is said to print


@dataclass
class Reader:
    manual: Path  # the folder of the README
    clone: Path
    url: str

    def steps(self, *pages):
        steps = []
        for page in pages:
            for language, text in BLOCK.findall((self.manual / page).read_text()):
                lines = text.splitlines()
                if language == "text":
                    steps[-1].promised += filter(None, lines)
                elif language in ("sh", "python"):
                    code = "\n".join(line for line in lines if not line.startswith(SET_UP))
                    steps.append(Step(language, code))
        return steps

    def run(self, script):
        """Run a shell script in the clone, and return what it printed. It must not fail."""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-ec", script.replace("http://127.0.0.1:8000", self.url)],
            cwd=self.clone,
            env=os.environ | {"PATH": path, "HOLDOUT_HOME": str(self.clone / "home")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    def follow(self, steps):
        """Run the steps. Map each promised line that did not come to what came instead."""
        outputs = self.run(_as_one_script(steps)).split(END_OF_STEP)[:-1]
        return {
            line: output
            for step, output in zip(steps, outputs, strict=True)
            for line in step.promised
            if not _is_in(line, output)
        }


@contextmanager
def logged_in_reader(manual, clone, **settings):
    """Stand in for a clone in which a vault was started, and log in as the README says."""
    with temporary_vault(**settings) as vault:
        (clone / "holdout-data").mkdir()
        (clone / "holdout-data/admin.token").write_text(vault.token)
        for folder in ("docs", "examples"):
            (clone / folder).symlink_to(manual / folder)
        reader = Reader(manual, clone, vault.url)
        reader.follow([step for step in reader.steps("README.md") if step.language == "sh"])
        yield reader


def _as_one_script(steps):
    """One shell runs all, and neighbouring Python blocks share a process."""
    lines = []
    for language, neighbours in groupby(steps, key=lambda step: step.language):
        if language == "sh":
            lines += [f"{step.code}\necho {END_OF_STEP}" for step in neighbours]
        else:
            program = "\n".join(f"{step.code}\nprint({END_OF_STEP!r})" for step in neighbours)
            lines.append(f"python -u -c {shlex.quote(program)}")
    return "\n".join(lines)


def _is_in(line, output):
    """An ellipsis stands for what differs between runs. The spacing of columns may differ too."""
    parts = (re.escape(" ".join(part.split())) for part in line.split("…"))
    return re.search(".*".join(parts), re.sub(" +", " ", output)) is not None
