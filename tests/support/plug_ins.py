"""Metric plug-ins, installed as a package would install them."""

from contextlib import contextmanager

import pytest

from holdout_service.metrics import Better, Takes, mean_of_rows
from holdout_service.metrics.task import installed_plug_ins

_interruptions = []


@mean_of_rows("interrupted", version=1, takes=Takes.CLASS, better=Better.HIGHER, bounds=(0, 1))
def interrupted(labels, predictions):
    while _interruptions:
        _interruptions.pop()()
    return (labels == predictions).astype(float)


@contextmanager
def installed(name, module, folder, monkeypatch):
    (info := folder / f"{name}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[holdout.metrics]\n{name} = {module}:{name}")
    monkeypatch.syspath_prepend(folder)
    installed_plug_ins.cache_clear()
    yield name
    installed_plug_ins.cache_clear()


@pytest.fixture
def while_scoring(tmp_path, monkeypatch):
    """`while_scoring(call)` makes the call in the middle of the next score by `interrupted`."""
    with installed("interrupted", __name__, tmp_path, monkeypatch):
        yield _interruptions.append
    left, _interruptions[:] = len(_interruptions), []
    assert not left, "nothing was scored by `interrupted`"
