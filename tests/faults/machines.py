"""A PostgreSQL and a disk of the test's own, which it may stop or fill."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.faults.processes import wait_until
from tests.support.programs import missing


@contextmanager
def short_folder():
    """A socket's path must be short, and PostgreSQL's user must be able to reach it."""
    with tempfile.TemporaryDirectory(prefix="holdout-fault-", dir="/tmp") as name:
        Path(name).chmod(0o711)
        yield Path(name)


@contextmanager
def small_disk(megabytes):
    with short_folder() as folder:
        options = f"size={megabytes}m,mode=711"
        mount = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("this user may not mount a tmpfs")
        try:
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk, but_for=0):
    assert disk.is_mount()
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(2**16))
    os.truncate(ballast, max(0, ballast.stat().st_size - but_for))
    try:
        yield
    finally:
        ballast.unlink()


class Postgres:
    """It listens only on a socket in its own folder."""

    def __init__(self, folder):
        found = Path("/usr/lib/postgresql").glob("*/bin")
        self._programs = max(found, key=lambda it: float(it.parent.name), default=None)
        if not self._programs:
            missing("no PostgreSQL: `apt-get install postgresql`")
        self._folder = folder / "postgres"
        self._folder.mkdir(mode=0o700)
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self.url = f"postgresql://postgres@/postgres?host={self._folder}"
        options = "--username=postgres", "--auth=trust", "--encoding=UTF8", "--wal-segsize=1"
        self._run("initdb", *options, "--locale=C.UTF-8", "--no-sync")

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, f"--pgdata={self._folder}", *arguments]
        done = subprocess.run(command, user=self._user, cwd="/", capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.returncode == 0

    def start(self):
        # Only processes die here, so the kernel's cache is as good as the disk.
        options = f"-c listen_addresses= -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "start", "--log=/dev/null", f"--options={options}")

    def revive(self):
        """PostgreSQL ends itself if it has no room for its write-ahead log."""

        def is_ready():
            if not self._run("pg_ctl", "status", check=False):
                self.start()
            ask = [self._programs / "pg_isready", "--quiet", f"--host={self._folder}"]
            return subprocess.run(ask).returncode == 0

        wait_until(is_ready, "PostgreSQL")

    def stop(self, mode):
        """`fast` is an operator's restart, and `immediate` a crash."""
        if self._run("pg_ctl", "status", check=False):
            self._run("pg_ctl", "stop", f"--mode={mode}")


@contextmanager
def own_postgres(folder):
    postgres = Postgres(folder)
    try:
        postgres.start()
        yield postgres
    finally:
        postgres.stop("immediate")
