import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from holdout._runner.failures import Failure
from holdout._runner.sandboxes.base import Execution, Log
from holdout._runner.sandboxes.bubblewrap import Bubblewrap
from holdout._runner.sandboxes.containers import Container
from holdout._runner.workspace import remove
from holdout.protocol.jobs import JobLimits
from tests.support.programs import require
from tests.support.runners import require_bubblewrap

MB = 10**6
# Small, and each test's bundle stops by itself, so that a guard that fails hurts nobody.
LIMITS = JobLimits(120, 100 * MB, 32, 20 * MB, 5 * MB, 4000)


@pytest.fixture(scope="session")
def bubblewrap():
    require_bubblewrap()
    return Bubblewrap(Path(sys.executable))


@pytest.fixture(scope="session")
def container(image):
    sandbox = Container(require("podman"), image, f"holdout-job-{secrets.token_hex(8)}")
    sandbox.refresh()
    return sandbox


@pytest.fixture(params=["bubblewrap", pytest.param("container", marks=pytest.mark.heavy)])
def sandbox(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def execute(tmp_path):
    """Run a shell command, or with `python=` a script, and give its log, failure and folders."""

    def execute(sandbox, command="python -S main.py", python="", check=lambda: None, **limits):
        folder = tmp_path / "steps" / secrets.token_hex(4)
        folders = {name: folder / name for name in ("bundle", "input", "output")}
        for made in folders.values():
            made.mkdir(parents=True)
        (folders["bundle"] / "main.py").write_text(textwrap.dedent(python))
        (folders["input"] / "inputs.csv").write_text("id\n1\n")
        execution = Execution(command, **folders, limits=replace(LIMITS, **limits))
        log, failure = Log(execution.limits.log_bytes), None
        try:
            sandbox.run(execution, log, check)
        except Failure as raised:
            failure = raised
        cause = failure and failure.cause
        return SimpleNamespace(log=str(log), failure=failure, cause=cause, **vars(execution))

    yield execute
    remove(tmp_path / "steps")


@pytest.fixture(scope="session")
def podman():
    """Podman, with all that it stores in a folder of the tests."""
    require("runc")
    program, folder = require("podman"), Path(tempfile.mkdtemp(prefix="podman-", dir="/tmp"))
    (folder / "storage.conf").write_text(
        f'[storage]\ndriver="vfs"\ngraphroot="{folder}/store"\nrunroot="{folder}/run"\n'
    )
    (folder / "containers.conf").write_text(
        f'[engine]\ncgroup_manager="cgroupfs"\nevents_logger="none"\ntmp_dir="{folder}/tmp"\n'
        'runtime="runc"\n'  # crun does not support machines with both versions of cgroups
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTAINERS_STORAGE_CONF", str(folder / "storage.conf"))
        patch.setenv("CONTAINERS_CONF", str(folder / "containers.conf"))
        yield program
    remove(folder)


@pytest.fixture(scope="session")
def image(podman, tmp_path_factory):
    """An image of this machine's BusyBox and Python."""
    root = tmp_path_factory.mktemp("image") / "root"
    python = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib") / python.name
    unused = shutil.ignore_patterns("test", "config-*", "ensurepip", "lib2to3", "pydoc_data")
    shutil.copytree(library, root / library.relative_to("/"), symlinks=True, ignore=unused)
    programs = [python, Path(require("busybox"))]
    linked = subprocess.run(
        ["ldd", *programs, *library.glob("lib-dynload/_ctypes.*")], capture_output=True, text=True
    )
    programs += Path("/lib").glob("*/libgcc_s.so.1")  # for a thread to end
    for file in {*programs, *map(Path, re.findall(r"(/\S+) \(0x", linked.stdout))}:
        (root / file.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file.relative_to("/"))
    (root / "bin").mkdir(exist_ok=True)
    (root / "bin/python").symlink_to(python)
    for name in subprocess.check_output([programs[1], "--list"], text=True).split():
        if name != "busybox":
            (root / "bin" / name).symlink_to(programs[1])
    archive = shutil.make_archive(str(root), "tar", root)
    command = [podman, "import", "--quiet", "--change=ENV PATH=/bin", archive, "localhost/job"]
    subprocess.run(command, check=True)
    return "localhost/job"
