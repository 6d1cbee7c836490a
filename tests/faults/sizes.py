"""One test in two sizes."""

import pytest

from tests.support.databases import KINDS


def sizes(name, *, heavy, **quick):
    """`sizes("kills", sqlite=2, heavy=200)`: the heavy run is on each kind of `database`."""
    runs = [*quick.items(), *(pytest.param(it, heavy, marks=pytest.mark.heavy) for it in KINDS)]
    return pytest.mark.parametrize(("database", name), runs, indirect=["database"])
