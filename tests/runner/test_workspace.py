import hashlib
import os

import pytest

from holdout._runner.failures import RunnerError
from holdout._runner.workspace import Workspace


def digest(content):
    return hashlib.sha256(hashlib.sha256(content).digest()).hexdigest()


@pytest.fixture
def workspace(tmp_path):
    opened = Workspace(tmp_path / "runner", cache_bytes=25)
    with opened.opened():
        yield opened


def is_fetched(workspace, content, sent=None):
    fetches = []

    def fetch(file):
        fetches.append(file.write(sent or content))

    with workspace.bundle(digest(content), fetch, lambda: None) as archive:
        archive.seek(0)
        assert archive.read() == content
    return bool(fetches)


def test_the_cache_keeps_the_bundles_used_last(workspace):
    a, b, c = (letter * 10 for letter in (b"a", b"b", b"c"))
    assert [is_fetched(workspace, bundle) for bundle in (a, b, a)] == [True, True, False]
    os.utime(workspace.folder / "bundles" / digest(b), (0, 0))  # The clock may not have moved.

    assert [is_fetched(workspace, bundle) for bundle in (c, a, c, b)] == [True, False, False, True]
    assert len(list((workspace.folder / "bundles").glob("[!.]*"))) == 2


def test_only_bytes_with_the_digest_are_run(workspace):
    with pytest.raises(RunnerError, match="digest"):
        is_fetched(workspace, b"right", sent=b"wrong")
    assert is_fetched(workspace, b"right")

    (workspace.folder / "bundles" / digest(b"right")).write_bytes(b"rotten")
    assert is_fetched(workspace, b"right")


def test_a_sweep_removes_what_dead_runners_left_and_nothing_else(workspace):
    dead = workspace.own.with_name("holdout-job-dead")
    (dead / "input").mkdir(parents=True)
    (dead / "input/inputs.csv").touch()
    (dead / "input").chmod(0)
    other = Workspace(workspace.folder, 0)

    with other.opened():
        other.sweep()

    assert list(workspace.own.parent.iterdir()) == [workspace.own]
    assert workspace.own.parent.stat().st_mode & 0o077 == 0


def test_a_bundle_stays_until_the_last_runner_that_used_it_gives_it_up(workspace):
    second, stranger = (Workspace(workspace.folder, 25) for _ in range(2))
    with second.opened(), stranger.opened():
        assert [is_fetched(runner, b"a") for runner in (workspace, second)] == [True, False]
        assert stranger.cached() == []
        for runner in stranger, workspace:
            runner.forget([digest(b"a")])
        assert (workspace.cached(), second.cached()) == ([], [digest(b"a")])

        second.forget([digest(b"a")])
        assert is_fetched(second, b"a")
    assert workspace.cached() == [digest(b"a")]  # Nobody else is left to ask about it.
