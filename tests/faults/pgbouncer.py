"""A PgBouncer of the test's own, in transaction mode and otherwise as it comes."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import sqlalchemy as sa

from tests.faults.disks import short_folder
from tests.support.processes import wait_until
from tests.support.programs import require

SETTINGS = """
[databases]
* = {server}
[pgbouncer]
unix_socket_dir = {folder}
pool_mode = transaction
auth_type = any
"""


@contextmanager
def pooled(database, **settings):
    """The URL of `database` through the pooler, which listens only on a socket in its folder."""
    program, url = require("pgbouncer"), sa.make_url(database)
    server = {"host": url.query.get("host", url.host), "port": url.port}
    server |= {"user": url.username, "password": url.password}
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with short_folder() as folder:
        if user:
            shutil.chown(folder, user)
        target = " ".join(f"{key}={value}" for key, value in server.items() if value)
        more = "".join(f"{key} = {value}\n" for key, value in settings.items())
        (folder / "ini").write_text(SETTINGS.format(server=target, folder=folder) + more)
        with subprocess.Popen([program, "--quiet", "ini"], cwd=folder, user=user) as process:
            try:
                socket = folder / ".s.PGSQL.6432"
                wait_until(lambda: socket.exists() or process.poll() is not None, "PgBouncer")
                yield f"postgresql+psycopg://{url.username}@:6432/{url.database}?host={folder}"
            finally:
                process.kill()
