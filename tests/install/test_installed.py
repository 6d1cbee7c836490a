"""Holdout as a user gets it: installed, and far from the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.programs import require
from tests.support.runners import require_bubblewrap
from tests.support.servers import running_server

CHECKOUT = Path(__file__).parents[2]
LARGE = {"numpy", "pandas", "polars", "pydantic"}
# scikit-learn's f1_score(average="macro") on TweetEval's emotion task and its published baseline.
MACRO_F1 = 0.798272


@pytest.fixture(scope="module", autouse=True)
def _no_python_path():
    """It could lead back to the checkout."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def install(folder, *arguments):
    """Into the virtual environment `folder`. Returns the folder of its programs."""
    python = folder / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *arguments)
    return python.parent


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Of a repository that holds the checkout as it is now, committed or not."""
    git = require("git")
    listed = run(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in filter(lambda it: (CHECKOUT / it).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, folder / name)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for step in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "All"]):
        run(git, *step, cwd=folder)
    return f"git+file://localhost{folder}"  # older versions of pip want a host


@pytest.fixture(
    scope="module",
    params=["wheel alone", *(pytest.param(it, marks=pytest.mark.heavy) for it in ("wheel", "git"))],
)
def server(request, wheel, tmp_path_factory):
    """The installed server, with the installed command as `.command`."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder / "venv", symlinks=True)
    if request.param == "wheel alone":
        programs = install(folder / "venv", "--no-deps", "--no-index", wheel)
        # This environment lends its libraries. Its link to the checkout is not followed.
        (packages,) = folder.glob("venv/lib/*/site-packages")
        (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
    else:
        source = wheel.as_uri() if request.param == "wheel" else git_url(folder / "repository")
        pins = "--constraint", CHECKOUT / "constraints.txt"
        programs = install(folder / "venv", *pins, f"holdout-vault[server] @ {source}")
    where = "import holdout, holdout_service as s; print(holdout.__file__, s.__file__, sep='\\n')"
    for path in run(programs / "python", "-c", where, cwd=folder).splitlines():
        assert Path(path).is_relative_to(folder)

    with running_server(folder, program=[programs / "holdout-server"]) as running:
        running.command = programs / "holdout"
        yield running


@pytest.fixture
def emotion(shared_data, tmp_path, monkeypatch):
    """A working folder with the labels, the baseline's predictions, and others."""
    for name in ("test_labels.txt", "predictions.txt"):
        shutil.copyfile(shared_data / "tweeteval" / "emotion" / name, tmp_path / name)
    lines = (tmp_path / "predictions.txt").read_text().splitlines()
    (tmp_path / "other.txt").write_text("\n".join(reversed(lines)))
    (tmp_path / "pipeline.json").write_text('{"model": "roberta"}')
    monkeypatch.chdir(tmp_path)


def assert_scored_once(first, again, refused, log):
    assert first["scores"]["f1_macro"]["value"] == pytest.approx(MACRO_F1, abs=5e-7)
    assert (first["replayed"], again["replayed"], again["scores"]) == (False, True, first["scores"])
    assert (refused["code"], refused["result"]["scores"]) == ("already_scored", first["scores"])
    steps = [(it["action"], it["outcome"]) for it in log["items"]]
    assert [it for it in steps if it[0] in ("seal", "freeze", "submit")] == [
        ("seal", "ok"),
        ("freeze", "ok"),
        *(("submit", outcome) for outcome in ("ok", "replayed", "refused")),
    ]


def test_the_command_scores_tweeteval_once(server, emotion):
    def holdout(line, **options):
        return json.loads(run(server.command, *line.split(), "--json", **options))

    holdout(f"login {server.url}", input=(server.data / "admin.token").read_text())
    holdout("seal emotion test_labels.txt --metric f1_macro --digits full")
    holdout("freeze emotion pipeline.json --name roberta")

    assert_scored_once(
        holdout("submit emotion predictions.txt --spec roberta"),
        holdout("submit emotion predictions.txt --spec roberta"),
        holdout("submit emotion other.txt --spec roberta", status=4),
        holdout("log emotion"),
    )


def test_curl_alone_scores_tweeteval_once(server, emotion):
    token, program = (server.data / "admin.token").read_text().strip(), require("curl")

    def curl(status, path, *options):
        common = "-sS", "--noproxy", "*", "-w", "%{http_code}", "--oauth2-bearer", token
        output = run(program, *common, *options, f"{server.url}/api/v1/test-sets{path}")
        assert int(output[-3:]) == status, output
        return json.loads(output[:-3])

    settings = 'settings={"name": "by-curl", "metrics": ["f1_macro"], "digits": "full"}'
    curl(201, "", "-F", settings, "-F", "labels=@test_labels.txt")
    spec = curl(201, "/by-curl/specs", "-d", '{"pipeline": {"model": "roberta"}}')["hash"]

    assert_scored_once(
        curl(201, f"/by-curl/submissions/{spec}", "-T", "predictions.txt"),
        curl(200, f"/by-curl/submissions/{spec}", "-T", "predictions.txt"),
        curl(409, f"/by-curl/submissions/{spec}", "-T", "other.txt"),
        curl(200, "/by-curl/log"),
    )


def needed_by(requirements, found):
    for requirement in map(Requirement, requirements):
        name = canonicalize_name(requirement.name)
        if name not in found and (not requirement.marker or requirement.marker.evaluate()):
            found.add(name)
            needed_by(requires(name) or (), found)
    return found


def test_the_client_neither_needs_nor_imports_a_large_library():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    needed = needed_by(project["dependencies"], set())
    loaded = run(sys.executable, "-c", "import sys, holdout.cli.app; print(*sys.modules)").split()

    assert "httpcore" in needed
    assert LARGE.isdisjoint([*needed, *loaded])


@pytest.mark.heavy
def test_a_plain_install_with_no_pins_is_a_small_working_client(
    wheel, tmp_path, sqlite_vault, name
):
    venv.create(tmp_path, symlinks=True)
    programs = install(tmp_path, wheel)
    script = f"""if True:
        import holdout
        pets = holdout.Vault().seal("{name}", ["cat", "dog"] * 2, metrics=["accuracy"])
        print(pets.submit(pets.freeze({{"model": "dog"}}), ["dog"] * 4).scores["accuracy"].value)"""
    env = os.environ | {"HOLDOUT_URL": sqlite_vault.url, "HOLDOUT_TOKEN": sqlite_vault.token}

    assert LARGE.isdisjoint(it.name for it in tmp_path.glob("lib/*/site-packages/*"))
    assert run(programs / "python", "-c", script, env=env, cwd=tmp_path) == "0.5\n"
    assert name in run(programs / "holdout", "list", "--json", env=env)
    told = subprocess.run([programs / "holdout-server", "run"], capture_output=True, cwd=tmp_path)
    assert b"[server] extra" in told.stderr
    require_bubblewrap()
    assert "default" in run(programs / "holdout-runner", "--check", "--folder", tmp_path / "jobs")


@pytest.mark.heavy
def test_the_demo_runs_twice_and_leaves_a_vault_to_use(tmp_path):
    for name in ("tumours", "tumours-2"):
        told = run(sys.executable, CHECKOUT / "scripts" / "tour.py", tmp_path / "data")
        assert f"holdout show {name}\n" in told

    with running_server(tmp_path) as server, server.admin() as admin:
        outcomes = [it["outcome"] for it in admin.test_set("tumours-2").log(action="submit")]
    assert outcomes == ["ok", "replayed", "refused"]
