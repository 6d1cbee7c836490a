from fastapi import Response
from pydantic import Field

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller
from holdout_service.api.bodies import Upload
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.replies import FILE_BODY, created, creates, form_body, table
from holdout_service.api.throttling import SLOT
from holdout_service.models import Page, is_none
from holdout_service.tasks import MetricInfo
from holdout_service.vault.core.overview import TestSetInfo
from holdout_service.vault.core.results import Result
from holdout_service.vault.custody import lifecycle
from holdout_service.vault.evidence import receipts
from holdout_service.vault.results import board, catalogue, compare
from holdout_service.vault.submissions import check, submit
from holdout_service.vault.submissions.check import Check, CheckOptions
from holdout_service.vault.submissions.freeze import FreezeRequest

router = guarded_router("scores")


class SubmitOptions(submit.FileOptions):
    receipt: bool = Field(default=False, description="Whether the result carries its receipt.")


class Receipted(Result):
    receipt: receipts.Receipt | None = Field(default=None, exclude_if=is_none)


@router.put(
    "/test-sets/{name}/submissions/{spec:path}",
    name=Action.SUBMIT,
    openapi_extra=FILE_BODY,
    **creates(Receipted),
)
def submit_predictions(
    name: str,
    spec: str,
    caller: CurrentUser,
    options: InQuery[SubmitOptions],
    upload: Upload,
    response: Response,
) -> Receipted:
    """Score a frozen spec's predictions, once. Sending the same ones again is free.

    The body is the file, or multipart/form-data with a part for each shard.
    """
    result = submit.submit(caller, name, spec, upload.drain(), options)
    return created(_receipted(caller, result, options), response)


@router.post(
    "/test-sets/{name}/submissions",
    name=Action.SUBMIT,
    openapi_extra=form_body(FreezeRequest, "predictions"),
    **creates(Receipted),
)
def freeze_and_submit(
    name: str,
    caller: CurrentUser,
    options: InQuery[SubmitOptions],
    upload: Upload,
    response: Response,
) -> Receipted:
    """Freeze a pipeline and score its predictions, or do neither. Sending both again is free.

    `predictions` is repeated for each shard.
    """
    upload.allow("settings", "predictions")
    pipeline = upload.settings(FreezeRequest)
    del upload.by_name["settings"]
    result = submit.submit(caller, name, pipeline, upload.drain(), options)
    return created(_receipted(caller, result, options), response)


def _receipted(caller: Caller, result: Result, options: SubmitOptions) -> Receipted:
    receipt = receipts.receipt_for(caller, result) if options.receipt else None
    return Receipted(**dict(result), receipt=receipt)


@router.post("/test-sets/{name}/checks", name=Action.CHECK, openapi_extra=FILE_BODY)
def check_predictions(
    name: str, caller: CurrentUser, options: InQuery[CheckOptions], upload: Upload
) -> Check:
    """Validate a prediction file as a submission would. It is free, and sees no test label."""
    return check.check(caller, name, upload.every(), options)


@router.get(
    "/test-sets/{name}/leaderboard",
    name=Action.LEADERBOARD,
    response_model=board.Board,
    responses={200: {"content": {"text/csv": {}}}},
)
def leaderboard(
    name: str, caller: CurrentUser, query: InQuery[board.BoardQuery]
) -> board.Board | Response:
    """Released scores, best first."""
    if query.format == "csv":
        return table(board.leaderboard_csv(caller, name), "csv")
    return board.leaderboard(caller, name, query)


@router.post("/test-sets/{name}/comparisons", name=Action.COMPARE, dependencies=[SLOT])
def compare_specs(name: str, caller: CurrentUser, pair: compare.Pair) -> compare.Comparison:
    """The paired difference of two released scores."""
    return compare.compare(caller, name, pair)


@router.post("/test-sets/{name}/top-ups", name=Action.TOP_UP)
def top_up_budget(name: str, caller: CurrentUser, request: lifecycle.TopUp) -> TestSetInfo:
    """Add looks to the budget of every entrant, or of one."""
    return lifecycle.top_up(caller, name, request)


@router.get("/metrics", name=Action.LIST_METRICS)
def list_metrics(caller: CurrentUser) -> Page[MetricInfo]:
    """Each metric with its direction and what it takes."""
    return catalogue.list_metrics(caller)


@router.get("/size", name=Action.SIZE)
def size(caller: CurrentUser, question: InQuery[catalogue.SizeQuestion]) -> catalogue.Sizes:
    """How wide an interval some rows give, and how many tell two accuracies apart."""
    return catalogue.size(caller, question)
