"""Why a job failed, and what its owner can do about it."""

import re
import signal

from rich.filesize import decimal as format_size

from holdout.protocol.jobs import JobLimits

MAX_FILES = 200_000  # in a bundle, and in its copy

_ASK = "or ask the vault's operator for more"
_OWN_MESSAGE = "holdout: "


class RunnerError(Exception):
    """The runner cannot work as it is set up. The message is for its operator."""


class Stopped(Exception):
    """The job is no longer this runner's to finish."""


class Failure(Exception):
    """The bundle's own fault. The message is for its owner."""

    exit_status: int | None = None

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def out_of_time(limits: JobLimits) -> Failure:
    return Failure(
        "out_of_time",
        f"The command was stopped after {limits.seconds:,} s. Make it quicker, {_ASK}.",
    )


def out_of_memory(limits: JobLimits) -> Failure:
    return Failure(
        "out_of_memory",
        f"The command needed more than {format_size(limits.memory_bytes)} of memory, counting all "
        f"its processes and its files in /tmp. Work in smaller batches, {_ASK}.",
    )


def out_of_disk(limits: JobLimits) -> Failure:
    return Failure(
        "out_of_disk",
        f"The bundle and what it wrote took more than {format_size(limits.disk_bytes)} or "
        f"{MAX_FILES:,} files, or filled the runner's disk. Write less, {_ASK}.",
    )


def too_many_processes(limits: JobLimits) -> Failure:
    return Failure(
        "too_many_processes",
        f"The command started more than {limits.processes:,} processes and threads. "
        f"Use fewer workers, {_ASK}.",
    )


def output_too_large(limits: JobLimits) -> Failure:
    return Failure(
        "output_too_large",
        f"The command's output, or what it printed, is over {format_size(limits.output_bytes)}. "
        f"Write only the predictions, {_ASK}.",
    )


def of_exit(status: int, log: str, limits: JobLimits) -> Failure:
    """Explain a shell's exit status other than 0, with the help of the log's end."""
    failure = _explain(status, log, limits)
    failure.exit_status = status
    return failure


def _explain(status: int, log: str, limits: JobLimits) -> Failure:
    end = log.rstrip()[-2000:]
    last_line = end.rpartition("\n")[2].strip()[:500]
    if last_line.startswith(_OWN_MESSAGE):
        return Failure("crashed", last_line.removeprefix(_OWN_MESSAGE))
    if missing := re.search(r"No module named '?([\w.]+)", last_line):
        return _missing(f"Python package {missing[1]}")
    if status == 127 and (missing := re.search(r"([^\s:]+): (command )?not found$", last_line)):
        return _missing(f"program {missing[1]}")
    if status == 128 + signal.SIGKILL or re.search("MemoryError|No space left on", last_line):
        return out_of_memory(limits)
    if re.search("can't start new thread|(Cannot|can't) fork|BlockingIOError", last_line):
        return too_many_processes(limits)
    if re.search("Network is unreachable|name resolution|Name or service not known|offline", end):
        advice = "There is no network, so put all that it downloads into the bundle."
    elif "Read-only file system" in last_line:
        advice = "It can write only to its own folder, $HOLDOUT_OUTPUT and /tmp."
    else:
        advice = "Read its log, mend the bundle, and run it again."
    how = f"ended with status {status}"
    if status - 128 in signal.valid_signals():
        how += f" ({signal.strsignal(status - 128)})"
    return Failure(
        "crashed", f"The command {how}{last_line and ': '}{last_line.rstrip('.')}. {advice}"
    )


def _missing(what: str) -> Failure:
    return Failure(
        "missing_package",
        f"The environment has no {what}. Put it into the bundle, name an environment that has "
        "it, or ask the runner's operator to install it.",
    )
