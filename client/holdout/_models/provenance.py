"""Where a pipeline was frozen. This is recorded beside it, and never hashed."""

import platform
import re
import subprocess
import sys
from functools import lru_cache
from typing import Any

_TOP_LEVEL_MODULE = re.compile(r"^(\w+)(?:/|\.py,|\.[\w.-]*(?:so|pyd),)", re.MULTILINE)


def provenance() -> dict[str, Any]:
    """Return the working directory's git state, and the versions of Python and loaded packages."""
    imported = frozenset(name.partition(".")[0] for name in list(sys.modules)) - {"__pycache__"}
    environment = {"python": platform.python_version(), "packages": dict(_packages_of(imported))}
    return {"git": git_state(), "environment": environment}


def git_state() -> dict[str, Any] | None:
    # Untracked files are mostly a run's outputs. Workers that freeze together must not race for
    # git's index lock.
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    try:
        status = subprocess.run(command, capture_output=True, check=True, timeout=10).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    commit = re.search(rb"^# branch\.oid ([0-9a-f]+)$", status, re.MULTILINE)
    if commit is None:
        return None
    dirty = any(not line.startswith(b"#") for line in status.splitlines())
    return {"commit": commit[1].decode(), "dirty": dirty}


@lru_cache(maxsize=1)  # A sweep freezes many times.
def _packages_of(imported: frozenset[str]) -> dict[str, str]:
    from importlib.metadata import distributions

    packages: dict[str, str] = {}
    # packages_distributions() makes a path of every installed file, which takes seconds.
    for distribution in distributions():
        modules = (distribution.read_text("top_level.txt") or "").split()
        modules = modules or _TOP_LEVEL_MODULE.findall(distribution.read_text("RECORD") or "")
        if not imported.isdisjoint(modules):
            metadata = distribution.metadata
            if "Name" in metadata:
                packages.setdefault(metadata["Name"], metadata["Version"])
    return dict(sorted(packages.items()))
