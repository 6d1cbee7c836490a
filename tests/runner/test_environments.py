"""A job sees an environment's code, and nothing that lies beside it."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from holdout._runner.environments import find_python, inspect
from holdout._runner.failures import RunnerError
from holdout._runner.runner import open_runner
from holdout._runner.sandboxes.bubblewrap import Bubblewrap
from tests.support.runners import require_bubblewrap

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def sandbox_of(python, *private):
    require_bubblewrap()
    return Bubblewrap(python, private)


@pytest.fixture
def project(tmp_path):
    """A checkout that is its own venv, with three kinds of editable install."""
    folder = tmp_path / "project"
    venv.create(folder, symlinks=True)
    mapping = f"MAPPING = {{'mapped': '{folder}/other/mapped'}}"
    write(folder, {"pyproject.toml": "", "flat/__init__.py": "", "src/nested/__init__.py": ""})
    write(folder, {"other/mapped/__init__.py": "", "acme/tools/__init__.py": ""})
    write(
        folder / SITE,
        {
            "installed.py": "",
            "acme_tools-1.0.dist-info/METADATA": "",
            "flat-1.0.dist-info/METADATA": "",
            "editable.pth": f"{folder}\n{folder}/src\nimport __editable___mapped_finder\n",
            "__editable___mapped_finder.py": mapping,
        },
    )
    return folder


def test_editable_installs_work_and_show_nothing_else_of_their_checkout(project, execute):
    secrets = [
        *("settings.py", "tests/__init__.py", "labels.csv", ".git/config", "other/notes.txt"),
        *("holdout-data/vault.key", "src/labels.csv", "src/nested/.env", "flat/box.token"),
        *("flat/data/vault.key", "flat/data/vault.db", "lib/vault/vault.db", "share/login.json"),
        *("bin/activate", "src/scripts/deploy.py", "acme/other/__init__.py"),
    ]
    write(project, dict.fromkeys(secrets, "SECRET"))
    sandbox = sandbox_of(find_python(project), project / "lib/vault")

    imports = "python -c 'import installed, flat, nested, acme.tools'"
    done = execute(sandbox, f"{imports} && ls {project}/other/mapped; grep -rl SECRET {project}")

    assert done.log == "__init__.py\n"


def test_the_digest_follows_packages_and_editable_code(project):
    sandbox = sandbox_of(find_python(project))
    digests = [sandbox.refresh()]
    for change in (
        {"notes.txt": "", "flat/.env": ""},
        {f"{SITE}/numpy-2.0.dist-info/METADATA": ""},
        {"src/nested/__init__.py": "changed = True"},
        {"src/nested/added.py": ""},
    ):
        write(project, change)
        digests.append(sandbox.refresh())

    assert digests[0] == digests[1]
    assert len(set(digests)) == 4


def test_the_runners_own_python_has_its_packages(bubblewrap, execute):
    done = execute(bubblewrap, "python -c 'import holdout, rfc8785; print(holdout.__file__)'")

    assert Path(done.log.strip()) == Path(sys.modules["holdout"].__file__)


def test_a_relative_pythonpath_shows_nothing(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":.:etc")

    assert not {Path("/"), Path("/etc")} & set(inspect(Path(sys.executable), []).import_path)


def pythons():
    """Each kind of install that this machine has."""
    return [Path("/usr/bin/python3"), *Path.home().glob(".pyenv/versions/3.*/bin/python")]


@pytest.mark.heavy
@pytest.mark.parametrize("python", [python for python in pythons() if python.exists()], ids=str)
def test_a_system_python_or_pyenvs_works_also_through_a_venv(python, execute, tmp_path):
    subprocess.run([python, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    script = "import sqlite3, ssl, sys; print(sys.prefix, sys.version)"
    for interpreter in python, find_python(tmp_path / "venv"):
        outside = subprocess.check_output([interpreter, "-c", script], text=True)

        assert execute(sandbox_of(interpreter), f"python -c '{script}'").log == outside


@pytest.mark.parametrize(
    ("environments", "advice"),
    [({}, "install the package bubblewrap"), ({"gpu": "image:torch"}, "needs Podman or Docker")],
)
def test_without_a_sandbox_the_runner_does_not_start(environments, advice, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)

    with pytest.raises(RunnerError, match=advice), open_runner("", "", tmp_path, environments):
        pass


def test_nor_with_an_environment_in_which_no_command_runs(project, tmp_path):
    require_bubblewrap()
    write(project, {f"{SITE}/a.pth": "import os; os.getcwd() == '/bundle' and os._exit(9)"})

    with (
        pytest.raises(RunnerError, match="No command runs in the environment default"),
        open_runner("", "", tmp_path / "runner", {"default": str(project)}),
    ):
        pass
