"""A job, as the client sees it, and waiting for one."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from holdout._client.errors import JobFailed, Unreachable
from holdout._client.http import Connection
from holdout._client.replies import Json, Note, from_reply, parse_notes
from holdout._client.requests import path_of
from holdout._client.results import Check, Result
from holdout._views import jobs
from holdout._views.blocks import Block
from holdout._views.notebook import Viewed
from holdout._views.text import clean
from holdout.protocol.jobs import JobState

# The vault answers at once when a job starts, takes a step or ends, but not when it moves up.
_POLL_SECONDS = {JobState.QUEUED: 10, JobState.RUNNING: 25}
_LONGEST_OUTAGE = 600


@dataclass(frozen=True)
class Job(Viewed):
    """One execution of a bundle, as of when it was fetched. It goes on whether or not one waits.

    `state` is `queued`, `running`, `scored`, `failed` or `cancelled`. `step` is `prepare`, `fit`,
    `rehearsal` or `test`, and `ahead` counts the jobs that were queued before it.
    """

    test_set: str
    id: str
    on: str
    state: str
    step: str | None
    ahead: int | None
    spec: str
    name: str | None
    entrant: str
    result: Result | None
    notes: list[Note]
    raw: Json = field(repr=False, compare=False)
    _connection: Connection = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, connection: Connection, raw: Json) -> Self:
        result, notes = raw["result"] and Result._parse(raw["result"]), parse_notes(raw["notes"])
        return from_reply(cls, raw, result=result, notes=notes, _connection=connection)

    def wait(self, timeout: float | None = None, *, quiet: bool = False) -> Result | Check:
        """Wait for the end, showing progress, and return the score. A dev job's is a `Check`.

        Raises `JobFailed` if it failed or was cancelled, and TimeoutError after `timeout` seconds.
        It outlasts a restart of the vault.
        """
        from holdout._models.mlflow import log_result
        from holdout._proofs.witness import witnessed

        job = self._until_ended(timeout, quiet=quiet)
        if job["state"] != JobState.SCORED:
            raise self._failure(job)
        if job["on"] == "dev":
            return Check._parse(job["dev"])
        was_scored = self.state == JobState.SCORED and self.raw["replayed"]
        result = witnessed(
            self._connection, self.test_set, job["result"] | {"replayed": was_scored}
        )
        log_result(result)
        return result

    def refresh(self) -> Self:
        """Fetch the job as it stands now."""
        return self._parse(self._connection, self._connection.get(self._path()))

    def cancel(self) -> Self:
        """Stop it, and free its look. Once it has the test rows, that counts as a failure there."""
        return self._parse(self._connection, self._connection.request("POST", self._path("cancel")))

    def logs(self) -> dict[str, str]:
        """Fetch what each step printed. That of the test step is for custodians alone."""
        return {step["step"]: step["log"] for step in self._logs()["steps"]}

    def _logs(self) -> Json:
        return self._connection.get(self._path("logs"))

    def _path(self, *parts: str) -> str:
        return path_of("test-sets", self.test_set, "jobs", self.id, *parts)

    def _view(self) -> Iterable[Block]:
        return jobs.job_details(self.raw)

    def _until_ended(self, timeout: float | None, *, quiet: bool) -> Json:
        job, heard, connection = self.raw, time.monotonic(), self._connection
        remark = _remark({}, job)
        deadline = heard + (float("inf") if timeout is None else timeout)
        way_back = f"Job {self.id} goes on. Wait for it again with job({self.id!r}).wait()."
        with _progress(quiet=quiet or JobState(self.state).has_ended) as show:
            while not JobState(job["state"]).has_ended:
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError(way_back)
                show(f"Job {self.id}: {jobs.status(job)}. {remark}".strip())
                seconds = round(min(left, _POLL_SECONDS[job["state"]], connection.timeout / 2), 3)
                try:
                    before, job = (
                        job,
                        connection.get(self._path(), wait=seconds, seen=job["progress"]),
                    )
                    heard, remark = time.monotonic(), _remark(before, job)
                except KeyboardInterrupt as interrupt:
                    interrupt.add_note(way_back)
                    raise
                except Unreachable as error:
                    if time.monotonic() - heard > _LONGEST_OUTAGE:
                        message = f"{error} Job {self.id} is kept."
                        raise Unreachable(message, error.document, job=self.id) from None
                    remark = "The vault does not answer. Trying again."
                    time.sleep(1)
        return job

    def _failure(self, job: Json) -> JobFailed:
        failure = job["failure"] or {"cause": "cancelled", "message": ""}
        verb = "was " if job["state"] == JobState.CANCELLED else ""
        reason = jobs.BAD_OUTPUT if failure.get("problems") else failure["message"]
        told = [f"Job {self.id} {verb}{jobs.status(job)}.", reason, jobs.cost(job)]
        logs = self._logs()["steps"]
        return JobFailed(
            " ".join(filter(None, told)),
            {key: value for key, value in failure.items() if key != "message"},
            job=job,
            log=next((step["log"] for step in logs if step["step"] == job["step"]), ""),
        )


def _remark(before: Json, job: Json) -> str:
    """Return why a job waits, if no runner is there for it."""
    if absent := [note["message"] for note in job["notes"] if note["code"] == "no_runner"]:
        return str(absent[0])
    if before.get("ahead") == job["ahead"] == 0:
        return f"No runner with the environment {job['runs_in']!r} is free or has been started."
    return ""


@contextmanager
def _progress(*, quiet: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows a state: in place on a terminal, and elsewhere when it is new."""
    if quiet or not sys.stderr:
        yield lambda _: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda text: status.update(Text(clean(text)))
    else:
        shown = [""]

        def show(text: str) -> None:
            if text != shown[0]:
                print(clean(text), file=sys.stderr, flush=True)
            shown[0] = text

        yield show
