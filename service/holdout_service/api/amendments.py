from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.api.bodies import Upload
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.replies import created, creates, form_body
from holdout_service.models import Page, Paging
from holdout_service.vault.core.overview import Sealed
from holdout_service.vault.results import side_by_side
from holdout_service.vault.sealing import amend, preview
from holdout_service.vault.sealing.settings import AmendSettings

router = guarded_router("amendments")
_FORM = form_body(AmendSettings, None, "fixes")


@router.post("/test-sets/{name}/amend", name=Action.AMEND, openapi_extra=_FORM, **creates(Sealed))
def amend_labels(name: str, caller: CurrentUser, upload: Upload, response: Response) -> Sealed:
    """Make a successor with corrected labels or other settings. It inherits the spent looks."""
    return created(amend.amend(caller, name, *_request(upload)), response)


@router.post("/test-sets/{name}/amend/preview", name=Action.PREVIEW_AMENDMENT, openapi_extra=_FORM)
def preview_amendment(name: str, caller: CurrentUser, upload: Upload) -> preview.AmendmentPreview:
    """Say what an amendment would change. Only so many files of corrections can be tried."""
    return preview.preview_amendment(caller, name, *_request(upload))


def _request(upload: Upload) -> tuple[AmendSettings, bytes | None]:
    upload.allow("settings", "fixes")
    return upload.settings(AmendSettings), upload.optional("fixes")


@router.get("/test-sets/{name}/rescored", name=Action.SHOW_AMENDMENT)
def list_rescored(
    name: str, caller: CurrentUser, paging: InQuery[Paging]
) -> Page[side_by_side.Rescored]:
    """On a successor: old and new scores side by side. Until closing, for custodians only."""
    return side_by_side.show_amendment(caller, name, paging)
