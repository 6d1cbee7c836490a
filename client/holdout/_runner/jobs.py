"""One job, step by step."""

import subprocess
import time
import zipfile
from pathlib import Path

from holdout._client.errors import InvalidFile
from holdout._client.replies import Json
from holdout._runner import archives, failures
from holdout._runner.failures import Failure, RunnerError
from holdout._runner.leases import HeldLease
from holdout._runner.outputs import find_output
from holdout._runner.sandboxes.base import Execution, Log, Sandbox
from holdout._runner.workspace import Workspace, remove
from holdout.protocol.jobs import FILES_INPUT, LeasedStep, Step


class Job:
    def __init__(self, held: HeldLease, sandbox: Sandbox, workspace: Workspace) -> None:
        self._held, self._sandbox, self._workspace = held, sandbox, workspace
        self._lease = held.lease
        self._folder = workspace.own / f"lease-{time.monotonic_ns()}"
        self._bundle = self._folder / "bundle"

    def run(self) -> str:
        """Do the steps until the vault wants no more, and return the job's state."""
        self._folder.mkdir()
        try:
            for step in self._lease.steps:
                reply = self._do(step, self._folder / step.step)
                if reply["next"] is None:
                    break
                remove(self._folder / step.step)
            return str(reply["state"])
        finally:
            remove(self._folder)

    def _do(self, step: LeasedStep, folder: Path) -> Json:
        log, output = Log(self._lease.limits.log_bytes), None
        self._held.progress = step.step, log
        outcome: Json = {}
        try:
            if step.command is None:
                self._unpack()
            else:
                execution = self._set_up(step, step.command, folder)
                started = time.monotonic()
                try:
                    self._sandbox.run(execution, log, self._held.check)
                finally:
                    outcome["seconds"] = round(time.monotonic() - started, 3)
                outcome["exit_status"] = 0
                if step.step != Step.FIT:
                    output = find_output(execution.output, execution.input, execution.limits)
        except Failure as failure:
            outcome = {"exit_status": failure.exit_status} | outcome | _failed(failure)
        outcome["log"] = str(log)
        try:
            return self._held.report(step.step, outcome, output)
        except InvalidFile:  # by a proxy, or before the vault has read it
            too_large = failures.output_too_large(self._lease.limits)
            return self._held.report(step.step, outcome | _failed(too_large), None)

    def _unpack(self) -> None:
        held, lease = self._held, self._lease
        if lease.bundle_bytes > lease.limits.disk_bytes:
            raise archives.too_large(lease.limits.disk_bytes)
        with self._workspace.bundle(lease.bundle, held.fetch_bundle, held.check) as archive:
            archives.unpack(archive, self._bundle, lease.limits.disk_bytes, held.check)
        commands = [step.command for step in lease.steps if step.command]
        self._bundle = archives.top_folder(self._bundle, commands)

    def _unpack_files(self, packed: Path) -> None:
        """They are the vault's own, so a bundle's limits do not hold for them."""
        with zipfile.ZipFile(packed) as archive:
            for member in archive.infolist():
                self._held.check()
                archive.extract(member, packed.parent)
        packed.unlink()

    def _set_up(self, step: LeasedStep, command: str, folder: Path) -> Execution:
        bundle, inputs, output = self._bundle, folder / "input", folder / "output"
        inputs.mkdir(parents=True)
        output.mkdir()
        for name in step.inputs:
            if (target := archives.inside(inputs, name)) is None:
                raise RunnerError(f"The vault sent {name!r} as an input's name.")
            self._held.fetch_input(step.step, name, target)
            if name == FILES_INPUT:
                self._unpack_files(target)
        # What a rehearsal left, such as cached features, could pass for the test rows'.
        if step.step == Step.REHEARSAL and step != self._lease.steps[-1]:
            bundle = folder / "bundle"
            subprocess.run(["chmod", "-R", "u+rX", self._bundle], check=True)
            subprocess.run(["cp", "-a", self._bundle, bundle], check=True)
        return Execution(command, bundle, inputs, output, self._lease.limits)


def _failed(failure: Failure) -> Json:
    return {"failure": {"cause": failure.cause, "message": str(failure)[:2000]}}
