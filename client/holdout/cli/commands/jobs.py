"""Having a runner make the predictions, and following its jobs."""

from collections.abc import Callable, Iterator
from typing import Annotated, Unpack

import typer

from holdout._client.errors import JobFailed
from holdout._client.jobs import Job
from holdout._client.options import Part, PredictionOptions
from holdout._client.results import Check
from holdout._views import gates as gate_views
from holdout._views import jobs as job_views
from holdout._views import results
from holdout.cli import views
from holdout.cli.commands.freezing import SpecName
from holdout.cli.commands.scoring import AcceptLeak, Column
from holdout.cli.connection import open_set
from holdout.cli.files import spec_named
from holdout.cli.options import Entrant, SetName, argument, option, switch
from holdout.cli.replies import Reply, Status, failure, list_reply, refusal
from holdout.cli.terminal import Block, command, next_step
from holdout.protocol.jobs import JobState
from holdout.protocol.options import as_flag


def run(
    name: SetName,
    bundle: Annotated[
        str | None, argument("[BUNDLE]", "A folder of code and weights, a zip or one file.")
    ] = None,
    predict: Annotated[
        str | None, option("--command", "COMMAND", "The shell command that predicts.")
    ] = None,
    fit: Annotated[
        str | None, option("--fit", "COMMAND", "One that runs first, on the training rows.")
    ] = None,
    on: Annotated[Part, option("--on", "test|dev", "The dev rows are free.")] = "test",
    spec: Annotated[
        str | None,
        option("--spec", "SPEC", "A pipeline file to freeze with it. Alone: a frozen spec."),
    ] = None,
    plan: Annotated[str | None, option("--plan", "PLAN", "Run each of a plan's specs.")] = None,
    spec_name: SpecName = None,
    environment: Annotated[
        str | None, option("--environment", "NAME", "One of the runner's. Default: its own.")
    ] = None,
    column: Column = None,
    accept_leak: AcceptLeak = None,
    no_wait: Annotated[bool, switch("--no-wait", "Queue it, and leave.")] = False,
    **reading: Unpack[PredictionOptions],
) -> Reply:
    """Have a runner make the predictions in a sandbox, and score them once.

    The command starts in a copy of the bundle, reads $HOLDOUT_INPUT/inputs.csv, and writes one
    file into $HOLDOUT_OUTPUT. It rehearses on the dev rows first, where a failure costs nothing.
    The same bundle again gives the job under way, or its result.

    holdout run churn ./model --command 'python predict.py' --on dev
    holdout run churn ./model --fit 'sh fit.sh' --command 'sh predict.sh'
    """
    if plan is not None:
        if any((bundle, predict, fit, spec, spec_name, column, accept_leak, on == "dev")):
            raise typer.BadParameter(
                "it takes no bundle, spec, name, column, leak or dev rows.", None, None, "--plan"
            )
        return _run_plan(name, plan, environment, reading, waits=not no_wait)
    if bundle is None and (spec is None or predict or fit or spec_name):
        raise typer.BadParameter(
            "give a folder, or else only --spec or --plan.", param_hint="BUNDLE"
        )
    if bundle is not None and not predict:
        raise typer.BadParameter(
            "say what to run, as in 'python predict.py'.", param_hint="--command"
        )
    job = open_set(name).run(
        bundle,
        command=predict,
        fit=fit,
        on=on,
        spec=spec if bundle else spec_named(spec),
        name=spec_name,
        environment=environment,
        column=column,
        accept_leak=accept_leak,
        wait=False,
        **reading,
    )
    return _shown(job) if no_wait else _waited_for(job)


def rerun(
    name: SetName,
    environment: Annotated[
        str | None, option("--environment", "NAME", "One of the runner's. Default: as before.")
    ] = None,
) -> Reply:
    """Run the replaced set's @production on this set's rows for one look, and promote it.

    holdout rerun churn-next
    """

    def answer() -> Reply:
        test_set = open_set(name)
        scored = test_set.rerun(environment=environment).raw
        standing = gate_views.standing(test_set.gates().raw)
        return Reply(scored, [*results.result(scored, with_hash=True), "", standing])

    way_back = list(next_step("Wait for it, and promote it", command("rerun", name)))
    return _waiting(answer, "Its job goes on.", way_back)


def jobs(
    name: SetName,
    job: Annotated[str | None, argument("[JOB]", "A job's id.")] = None,
    wait: Annotated[bool, switch("--wait", "Wait for its score.")] = False,
    cancel: Annotated[bool, switch("--cancel", "Stop it, and free its look.")] = False,
    entrant: Entrant = None,
) -> Reply:
    """List jobs, or show one with its logs.

    holdout jobs churn
    holdout jobs churn 3f2a9c81d0b4 --wait
    """
    if (wait and cancel) or (job is None and (wait or cancel)):
        raise typer.BadParameter("give a job, with either --wait or --cancel.")
    test_set = open_set(name)
    if job is None:
        listed = [found.raw for found in test_set.jobs(entrant=entrant)]
        return list_reply(listed, [job_views.job_table(listed) if listed else "There is no job."])
    found = test_set.job(job)
    if wait:
        return _waited_for(found)
    if cancel:
        return _shown(found.cancel())
    logs = found._logs()
    view = [*_shown(found).view, "", *job_views.job_logs(found.raw, logs)]
    return Reply(found.raw | {"logs": logs}, view)


def _shown(job: Job) -> Reply:
    way_back = () if JobState(job.state).has_ended else _way_back(job)
    return Reply(job.raw, [*job_views.job_details(job.raw), *way_back])


def _way_back(job: Job) -> Iterator[Block]:
    return next_step("Wait for its score", command("jobs", job.test_set, job.id, "--wait"))


def _waited_for(job: Job) -> Reply:
    def answer() -> Reply:
        scored = job.wait()
        if isinstance(scored, Check):
            return Reply(scored.raw, views.dev_check(scored.raw))
        return Reply(scored.raw, results.result(scored.raw, with_hash=True))

    return _waiting(answer, f"Job {job.id} goes on.", list(_way_back(job)))


def _run_plan(
    name: str, plan: str, environment: str | None, reading: PredictionOptions, *, waits: bool
) -> Reply:
    test_set = open_set(name)
    queued = test_set._queue_plan(plan, environment, reading)
    way_back = list(next_step("Follow them", command("jobs", name)))
    if not waits:
        listed = [job.raw for job in queued]
        return list_reply(listed, [job_views.job_table(listed), *way_back])

    def answer() -> Reply:
        for job in queued:
            job.wait()
        shown = test_set.plan(plan).raw
        return Reply(shown, views.plan_details(shown, test_set.info))

    return _waiting(answer, "The plan's jobs go on.", way_back)


def _waiting(answer: Callable[[], Reply], going_on: str, way_back: list[Block]) -> Reply:
    try:
        return answer()
    except KeyboardInterrupt:
        left = failure("interrupted", f"Interrupted. {going_on}", Status.INTERRUPTED)
        return Reply(left.document, [*left.view, *way_back], left.status)
    except JobFailed as error:
        job = error.document["job"]
        more: list[Block] = [problem.describe(as_flag) for problem in error.problems]
        if lines := error._last_lines():
            more += next_step("Its log ends", *lines)
        more += next_step("See the job and its logs", command("jobs", job["test_set"], job["id"]))
        return refusal(error, more)
