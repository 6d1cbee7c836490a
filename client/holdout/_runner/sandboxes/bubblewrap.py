"""The sandbox on Linux: new namespaces, with a Python environment of this machine in them."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from holdout._runner import environments
from holdout._runner.failures import RunnerError
from holdout._runner.sandboxes import seccomp
from holdout._runner.sandboxes.base import (
    INIT,
    UNPRIVILEGED,
    VARIABLES,
    Execution,
    Log,
    Running,
    Sandbox,
    resource_limits,
)
from holdout._runner.sandboxes.usage import Usage

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
# The kernel refuses a little above the limit, so that the watch can see it passed and say so.
_SPARE_PROCESSES = 8
# If the machine runs out of memory before the watch has seen it, the kernel ends the job first.
_FIRST_TO_GO = ("/bin/sh", "-c", 'echo 1000 >/proc/self/oom_score_adj; exec nice "$@"', "sh")
_OWN_PROCESSES = ("--unshare-pid", "--as-pid-1", "--die-with-parent")


class Bubblewrap(Sandbox):
    trial = "python -c 'import json'"

    def __init__(self, python: Path, private: Sequence[Path] = ()) -> None:
        if (program := shutil.which("bwrap")) is None:
            raise RunnerError(
                "Jobs run only in a sandbox, and there is none here. On Linux, install the package "
                "bubblewrap. Or install Podman or Docker, and give "
                "--environment default=image:NAME."
            )
        self._program, self._python, self._private = program, python, private
        self._filter = seccomp.program(os.uname().machine)
        self._environment = environments.inspect(python, private)

    def refresh(self) -> str:
        if not self._environment.is_current():
            self._environment = environments.inspect(self._python, self._private)
        return self._environment.digest

    @contextmanager
    def _start(self, step: Execution, log: Log) -> Iterator[Running]:
        with ExitStack() as stack:
            descriptors: list[int] = []

            def passed(content: bytes) -> str:
                file = stack.enter_context(tempfile.TemporaryFile(buffering=0))
                file.write(content)
                file.seek(0)
                descriptors.append(file.fileno())
                return str(file.fileno())

            reports = []
            with ExitStack() as writers:

                def report() -> tuple[str, str]:
                    reader, writer = os.pipe()
                    reports.append(stack.enter_context(os.fdopen(reader, "rb")))
                    writers.callback(os.close, writer)
                    descriptors.append(writer)
                    return "--info-fd", str(writer)

                if os.getuid() == 0:
                    command = self._as_unprivileged(step, passed, report)
                else:
                    command = [self._program, *report(), *self._arguments(step, passed, str)]
                process = subprocess.Popen(
                    [*_FIRST_TO_GO, *command],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    env={"PATH": _SYSTEM_PATH},
                    cwd="/",
                    pass_fds=descriptors,
                    start_new_session=True,
                )
            stack.enter_context(process)
            stack.callback(process.kill)
            # Each bubblewrap names its process 1, as its own /proc numbers it.
            pids = [_first_process(report.readline() + report.readline()) for report in reports]
            if not all(pids):
                log.add(process.communicate()[0])
                raise RunnerError(f"bubblewrap did not start. {log}")
            stack.callback(_end, process, pids[0])
            usage = Usage(Path("/", *(f"proc/{pid}/root" for pid in pids)), step)
            yield Running(process, usage.check, usage.unlinked_bytes)

    def _as_unprivileged(
        self, step: Execution, passed: Callable[[bytes], str], report: Callable[[], tuple[str, str]]
    ) -> list[str]:
        """Root's limits do not bind, and it owns the machine's files. So a job is another user.

        That user cannot reach the job's folders, or a Python in root's home. An outer bubblewrap
        puts them where it can.
        """
        outer = [self._program, *report(), *_OWN_PROCESSES, "--dev-bind", "/", "/"]
        # The kernel allows a new /proc only where an uncovered one is mounted.
        outer += ["--proc", "/proc", "--tmpfs", "/tmp", "--bind", "/proc", "/tmp/proc"]
        outer += ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]

        def reachable(path: Path) -> str:
            if path.resolve().is_relative_to("/usr"):
                return str(path.resolve())
            outer.extend(["--bind", str(path), place := f"/tmp/{len(outer)}"])
            return place

        inner = [reachable(Path(self._program)), *report()]
        inner += self._arguments(step, passed, reachable)
        user = f"--reuid={UNPRIVILEGED}", f"--regid={UNPRIVILEGED}", "--clear-groups"
        return [*outer, *INIT, "setpriv", *user, "--inh-caps=-all", *inner]

    def _arguments(
        self, step: Execution, passed: Callable[[bytes], str], source: Callable[[Path], str]
    ) -> list[str]:
        environment, limits = self._environment, step.limits
        words = ["--unshare-all", "--unshare-user", *_OWN_PROCESSES, "--new-session"]
        words += ["--hostname", "job", "--seccomp", passed(self._filter)]
        words += ["--uid", str(UNPRIVILEGED), "--gid", str(UNPRIVILEGED)]
        words += ["--proc", "/proc", "--dev", "/dev"]
        for folder in "/tmp", "/dev/shm":
            words += ["--size", str(limits.memory_bytes), "--tmpfs", folder]
        for path, target in environment.links.items():
            words += ["--symlink", str(target), str(path)]
        for path in environment.shown:
            words += ["--ro-bind", source(path), str(path)]
        for path in sorted(set(environment.covered), reverse=True):  # inner ones first
            if path.is_dir():
                words += ["--tmpfs", str(path), "--remount-ro", str(path)]
            else:
                words += ["--ro-bind-data", passed(b""), str(path)]
        for name, content in {
            "passwd": f"job:x:{UNPRIVILEGED}:{UNPRIVILEGED}::/tmp:/bin/sh\n",
            "group": f"job:x:{UNPRIVILEGED}:\n",
            "hosts": "127.0.0.1 localhost job\n",
        }.items():
            words += ["--file", passed(content.encode()), f"/etc/{name}"]

        programs = f"{environment.python.parent}:{_SYSTEM_PATH}"
        python = environment.python.with_name("python")
        if not (environment.has(python) and python.resolve() == environment.python.resolve()):
            words += ["--symlink", str(environment.python), "/run/bin/python"]
            programs = f"/run/bin:{programs}"
        variables = VARIABLES | {"PATH": programs}
        if environment.import_path:
            variables["PYTHONPATH"] = ":".join(map(str, environment.import_path))
        for name, value in variables.items():
            words += ["--setenv", name, value]

        words += ["--bind", source(step.bundle), "/bundle", "--chdir", "/bundle"]
        words += [
            "--ro-bind",
            source(step.input),
            "/input",
            "--bind",
            source(step.output),
            "/output",
        ]
        words += ["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"]
        # Set inside, where the count of processes is this sandbox's alone.
        words += [shutil.which("prlimit", path=_SYSTEM_PATH) or "prlimit"]
        most = resource_limits(limits, limits.processes + _SPARE_PROCESSES)
        words += [f"--{name}={value}" for name, value in most.items()]
        return [*words, *INIT, "/bin/sh", "-c", step.command]


def _first_process(start_of_report: bytes) -> int:
    with suppress(ValueError, KeyError):
        return int(json.loads(start_of_report.rstrip(b",\n") + b"}")["child-pid"])
    return 0


def _end(process: subprocess.Popen[bytes], first: int) -> None:
    """Kill process 1, which takes all others with it before bubblewrap sees it end."""
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.kill(first, signal.SIGKILL)
        process.wait()
