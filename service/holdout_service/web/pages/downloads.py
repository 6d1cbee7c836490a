"""The tables that a set hands out."""

from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.api.replies import table
from holdout_service.api.throttling import SLOT
from holdout_service.models import ShortText
from holdout_service.vault.core.served_files import Content
from holdout_service.vault.custody import downloads
from holdout_service.vault.custody.downloads import Format, FormatOrZip
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import attachment

router = page_router("/sets/{name}/downloads")
router.dependencies.append(SLOT)


@router.get("/template", name=Action.FETCH_TEMPLATE)
def template(visit: CurrentVisit, name: str, format: Format = "csv") -> Response:
    return _file(downloads.template(visit.caller, name, format), f"{name}-template", format)


@router.get("/inputs", name=Action.FETCH_INPUTS)
def inputs(
    visit: CurrentVisit, name: str, spec: ShortText | None = None, format: FormatOrZip = "csv"
) -> Response:
    return _file(downloads.inputs(visit.caller, name, spec, format), f"{name}-inputs", format)


@router.get("/examples", name=Action.FETCH_EXAMPLES)
def examples(visit: CurrentVisit, name: str, format: FormatOrZip = "csv") -> Response:
    return _file(downloads.examples(visit.caller, name, format), f"{name}-examples", format)


@router.get("/labels", name=Action.FETCH_LABELS)
def labels(visit: CurrentVisit, name: str, format: Format = "csv") -> Response:
    return _file(downloads.labels(visit.caller, name, format), f"{name}-labels", format)


@router.get("/train", name=Action.FETCH_TRAIN)
def train(visit: CurrentVisit, name: str, format: FormatOrZip = "csv") -> Response:
    return _file(downloads.part(visit.caller, name, "train", format), f"{name}-train", format)


@router.get("/dev", name=Action.FETCH_DEV)
def dev(visit: CurrentVisit, name: str, format: FormatOrZip = "csv") -> Response:
    return _file(downloads.part(visit.caller, name, "dev", format), f"{name}-dev", format)


@router.get("/folds", name=Action.FETCH_FOLDS)
def folds(visit: CurrentVisit, name: str, format: Format = "csv") -> Response:
    return _file(downloads.part(visit.caller, name, "folds", format), f"{name}-folds", format)


def _file(content: Content, stem: str, form: FormatOrZip) -> Response:
    response = table(content, form)
    response.headers.update(attachment(f"{stem}.{form}"))
    return response
