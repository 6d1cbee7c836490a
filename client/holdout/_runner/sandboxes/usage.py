"""What the processes in a bubblewrap sandbox use together, read from the sandbox's own /proc."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from holdout._runner import failures
from holdout._runner.failures import RunnerError
from holdout._runner.sandboxes.base import Execution

_SET_UP_SECONDS = 60
_INODE_BYTES = 1024  # of the kernel's memory, for each file in /tmp


class Usage:
    def __init__(self, root: Path, step: Execution) -> None:
        """`root` leads to the sandbox's root, once that is set up."""
        self._root, self._step = root, step
        self._deadline = time.monotonic() + _SET_UP_SECONDS

    def check(self) -> None:
        if not self._is_set_up():
            if time.monotonic() > self._deadline:
                raise RunnerError("The sandbox's /proc cannot be read, so no limit would hold.")
            return
        self._deadline = time.monotonic() + _SET_UP_SECONDS
        limits, processes = self._step.limits, dict(self._processes())
        if sum(status["Threads"] for status in processes.values()) > limits.processes:
            raise failures.too_many_processes(limits)
        files = self._files_in_memory()
        if (
            _memory(list(processes.values()), "RssAnon", "RssShmem", "VmSwap", files)
            > limits.memory_bytes
        ):
            # Forked workers share pages. Telling each one's share is slow, so it comes second.
            shares = [status | _shares(task) for task, status in processes.items()]
            if _memory(shares, "Pss_Anon", "Pss_Shmem", "SwapPss", files) > limits.memory_bytes:
                raise failures.out_of_memory(limits)

    def unlinked_bytes(self) -> int:
        device, sizes = self._step.bundle.stat().st_dev, {}
        for task, _ in self._processes() if self._is_set_up() else ():
            for descriptor in _listing(task / "fd"):
                with suppress(OSError):
                    status = descriptor.stat()
                    if status.st_dev == device and not status.st_nlink:
                        sizes[status.st_ino] = status.st_blocks * 512
        return sum(sizes.values())

    def _is_set_up(self) -> bool:
        with suppress(OSError):
            return (self._root / "output").samefile(self._step.output)
        return False

    def _processes(self) -> Iterator[tuple[Path, dict[str, int]]]:
        for process in _listing(self._root / "proc"):
            if process.name.isdecimal() and (status := _numbers(process / "status")):
                task = process
                # A process whose first thread has ended shows its memory only in the others.
                for other in _listing(process / "task") if "RssAnon" not in status else ():
                    if "RssAnon" in (found := _numbers(other / "status")):
                        task, status = other, found
                        break
                yield task, status

    def _files_in_memory(self) -> int:
        total = 0
        for folder in "tmp", "dev/shm":
            with suppress(OSError):
                space = os.statvfs(self._root / folder)
                total += (space.f_blocks - space.f_bfree) * space.f_frsize
                total += (space.f_files - space.f_ffree) * _INODE_BYTES
        return total


def _memory(processes: list[dict[str, int]], own: str, shared: str, swap: str, files: int) -> int:
    def total(*names: str) -> int:
        return 1024 * sum(process.get(name, 0) for process in processes for name in names)

    # Shared memory is mostly those files, mapped.
    return total(own, swap, "VmPTE") + max(total(shared), files)


def _shares(task: Path) -> dict[str, int]:
    """Return a process's share of its memory, or all of it if that cannot be read."""
    if "Pss_Anon" in (shares := _numbers(task / "smaps_rollup")):
        return shares
    status = _numbers(task / "status")  # it may have ended since
    names = {"Pss_Anon": "RssAnon", "Pss_Shmem": "RssShmem", "SwapPss": "VmSwap"}
    return {share: status.get(whole, 0) for share, whole in names.items()}


def _numbers(file: Path) -> dict[str, int]:
    with suppress(OSError):
        found = re.findall(rb"^(\w+):\s+(\d+)(?: kB)?$", file.read_bytes(), re.MULTILINE)
        return {name.decode(): int(number) for name, number in found}
    return {}


def _listing(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []
