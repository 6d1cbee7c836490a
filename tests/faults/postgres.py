"""A PostgreSQL of the test's own, which it may stop or crash."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.databases import behind_the_server
from tests.support.processes import wait_until
from tests.support.programs import missing


class Postgres:
    """It listens only on a socket in its own folder."""

    def __init__(self, folder, settings, standby_of):
        found = Path("/usr/lib/postgresql").glob("*/bin")
        self._programs = max(found, key=lambda it: float(it.parent.name), default=None)
        if not self._programs:
            missing("no PostgreSQL: `apt-get install postgresql`")
        self.folder = folder / "postgres"
        self.folder.mkdir(mode=0o700)
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        self.url = f"postgresql+psycopg://postgres@/postgres?host={self.folder}"
        # Only processes die here, so the kernel's cache is as good as the disk.
        self._settings = {"listen_addresses": "", "fsync": "off", **settings}
        self._settings["wal_writer_delay"] = "10s"  # or a pause could catch it with a lock
        if standby_of:
            source = f"--host={standby_of.folder}", "--username=postgres", "--checkpoint=fast"
            self._run("pg_basebackup", *source, "--write-recovery-conf", "--no-sync")
            (self.folder / ".s.PGSQL.5432.lock").unlink()  # the primary's, which came along
        else:
            options = "--username=postgres", "--auth=trust", "--encoding=UTF8", "--wal-segsize=1"
            self._run("initdb", *options, "--locale=C.UTF-8", "--no-sync")

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, f"--pgdata={self.folder}", *arguments]
        done = subprocess.run(command, user=self._user, cwd="/", capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.returncode == 0

    def start(self):
        options = " ".join(f"-c {name}={value}" for name, value in self._settings.items())
        self._run("pg_ctl", "start", "--log=/dev/null", f"--options=-k {self.folder} {options}")

    def promote(self):
        self._run("pg_ctl", "promote")

    def revive(self):
        """PostgreSQL ends itself if it has no room for its write-ahead log."""

        def is_ready():
            if not self._run("pg_ctl", "status", check=False):
                self.start()
            ask = [self._programs / "pg_isready", "--quiet", f"--host={self.folder}"]
            return subprocess.run(ask).returncode == 0

        wait_until(is_ready, "PostgreSQL")

    def stop(self, mode):
        """`fast` is an operator's restart, and `immediate` writes nothing more."""
        if self._run("pg_ctl", "status", check=False):
            self._run("pg_ctl", "stop", f"--mode={mode}")

    @contextmanager
    def about_to_crash(self):
        """The crash at the block's end loses every commit in it that did not wait for the disk."""
        with behind_the_server(self.url) as connection:
            connection.exec_driver_sql("CHECKPOINT")
            find = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"
            wal_writer = connection.exec_driver_sql(find).scalar_one()
        os.kill(wal_writer, signal.SIGSTOP)  # it would save such commits within moments
        try:
            yield
        finally:
            os.kill(wal_writer, signal.SIGKILL)
            self.stop("immediate")


@contextmanager
def own_postgres(folder, standby_of=None, **settings):
    postgres = Postgres(folder, settings, standby_of)
    try:
        postgres.start()
        yield postgres
    finally:
        postgres.stop("immediate")
