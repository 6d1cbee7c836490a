"""Whether a module is one's own, or belongs to Python or to an installed package."""

import csv
import sys
import sysconfig
from functools import lru_cache
from pathlib import Path
from typing import Any


def is_own_module(namespace: dict[str, Any]) -> bool:
    name, file = namespace.get("__name__") or "", namespace.get("__file__")
    if name == "__main__":
        return True
    if file is None:
        return name.partition(".")[0] not in sys.stdlib_module_names
    return is_own_file(file, name)


@lru_cache(maxsize=4096)
def is_own_file(file: str, module: str) -> bool:
    path = Path(file)
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return False
    if path.is_relative_to(sysconfig.get_path("stdlib")):
        return False
    # `pip install --target` fills any folder, and one's own files may lie in it too.
    depth = module.count(".") + (path.stem == "__init__")
    if depth >= len(path.parents):
        return True
    root = path.parents[depth]
    return path.relative_to(root).as_posix() not in _installed_files(root)


@lru_cache(maxsize=64)
def _installed_files(folder: Path) -> frozenset[str]:
    records = (record.read_text("utf-8") for record in folder.glob("*.dist-info/RECORD"))
    return frozenset(row[0] for text in records for row in csv.reader(text.splitlines()) if row)
