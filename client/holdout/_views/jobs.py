"""A job, its logs, and a list of jobs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from holdout._views.blocks import (
    Block,
    Cell,
    Column,
    Facts,
    Heading,
    Json,
    Link,
    Notes,
    Scores,
    Table,
    Verbatim,
    score_cell,
    time_cell,
)
from holdout._views.results import released_cell, result, spec_cell
from holdout._views.words import about, spaced
from holdout.protocol.actions import EVERYONE
from holdout.protocol.jobs import DEFAULT_ENVIRONMENT, FREE_FAILURES, JobState, Step
from holdout.protocol.specs import short
from holdout.protocol.wording import counted

BAD_OUTPUT = "Its output was refused: it must predict the rows that it finds in $HOLDOUT_INPUT."
WITHHELD_LOG = "A job can print the test inputs, so only custodians see its log on the test rows."

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_STEPS: dict[str, str] = {
    Step.PREPARE: "unpacking the bundle",
    Step.FIT: "fitting",
    Step.REHEARSAL: "rehearsing",
    Step.TEST: "predicting the test rows",
}


def step_name(job: Json, step: str) -> str:
    if step == Step.REHEARSAL and job["on"] == "dev":
        return "predicting the dev rows"
    return _STEPS.get(step, spaced(step))


def status(job: Json) -> str:
    """Return how far a job is, in a few words.

    >>> job = {"on": "test", "steps": ["prepare", "test"], "step": "test", "ahead": 2}
    >>> status(job | {"state": "queued"}), status(job | {"state": "running"})
    ('queued behind 2 jobs', 'predicting the test rows (step 2 of 2)')
    >>> status(job | {"state": "failed"})
    'failed while predicting the test rows'
    """
    state, step, steps = job["state"], job["step"], job["steps"]
    if state == JobState.QUEUED:
        return f"queued behind {counted(job['ahead'], 'job')}" if job["ahead"] else "queued"
    if state == JobState.SCORED or step not in steps:
        return str(state)
    if state == JobState.RUNNING:
        return f"{step_name(job, step)} (step {steps.index(step) + 1} of {len(steps)})"
    return f"{state} while {step_name(job, step)}"


def step_states(job: Json) -> Iterator[tuple[str, str]]:
    """Yield each step's name and state: done, running, failed, cancelled, waiting or skipped."""
    state, steps = JobState(job["state"]), job["steps"]
    is_begun = state is not JobState.QUEUED and job["step"] in steps
    now = len(steps) if state is JobState.SCORED else steps.index(job["step"]) if is_begun else -1
    later = "skipped" if state.has_ended else "waiting"
    for place, step in enumerate(steps):
        yield step_name(job, step), "done" if place < now else state if place == now else later


def cost(job: Json) -> str:
    """Return what a job without a score has cost, if that could be in doubt."""
    failure = job["failure"]
    if job["on"] == "dev" or job["state"] not in (JobState.FAILED, JobState.CANCELLED):
        return ""
    if failure and failure["cost_look"]:
        return f"It cost a look, as each failure on the test rows does after {FREE_FAILURES}."
    if failure and failure["on_test_rows"]:
        return f"It cost no look, but counts among {FREE_FAILURES} free failures on the test rows."
    return "It cost no look."


def job_facts(job: Json) -> Facts:
    bundle, entrant = job["bundle"], job["entrant"]
    return Facts(
        ("rows", job["on"]),
        ("spec", spec_cell(job["spec"], job["name"], entrant) if job["on"] == "test" else None),
        ("entrant", None if entrant == EVERYONE else entrant),
        ("bundle", Cell(short(bundle["digest"]), style="hash")),
        ("fit", bundle.get("fit")),
        ("command", bundle["command"]),
        ("environment", None if job["runs_in"] == DEFAULT_ENVIRONMENT else job["runs_in"]),
        ("queued", time_cell(job["queued_at"], job["queued_by"])),
        ("started", time_cell(job.get("started_at"), job.get("runner"))),
        ("ended", time_cell(job.get("ended_at"))),
        ("attempts", job["attempts"] if (job.get("attempts") or 0) > 1 else None),
    )


def failure_notes(job: Json) -> list[Json]:
    if not (failure := job["failure"]):
        return []
    told = failure["problems"] or [failure]
    return [{**each, "level": "warning", "label": job["state"]} for each in told]


def job_details(job: Json) -> Iterator[Block]:
    yield Heading(f"Job {job['id']} on {job['test_set']}", status(job))
    yield job_facts(job)
    yield Notes([*failure_notes(job), *job["notes"]])
    yield from filter(None, [cost(job)])
    if job["result"]:
        yield from ("", *result(job["result"]))
    if dev := job["dev"]:
        yield from ("", Heading("dev score", f"{counted(dev['rows'], 'row')}, no look spent"))
        yield from (Scores({"dev": dev["scores"]}), Notes(dev["notes"]))


def step_heading(job: Json, step: Json) -> Heading:
    seconds, code = step["seconds"], step["exit_status"]
    details = [f"{about(seconds)} s"] if seconds is not None else []
    details += [f"exit status {code}"] if code else []
    return Heading(step_name(job, step["step"]).capitalize(), ", ".join(details))


def printed(log: str) -> str:
    r"""Return a log without its colours, and with each progress bar as it last stood.

    >>> printed("\x1b[32mfitting\x1b[0m\r\n 10%\r100%\n")
    'fitting\n100%'
    """
    lines = _ESCAPES.sub("", log).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).rstrip()


def job_logs(job: Json, logs: Json) -> Iterator[Block]:
    for step in logs["steps"]:
        if step["log"] or step["notes"]:
            yield step_heading(job, step)
            yield from (Verbatim(printed(step["log"])), Notes(step["notes"]), "")
    if logs["withheld"]:
        yield WITHHELD_LOG


def job_table(jobs: Sequence[Json], metric: str | None = None) -> Table:
    """The score is by `metric`, or else by the first that any of the jobs has."""
    released = (scored["scores"] or () for job in jobs if (scored := job["result"] or job["dev"]))
    metric = metric or next((name for scores in released for name in scores), "score")
    columns = [
        Column("job", "name"),
        Column("spec"),
        Column("entrant", spare=True),
        Column("rows", spare=True),
        Column("state"),
        Column(metric, "score", typed=True),
        Column("queued", "time", spare=True),
    ]
    has_rivals = len({job["entrant"] for job in jobs}) > 1

    def row(job: Json) -> list[object]:
        score = job["result"] and released_cell(job["result"], metric)
        if job["dev"]:
            score = score_cell(job["dev"]["scores"].get(metric), "not computed")
            score = replace(score, hints=["dev"])
        return [
            Cell(job["id"], style="hash", link=Link("jobs", job["id"], None)),
            job["name"],
            job["entrant"] if has_rivals else None,
            *(job["on"], status(job), score),
            time_cell(job["queued_at"], job["queued_by"]),
        ]

    return Table(columns, map(row, jobs)).filled()
