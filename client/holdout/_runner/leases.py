"""A runner's requests about one job, and the heartbeat that keeps its lease."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar

from holdout._client.errors import HoldoutError, NotAllowed, NotFound, Unreachable
from holdout._client.http import Connection
from holdout._client.replies import Json
from holdout._client.requests import Content, File, as_json, path_of
from holdout._runner.failures import Stopped
from holdout._runner.sandboxes.base import Log
from holdout.protocol.jobs import Lease, Step

Answer = TypeVar("Answer")

logger = logging.getLogger("holdout.runner")

RETRY_SECONDS = 1
_LONGEST_BEAT_SECONDS = 5  # A cancel is learnt at a heartbeat.


class HeldLease:
    def __init__(self, connection: Connection, lease: Lease, stop: threading.Event) -> None:
        self.lease, self._connection, self._stop = lease, connection, stop
        self._path = path_of("test-sets", lease.test_set, "leases", lease.id)
        # A request that hangs must not keep back the next heartbeat, or the runner's exit.
        self._brief = Connection(connection.url, connection.token, timeout=10, retries=0)
        self._lost: HoldoutError | None = None
        self.progress = (Step.PREPARE, Log(0))

    def check(self) -> None:
        """Raise `Stopped` if work on the job should end."""
        if self._lost:
            raise Stopped(str(self._lost))
        if self._stop.is_set():
            raise KeyboardInterrupt

    @contextmanager
    def kept(self) -> Iterator[None]:
        done = threading.Event()
        beating = threading.Thread(target=self._beat, args=(done,), daemon=True)
        beating.start()
        try:
            yield
        finally:
            done.set()
            beating.join()
            self._brief.close()

    def _beat(self, done: threading.Event) -> None:
        # On a fixed timer, and without the test step's log: neither may depend on test rows.
        while not done.wait(min(self.lease.seconds / 3, _LONGEST_BEAT_SECONDS)):
            step, log = self.progress
            body = {"step": step} | ({} if step == Step.TEST else {"log": str(log)})
            try:
                self._brief.request("POST", f"{self._path}/heartbeat", body=body)
            except HoldoutError as error:
                if _ends_lease(error):
                    self._lost = error
                    return

    def fetch_bundle(self, file: IO[bytes]) -> None:
        def remainder() -> tuple[int, Content]:
            return file.tell(), {"headers": {"Range": f"bytes={file.tell()}-"}}

        def resume() -> None:
            if file.tell() < self.lease.bundle_bytes:
                path = f"{self._path}/bundle"
                self._connection.resume("GET", path, lambda got: self._save(got, file), remainder)

        self._persist(resume)

    def fetch_input(self, step: Step, name: str, target: Path) -> None:
        def save(chunks: Iterator[bytes]) -> None:
            with target.open("wb") as file:
                self._save(chunks, file)

        path = self._path + path_of("steps", step, "inputs", name)
        self._persist(lambda: self._connection.exchange("GET", path, save))

    def report(self, step: Step, outcome: Json, output: Path | None) -> Json:
        parts: list[tuple[str, File]] = [("settings", as_json(outcome))]
        if output:
            parts.append(("output", output))
        path = self._path + path_of("steps", step)
        return self._persist(lambda: self._connection.request("PUT", path, parts=parts))

    def give_back(self) -> None:
        with suppress(HoldoutError), closing(self._brief):  # Or the lease runs out by itself.
            self._brief.exchange("DELETE", self._path, b"".join)

    def _save(self, chunks: Iterator[bytes], file: IO[bytes]) -> None:
        for chunk in chunks:
            self.check()
            file.write(chunk)

    def _persist(self, request: Callable[[], Answer]) -> Answer:
        """Repeat a request until the vault answers: a restart need not cost a job its work."""
        is_first = True
        while True:
            self.check()
            try:
                return request()
            except Unreachable as error:
                if is_first:
                    logger.warning("Waiting for the vault. %s", error)
                is_first = False
                self._stop.wait(RETRY_SECONDS)
            except HoldoutError as error:
                if _ends_lease(error):
                    raise Stopped(str(error)) from None
                raise


def _ends_lease(error: HoldoutError) -> bool:
    cause = error.document.get("cause")
    return isinstance(error, NotAllowed | NotFound) or cause in ("cancelled", "lease_lost")
