"""The runner's loop: lease a job, run it, and lease again."""

import random
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from holdout._client.errors import HoldoutError, NotAllowed, Unreachable
from holdout._client.files import local_path
from holdout._client.http import Connection, parse_reply
from holdout._client.login import home
from holdout._client.replies import Json
from holdout._runner.environments import find_python
from holdout._runner.failures import Failure, RunnerError, Stopped
from holdout._runner.jobs import Job
from holdout._runner.leases import RETRY_SECONDS, HeldLease, logger
from holdout._runner.sandboxes.base import DISK_RESERVE, Execution, Log, Sandbox
from holdout._runner.sandboxes.bubblewrap import Bubblewrap
from holdout._runner.sandboxes.containers import Container, find_engine
from holdout._runner.workspace import Workspace, remove
from holdout.protocol.jobs import DEFAULT_ENVIRONMENT, LONGEST_WAIT, MOST_CACHED, JobLimits, Lease

IMAGE = "image:"

_PAUSE_SECONDS = 10  # after a fault of the runner's own, so that another may take the job
_TRIAL_LIMITS = JobLimits(120, 2**28, 64, 2**24, 2**20, 2**12)


class Runner:
    def __init__(
        self, connection: Connection, sandboxes: Mapping[str, Sandbox], workspace: Workspace
    ) -> None:
        self._connection, self._sandboxes, self._workspace = connection, sandboxes, workspace
        self.stop = threading.Event()

    def try_sandboxes(self) -> None:
        """Raise unless a command runs in each environment. Else jobs would be blamed for it."""
        folder = self._workspace.own / "trial"
        if shutil.disk_usage(folder.parent).free < 2 * DISK_RESERVE:
            raise RunnerError(f"{self._workspace.folder} is full. Give another --folder.")
        for name, sandbox in self._sandboxes.items():
            sandbox.refresh()
            log = Log(_TRIAL_LIMITS.log_bytes)
            bundle, inputs, output = folders = [folder / part for part in ("bundle", "in", "out")]
            try:
                for part in folders:
                    part.mkdir(parents=True)
                command = f"{sandbox.trial} && : >written"
                sandbox.run(Execution(command, bundle, inputs, output, _TRIAL_LIMITS), log, _go_on)
            except (Failure, RunnerError) as failure:
                raise RunnerError(
                    f"No command runs in the environment {name}: {str(log).strip() or failure}\n"
                    "A sandbox needs user namespaces, and an environment that all users may read."
                ) from None
            finally:
                remove(folder)

    def serve(self) -> None:
        """Run jobs until `stop` is set."""
        was_reached = True
        while not self.stop.is_set():
            try:
                self.run_next(LONGEST_WAIT)
                was_reached = True
            except Unreachable as error:
                if was_reached:
                    logger.warning("Waiting for the vault. %s", error)
                was_reached = False
                self.stop.wait(RETRY_SECONDS)
            except NotAllowed:
                raise
            except (HoldoutError, RunnerError, OSError, subprocess.SubprocessError) as error:
                logger.error("%s", error)
                if not self.stop.wait(_PAUSE_SECONDS):
                    self.try_sandboxes()

    def run_next(self, wait: float = 0) -> bool:
        """Run one job, if one comes within `wait` seconds, and say whether one did."""
        self._workspace.sweep()
        digests = {name: sandbox.refresh() for name, sandbox in self._sandboxes.items()}
        if not (reply := self._ask_for_lease({"environments": digests, "wait": wait})):
            return False
        lease = Lease.parse(parse_reply(self._connection.url, reply))
        held, sandbox = (
            HeldLease(self._connection, lease, self.stop),
            self._sandboxes[lease.environment],
        )
        job = f"Job {lease.job} of {lease.test_set}"
        try:
            with held.kept():
                # The receipt will have the digest that was sent before the wait.
                if wait and sandbox.refresh() != digests[lease.environment]:
                    held.give_back()
                    return self.run_next(wait)
                logger.info("%s has started.", job)
                logger.info("%s has ended: %s.", job, Job(held, sandbox, self._workspace).run())
        except Stopped as reason:
            logger.info("%s was dropped. %s", job, reason)
        except BaseException:
            held.give_back()
            logger.info("%s was given back.", job)
            raise
        return True

    def _ask_for_lease(self, request: Json) -> bytes:
        """Tell the vault what is cached, too: an erased set's bundles must not stay here."""
        ask = partial(self._connection.exchange, "POST", "/leases", b"".join)
        cached = self._workspace.cached()
        try:
            some = random.sample(cached, min(len(cached), MOST_CACHED))
            return ask(body=request | {"cached": some})
        except HoldoutError as error:
            if error.document.get("cause") != "stale_bundles":
                raise
            self._workspace.forget(error.document["bundles"])
        return ask(body=request)


@contextmanager
def open_runner(
    url: str,
    token: str,
    folder: Path,
    environments: Mapping[str, str] = {},
    *,
    cache_bytes: int = 20 * 10**9,
    engine: str | None = None,
    gpus: str | None = None,
    private: Sequence[Path] = (),
) -> Iterator[Runner]:
    """Set up a runner whose sandboxes work. Each environment is a path or `image:NAME`."""
    places = {DEFAULT_ENVIRONMENT: sys.executable, **environments}
    has_images = any(place.startswith(IMAGE) for place in places.values())
    if gpus and not has_images:
        raise RunnerError("Only containers get GPUs. Give --environment NAME=image:IMAGE too.")
    engine = find_engine(engine) if has_images else None
    workspace = Workspace(folder, cache_bytes, engine)
    sandboxes: dict[str, Sandbox] = {}
    for name, place in places.items():
        if engine and place.startswith(IMAGE):
            sandboxes[name] = Container(engine, place.removeprefix(IMAGE), workspace.own.name, gpus)
        else:
            python = find_python(local_path(place))
            sandboxes[name] = Bubblewrap(python, [*private, home(), workspace.folder])
    with workspace.opened(), closing(Connection(url, token, timeout=900, retries=1)) as connection:
        runner = Runner(connection, sandboxes, workspace)
        runner.try_sandboxes()
        yield runner


def _go_on() -> None:
    pass
