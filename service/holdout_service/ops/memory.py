"""How much memory a worker's process has, and how it manages it."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_IDLE_WORKER_BYTES = 300 * 10**6  # with every library loaded, and what the allocators keep
_LEAST_BUDGET_BYTES = 50 * 10**6
# A container is the server's alone. A machine also runs its system, and perhaps the database.
_OF_CGROUP, _OF_MACHINE = 0.9, 0.75


def available_memory() -> int:
    """Return the bytes that a server may take here, with all its workers."""
    limits = (limit * _OF_CGROUP for limit in cgroup_limits(Path("/")))
    return int(min([psutil.virtual_memory().total * _OF_MACHINE, *limits]))


def memory_budget(worker_bytes: int | None) -> int:
    """Return the bytes that a worker's requests may take together."""
    return max((worker_bytes or available_memory()) - _IDLE_WORKER_BYTES, _LEAST_BUDGET_BYTES)


def cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the memory limits of this process's cgroup and those above it, in version 1 or 2."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            # A container sees only its own group, as the top one. No limit is written as "max".
            with suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())


def free_memory() -> None:
    """Hand back to the system what a large request has left with the allocators."""
    import pyarrow as pa  # Not before the server has started.

    gc.collect()
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def tune_memory() -> None:
    """Tune the garbage collector, in a process that only serves and has loaded all."""
    # Or each full collection, such as a large board sets off, would walk all the libraries again.
    gc.freeze()
    # By default, a third of a bulk write goes to searching for garbage. Rarer, each pause is long.
    gc.set_threshold(5000, 4, 25)
