"""Libraries that take long to import, and that few requests need."""

import importlib
import threading
from functools import cache
from types import ModuleType
from typing import Any

# Two threads that enter one circle of imports at different points may see half a module.
_IMPORTING = threading.RLock()


class _Library:
    """Stands for a module, and imports it when one of its names is first used."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(_imported(self._module), name)


@cache  # so that nobody waits for the lock on a module that is there
def _imported(module: str) -> ModuleType:
    with _IMPORTING:
        return importlib.import_module(module)


# In the order in which a new server is likely to need them.
special = _Library("scipy.special")
sparse = _Library("scipy.sparse")
csgraph = _Library("scipy.sparse.csgraph")
spatial = _Library("scipy.spatial")
chardet = _Library("chardet")
hotcoco = _Library("hotcoco")  # of an extra
# Only for masks, and so not imported ahead.
ndimage = _Library("scipy.ndimage")
nibabel = _Library("nibabel")
pillow = _Library("PIL.Image")


def import_libraries() -> None:
    for library in (special, sparse, csgraph, spatial, chardet):
        _imported(library._module)
