"""What the vault, a runner and a submitter's client agree on about jobs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any, Self

BUNDLE = "bundle"  # the pipeline's key
DEFAULT_ENVIRONMENT = "default"
ENVIRONMENT_NAME = r"^[a-z0-9][a-z0-9._-]{0,39}$"
FILES_INPUT = "files.zip"  # a step's images or audio, which a runner unpacks beside its tables
FREE_FAILURES = 3  # on the test rows, for each entrant. Each further one costs a look.
LONGEST_WAIT = 50  # seconds, for a request that waits for a job or a lease
MOST_CACHED = 1000  # bundles, that a runner names in one request for a lease

_DIGEST = re.compile("[0-9a-f]{64}")


class JobState(StrEnum):
    QUEUED = auto()
    RUNNING = auto()
    SCORED = auto()
    FAILED = auto()
    CANCELLED = auto()

    @property
    def has_ended(self) -> bool:
        return self not in (JobState.QUEUED, JobState.RUNNING)


class Step(StrEnum):
    """The steps of a job, in order. Each job has the first, and those of the rest that it needs."""

    PREPARE = auto()  # fetching and unpacking the bundle
    FIT = auto()
    REHEARSAL = auto()  # on the dev rows, or else on the example inputs
    TEST = auto()


@dataclass(frozen=True)
class Bundle:
    """An archive of code and weights, and the shell commands that start in it."""

    digest: str  # the archive's content hash, under which it was uploaded
    command: str
    fit: str | None = None

    def added_to(self, pipeline: Mapping[str, Any]) -> dict[str, Any]:
        """Return the pipeline that is frozen and hashed for this bundle.

        >>> Bundle("ab12", "sh run.sh").added_to({"seed": 1})
        {'seed': 1, 'bundle': {'digest': 'ab12', 'command': 'sh run.sh'}}
        """
        fit = {"fit": self.fit} if self.fit else {}
        return {**pipeline, BUNDLE: {"digest": self.digest, "command": self.command, **fit}}

    @classmethod
    def named_in(cls, pipeline: Mapping[str, Any]) -> Self | None:
        """Return the bundle that a pipeline names. That is a claim: it may never have been run."""
        named = pipeline.get(BUNDLE)
        if not isinstance(named, dict) or named.keys() - {"fit"} != {"digest", "command"}:
            return None
        are_texts = all(isinstance(value, str) and value for value in named.values())
        return cls(**named) if are_texts and _DIGEST.fullmatch(named["digest"]) else None


@dataclass(frozen=True)
class JobLimits:
    """What each step may use."""

    seconds: int
    memory_bytes: int
    processes: int
    disk_bytes: int  # the unpacked bundle, and all that is written
    output_bytes: int
    log_bytes: int  # Of a longer log, a runner keeps the start and the end.


@dataclass(frozen=True)
class LeasedStep:
    step: Step
    command: str | None  # None for `prepare`
    inputs: list[str]  # the files to fetch into $HOLDOUT_INPUT


@dataclass(frozen=True)
class Lease:
    """A runner's right to one job, for `seconds` from each heartbeat or finished step."""

    id: str
    test_set: str
    job: str
    seconds: float
    bundle: str  # its digest
    bundle_bytes: int
    environment: str
    steps: list[LeasedStep]
    limits: JobLimits

    @classmethod
    def parse(cls, reply: Mapping[str, Any]) -> Self:
        """Read a reply, without the keys that a newer vault may have added."""

        def known(kind: Any, given: Mapping[str, Any]) -> dict[str, Any]:
            return {name: given[name] for name in kind.__dataclass_fields__}

        steps = [
            LeasedStep(Step(step["step"]), step["command"], step["inputs"])
            for step in reply["steps"]
        ]
        limits = JobLimits(**known(JobLimits, reply["limits"]))
        return replace(cls(**known(cls, reply)), steps=steps, limits=limits)
