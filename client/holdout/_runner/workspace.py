"""The runner's folder: the jobs in progress, which hold hidden inputs, and a cache of bundles.

Runners on one machine may share it. Each locks a folder of its own in it for as long as it lives.
"""

import fcntl
import glob
import os
import re
import secrets
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from holdout._runner.failures import RunnerError
from holdout.protocol.content_hash import CHUNK_BYTES, chunk_hash, file_hash

# A job can leave folders that are locked, or too deep for Python to remove.
_REMOVE = 'rm -rf "$1" || { chmod -R u+rwX "$1"; rm -rf "$1"; }'
# It waits for the end of its input, which comes however the runner ends.
_CLEAN_UP = f'trap "" HUP INT TERM; read _; [ -z "$2" ] || "$2" rm --force "$3"; {_REMOVE}'


def default_folder() -> Path:
    # /tmp is often memory, and a home is often shared by a cluster.
    return Path(os.environ.get("TMPDIR") or "/var/tmp") / f"holdout-runner-{os.getuid()}"


def remove(folder: Path) -> None:
    subprocess.run(["/bin/sh", "-c", _REMOVE, "sh", folder], stderr=subprocess.DEVNULL)


class Workspace:
    """`own` is this runner's folder. Its name is also that of the runner's container."""

    def __init__(self, folder: Path, cache_bytes: int, engine: str | None = None) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if {folder.lstat().st_uid, folder.stat().st_uid} != {os.getuid()}:
            raise RunnerError(f"{folder} belongs to another user. Give another --folder.")
        self.folder, self._cache_bytes, self._engine = folder.resolve(), cache_bytes, engine
        self._runs, self._cache = self.folder / "runs", self.folder / "bundles"
        for private in self._runs, self._cache:
            private.mkdir(mode=0o700, exist_ok=True)
        self.own = self._runs / f"holdout-job-{secrets.token_hex(8)}"

    @contextmanager
    def opened(self) -> Iterator[None]:
        with _locked(self._runs):  # or a sweep could come between these two
            self.own.mkdir()
            lock = os.open(self.own, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            with self._cleaner(self.own):
                yield
        finally:
            os.close(lock)

    def sweep(self) -> None:
        """Remove what runners left whose cleaner died with them, as in a power cut."""
        with _locked(self._runs):
            for folder in set(self._runs.glob("holdout-job-*")) - {self.own}:
                with suppress(BlockingIOError, FileNotFoundError), _locked(folder, wait=False):
                    self._cleaner(folder).communicate()

    def _cleaner(self, folder: Path) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["/bin/sh", "-c", _CLEAN_UP, "sh", folder, self._engine or "", folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def bundle(
        self, digest: str, fetch: Callable[[IO[bytes]], None], check: Callable[[], None]
    ) -> IO[bytes]:
        """Open a bundle's archive. Unless the cache has it, `fetch` writes it to a file."""
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise RunnerError(f"The vault sent {digest!r} as a bundle's digest.")
        # Runners of other sets leave it in the cache for as long as this one lives.
        (self.own / f"{digest}.claim").touch()
        cached, draft = self._cache / digest, self.own / "download"
        # One lock for each first byte: runners that need the same bundle fetch it once.
        with (self._cache / f".{digest[:2]}.lock").open("w") as lock:
            while not _try_lock(lock):
                check()
                time.sleep(0.1)
            with suppress(FileNotFoundError):
                os.utime(cached)
                # Checked at each use, since a receipt will say that this is what ran.
                if _hash(archive := cached.open("rb")) == digest:
                    return archive
                archive.close()
            try:
                with draft.open("wb") as file:
                    fetch(file)
                if _hash(archive := draft.open("rb")) != digest:
                    archive.close()
                    raise RunnerError("The bundle that the vault sent does not have its digest.")
                draft.replace(cached)
            finally:
                draft.unlink(missing_ok=True)
        self._evict(keep=cached)
        return archive

    def cached(self) -> list[str]:
        """Return the bundles to ask the vault about: all but those that only others claim."""
        own, claimed = self._claims(self.own.name), self._claims("*")
        return [digest for digest in self._stored() if digest in own or digest not in claimed]

    def forget(self, digests: Iterable[str]) -> None:
        """Give these up. The last runner to do so deletes them."""
        with _locked(self._cache):
            given_up = set(self._stored()).intersection(digests)
            for digest in given_up:
                (self.own / f"{digest}.claim").unlink(missing_ok=True)
            for digest in given_up - self._claims("*"):
                (self._cache / digest).unlink()

    def _claims(self, runners: str) -> set[str]:
        # Unlike pathlib's, this glob bears with a runner's folder that vanishes meanwhile.
        found = glob.glob(f"{runners}/*.claim", root_dir=self._runs)  # noqa: PTH207
        return {Path(path).stem for path in found}

    def _stored(self) -> list[str]:
        return [path.name for path in self._cache.glob("[0-9a-f]*")]

    def _evict(self, keep: Path) -> None:
        """Drop the bundles used longest ago. A runner that has one open can still read it."""
        with _locked(self._cache):
            found = {path: path.stat() for path in map(self._cache.joinpath, self._stored())}
            total = sum(status.st_size for status in found.values())
            for path in sorted(found, key=lambda path: found[path].st_mtime_ns):
                if total > self._cache_bytes and path != keep:
                    path.unlink()
                    (self.own / f"{path.name}.claim").unlink(missing_ok=True)
                    total -= found[path].st_size


def _hash(file: IO[bytes]) -> str:
    return file_hash(map(chunk_hash, iter(lambda: file.read(CHUNK_BYTES), b"")))


def _try_lock(file: IO[str]) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@contextmanager
def _locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
