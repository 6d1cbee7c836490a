from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.replies import created, creates
from holdout_service.models import Page, ShortText
from holdout_service.vault.core.results import SpecDetails, SpecInfo
from holdout_service.vault.results import specs
from holdout_service.vault.results.specs import SpecsQuery
from holdout_service.vault.submissions import freeze
from holdout_service.vault.submissions.freeze import Frozen

router = guarded_router("specs")


@router.post("/test-sets/{name}/specs", name=Action.FREEZE, **creates(Frozen))
def freeze_pipeline(
    name: str, caller: CurrentUser, request: freeze.FreezeRequest, response: Response
) -> Frozen:
    """Register a pipeline under its hash. It costs no look."""
    return created(freeze.freeze(caller, name, request), response)


@router.get("/test-sets/{name}/specs", name=Action.LIST_SPECS)
def list_specs(name: str, caller: CurrentUser, query: InQuery[SpecsQuery]) -> Page[SpecInfo]:
    """The specs that the caller may read, scored or not, in the order of freezing."""
    return specs.list_specs(caller, name, query)


@router.get("/test-sets/{name}/specs/{spec:path}", name=Action.SHOW_SPEC)
def show_spec(
    name: str, spec: str, caller: CurrentUser, entrant: ShortText | None = None
) -> SpecDetails:
    """One spec, by its hash, a unique prefix of that, or its name."""
    return specs.show_spec(caller, name, spec, entrant)
