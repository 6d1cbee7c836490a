"""Libraries that take long to import, and that few requests need."""

import importlib
import threading
from typing import Any

# Two threads that enter one circle of imports at different points may see half a module.
_IMPORTING = threading.RLock()


class _Library:
    """Stands for a module, and imports it when one of its names is first used."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        with _IMPORTING:
            value = getattr(importlib.import_module(self._module), name)
        setattr(self, name, value)
        return value


# In the order in which a new server is likely to need them.
special = _Library("scipy.special")
sparse = _Library("scipy.sparse")
csgraph = _Library("scipy.sparse.csgraph")
spatial = _Library("scipy.spatial")
chardet = _Library("chardet")


def import_libraries() -> None:
    for library in (special, sparse, csgraph, spatial, chardet):
        with _IMPORTING:
            importlib.import_module(library._module)
