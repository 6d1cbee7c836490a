"""A number that is planted in labels, and the ways in which it could be spelt on its way out."""

import base64
import io
import os
import re
import struct
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial

import polars as pl

from holdout.protocol.notices import EVENTS
from tests.support.databases import behind_the_server, dump, empty_database
from tests.support.messages import without_seconds
from tests.support.processes import forked_server, wait_until
from tests.support.receivers import SECRET_PATH
from tests.support.scenes import numbers

MARKER = 48271.9375  # exact as a float32


def marked_labels(rows):
    """Runs of the marker, since one float32 is so short that random bytes would match it."""
    return [MARKER if row % 50 < 6 else it for row, it in enumerate(numbers(rows, "labels"))]


def _spellings():
    for text in ("48271.9", "48271,9", "4.82719"):
        yield from (text.encode(), text.encode("utf-16-le"))
    packed = [struct.pack(f"{order}d", MARKER) for order in "<>"]
    packed += [struct.pack(f"{order}ff", MARKER, MARKER) for order in "<>"]
    for binary in (*packed, str(MARKER).encode()):
        yield from (binary, binary.hex().encode())
        for shift in range(3):
            yield base64.b64encode(bytes(shift) + binary * 2)[4:-4]


_SPELLINGS = list(_spellings())


def holds_marker(content):
    if content.startswith(b"PAR1"):
        content = pl.read_parquet(io.BytesIO(content)).write_csv().encode()
    content = without_seconds(content)
    return any(spelling in content for spelling in _SPELLINGS)


def tells_marker(response):
    return holds_marker(response.content) or holds_marker(repr(response.headers.raw).encode())


def listening(scene_class, receiver, roles):
    """Return a scene in which these roles hear all of each set: the last in a chat as well."""

    class Listening(scene_class):
        def _let_in(self, name):
            super()._let_in(name)
            for role, form in [*((role, "webhook") for role in roles), (roles[-1], "slack")]:
                on = [*EVENTS, "looks-left:99"]
                request = {"url": f"{receiver.url}/{role}/{form}", "format": form, "on": on}
                self.ask(role, "POST", f"/test-sets/{name}/subscriptions", json=request)

    return Listening


def assert_no_notice_tells(server, receiver, *types):
    """Search all notices that are due. They must include these `types`."""
    behind = (
        "SELECT count(*) FROM subscriptions JOIN logs ON logs.id = test_set_id "
        "WHERE next_entry < size AND NOT is_stopped"
    )

    def all_have_left():
        time.sleep(0.1)
        with behind_the_server(server.database) as connection:
            return not connection.exec_driver_sql(behind).scalar()

    wait_until(all_have_left, "the last notice")
    assert {post.json.get("type", "chat") for post in receiver.posts} >= {"chat", *types}
    for post in receiver.posts:
        # A chat's text has spaces of no width, which could hide the marker from the search.
        body = post.body.replace("\u200b".encode(), b"")
        assert not holds_marker(body + repr(post.headers).encode()), post.json


def _report_writes(folder):
    """A spooled upload has no name and is gone at once, so no later search would find it."""

    def report(event, arguments):
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_write and not isinstance(arguments[0], int):
            # In one write, or another thread's log line can land in the middle of it.
            os.write(2, f"opened for writing: {arguments[0]}\n".encode())

    os.chdir(folder)
    os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(dir=folder)
    sys.dont_write_bytecode = True
    sys.addaudithook(report)


@contextmanager
def watched_server(kind, folder):
    """A real server that keeps all its files in `folder`, and reports those that it writes."""
    with (
        empty_database(kind, folder) as url,
        forked_server(
            folder, url, prepare=partial(_report_writes, folder), notice_hosts="127.0.0.1"
        ) as server,
    ):
        at_start = server.output.read_text()
        assert "opened for writing:" in at_start, "the hook does not report"
        server.started_at = len(at_start)
        yield server


def assert_nothing_left_behind(server):
    files = [path for path in server.data.parent.rglob("*") if path.is_file()]
    assert server.output in files
    for path in files:
        assert not holds_marker(path.read_bytes()), f"a label is in {path}"
        assert SECRET_PATH.encode() not in path.read_bytes(), f"an address is in {path}"
    stored = dump(server.database)
    assert not holds_marker(stored), "a label is in the database"
    assert SECRET_PATH.encode() not in stored, "an address is in the database"
    printed = server.output.read_text()[server.started_at :]
    written = re.findall(r"opened for writing: (.*)", printed)
    assert [it for it in written if not it.endswith("vault.db.lock")] == []
