"""What both sandboxes share: the folders and variables of a step, and the watch over it."""

import os
import resource
import select
import shutil
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from holdout._runner import failures
from holdout._runner.failures import MAX_FILES, Failure
from holdout.protocol.jobs import JobLimits

# Whom a job runs as if the runner is root. No distribution gives this id to a user.
UNPRIVILEGED = 65533
VARIABLES = {
    "HOLDOUT_INPUT": "/input",
    "HOLDOUT_OUTPUT": "/output",
    "HOME": "/tmp",
    "TMPDIR": "/tmp",
    "USER": "job",
    "LANG": "C.UTF-8",
    "PYTHONUNBUFFERED": "1",
    "HF_HUB_OFFLINE": "1",
}
# A shell that stays as process 1, so that no code of a job's is that. It reaps orphans.
INIT = ("/bin/sh", "-c", '"$@"; exit $?', "sh")
DISK_RESERVE = 100 * 10**6  # of the machine's disk, which no job may take

_TICK_SECONDS = 0.05


@dataclass(frozen=True)
class Execution:
    """One command, with the folders that it sees as /bundle, /input and /output."""

    command: str
    bundle: Path
    input: Path
    output: Path
    limits: JobLimits


def resource_limits(limits: JobLimits, processes: int) -> dict[str, int]:
    """Return the kernel's limits for each of a job's processes, none above the runner's own."""
    # With a `core` of 0, a dump with the inputs would still be piped to the machine's collector.
    wanted = {"nproc": processes, "fsize": limits.disk_bytes, "nofile": 4096, "core": 1}
    own = {
        name: resource.getrlimit(getattr(resource, f"RLIMIT_{name.upper()}"))[1] for name in wanted
    }
    return {
        name: most if own[name] == resource.RLIM_INFINITY else min(most, own[name])
        for name, most in wanted.items()
    }


class Log:
    """The start and the end of what a command printed."""

    def __init__(self, max_bytes: int) -> None:
        self._part = max(max_bytes // 2 - 50, 1)  # with room for the line between them
        self.size, self._start, self._end = 0, b"", b""

    def add(self, piece: bytes) -> None:
        room = self._part - len(self._start)
        self._start += piece[:room]
        self._end = (self._end + piece[room:])[-self._part :]
        self.size += len(piece)

    def __str__(self) -> str:
        dropped = self.size - len(self._start) - len(self._end)
        gap = f"\n[{dropped:,} bytes left out]\n".encode() if dropped else b""
        return (self._start + gap + self._end).decode(errors="replace").replace("\0", "?")


@dataclass
class Running:
    """A started sandbox. The process prints the log, and ends only after all that is inside."""

    process: subprocess.Popen[bytes]
    check_limits: Callable[[], None] = lambda: None
    unlinked_bytes: Callable[[], int] = lambda: 0  # of files that are deleted, but open


class Sandbox(ABC):
    trial = "true"  # a command that has to work in it

    @abstractmethod
    def refresh(self) -> str:
        """Look at the environment as it is now, for the steps to come. Return its digest."""

    @abstractmethod
    def _start(self, step: Execution, log: Log) -> AbstractContextManager[Running]:
        """Start a step. When the context ends, none of its processes is left."""

    def run(self, step: Execution, log: Log, check: Callable[[], None]) -> None:
        """Run a step to its end, or raise `Failure`. `check` is called often, and may raise."""
        if os.getuid() == 0:
            folders = step.bundle, step.input, step.output
            subprocess.run(["chown", "-hR", f"{UNPRIVILEGED}:{UNPRIVILEGED}", *folders], check=True)
        with self._start(step, log) as running:
            disk = _DiskWatch(step, running)
            disk.start()
            try:
                status = _watch(running, disk, step.limits, log, check)
            finally:
                disk.done.set()
        disk.join()
        _measure(step)
        if status:
            raise failures.of_exit(status, str(log), step.limits)


def _watch(
    running: Running, disk: "_DiskWatch", limits: JobLimits, log: Log, check: Callable[[], None]
) -> int:
    assert running.process.stdout is not None
    printed, started = running.process.stdout.fileno(), time.monotonic()
    next_check, sources = started, [printed]
    while sources or running.process.poll() is None:
        if select.select(sources, [], [], _TICK_SECONDS if sources else 0.002)[0]:
            log.add(piece := os.read(printed, 2**16))
            sources = sources if piece else []
        if log.size > limits.output_bytes:
            raise failures.output_too_large(limits)
        if (now := time.monotonic()) >= next_check:
            next_check = now + _TICK_SECONDS
            check()
            if now - started > limits.seconds:
                raise failures.out_of_time(limits)
            if disk.error:
                raise disk.error
            running.check_limits()
    status = running.process.returncode
    return status if status >= 0 else 128 - status


class _DiskWatch(threading.Thread):
    """In a thread, so that a job with many files cannot delay the watch over its memory."""

    def __init__(self, step: Execution, running: Running) -> None:
        super().__init__(daemon=True)
        self._step, self._running, self.done = step, running, threading.Event()
        self.error: Exception | None = None

    def run(self) -> None:
        step, next_walk, floor = self._step, 0.0, 0
        try:
            while not self.done.wait(_TICK_SECONDS):
                free, started = shutil.disk_usage(step.bundle).free, time.monotonic()
                if free < DISK_RESERVE:
                    raise failures.out_of_disk(step.limits)
                # Walks are rare, until the disk has lost as much as the job has left.
                if started >= next_walk or free < floor:
                    floor = (
                        free
                        - step.limits.disk_bytes
                        + _measure(step, self._running.unlinked_bytes())
                    )
                    next_walk = started + max(0.5, 20 * (time.monotonic() - started))
        except Exception as error:
            self.error = error


def _measure(step: Execution, used: int = 0) -> int:
    """Return how many bytes a step's writable folders hold, or raise if that is too many."""
    count, folders = 0, [str(step.bundle), str(step.output)]
    try:
        while folders:
            with (
                suppress(FileNotFoundError, NotADirectoryError),
                os.scandir(folders.pop()) as found,
            ):
                for entry in found:
                    with suppress(FileNotFoundError):
                        status = entry.stat(follow_symlinks=False)
                        used += max(status.st_size, status.st_blocks * 512)
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
                    count += 1
                    if used >= step.limits.disk_bytes or count > MAX_FILES:
                        raise failures.out_of_disk(step.limits)
    except OSError:
        raise Failure(
            "out_of_disk",
            "The command made a folder that is locked or too deep, so its size cannot be told. "
            "Leave its folders readable.",
        ) from None
    if used >= step.limits.disk_bytes:
        raise failures.out_of_disk(step.limits)
    return used
