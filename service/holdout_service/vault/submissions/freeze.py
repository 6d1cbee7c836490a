"""Freezing: a pipeline becomes a spec, before any of its predictions are seen."""

from typing import Any

from pydantic import Field
from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.fits import LEAKED_TRANSFORM
from holdout.protocol.specs import hash_of, short
from holdout.protocol.wording import listing
from holdout_service.accounts.callers import Caller
from holdout_service.messages import FileRefused, Note
from holdout_service.metrics import Task, find_metric
from holdout_service.models import ShortText, format_time
from holdout_service.store.schema import Opens, Spec
from holdout_service.vault.core.access import Access, Locked, peek, write
from holdout_service.vault.core.entrants import require_qualified
from holdout_service.vault.core.results import (
    SpecDetails,
    spec_details,
)
from holdout_service.vault.core.roles import enter
from holdout_service.vault.core.specs import Declared, find_spec, visible_specs
from holdout_service.vault.core.state import require_open
from holdout_service.vault.submissions.pipelines import Pipeline, frozen_form, invalid, threshold_of


class Frozen(SpecDetails):
    replayed: bool


# What a person says of a spec, as against what their client records by itself.
_TYPED = {"name": "name", "note": "note", "dev_scores": "dev score", "trials": "number of trials"}


class FreezeRequest(Declared):
    pipeline: dict[str, Any]
    name: ShortText | None = None
    supersedes: ShortText | None = Field(
        default=None, description="A spec with a bug. Its hash is put in the pipeline."
    )


def freeze(caller: Caller, name: str, request: FreezeRequest) -> Frozen:
    with peek(caller, name, Action.FREEZE) as access:
        spec = draft(access, request)
    caller.spec = spec.hash
    with write(caller, name, Action.FREEZE) as access:
        spec, is_new = keep(access, spec)
        return Frozen(**dict(spec_details(access, spec)), replayed=not is_new)


def draft(access: Access, request: FreezeRequest) -> Spec:
    """Check and hash a pipeline, which takes too long to do under the lock."""
    pipeline, supersedes = _with_superseded(access, request)
    text = frozen_form(pipeline, access.caller.runtime.limits)
    declared = request.model_dump(include=set(Declared.model_fields), exclude_defaults=True)
    if transform := pipeline.get(LEAKED_TRANSFORM):
        is_name = isinstance(transform, str) and transform.isidentifier()
        declared[LEAKED_TRANSFORM] = transform[:200] if is_name else "A transform"
    if request.dev_scores:
        task = Task(access.test_set.layout["task"])
        declared["dev_scores"] = {
            _metric_name(metric, task): value for metric, value in request.dev_scores.items()
        }
    return Spec(
        test_set_id=access.test_set.id,
        hash=hash_of(text),
        pipeline=text.decode(),
        threshold=threshold_of(pipeline),
        supersedes=supersedes,
        name=request.name,
        declared=declared,
        frozen_by=access.caller.name,
    )


def draft_or_first(access: Access, request: FreezeRequest) -> tuple[Spec, list[Note]]:
    """Return a draft or, if the pipeline is frozen, that spec and a note on what it overrules."""
    spec = draft(access, request)
    if (first := _first(access, spec)) is None:
        return spec, []
    given, kept = ({"name": each.name, **each.declared} for each in (spec, first))
    unheard = [word for key, word in _TYPED.items() if given.get(key) not in (None, kept.get(key))]
    if not unheard:
        return first, []
    message = (
        f"{first.frozen_by} froze this pipeline at {format_time(first.frozen_at)}, as "
        f"{first.name or short(first.hash)}. That record stands, without the {listing(unheard)} "
        "given now."
    )
    return first, [Note("frozen_before", message)]


def _first(access: Access, drafted: Spec) -> Spec | None:
    own = (Spec.test_set_id == drafted.test_set_id) & (Spec.entrant == access.own_entrant)
    return access.session.scalar(select(Spec).where(own, Spec.hash == drafted.hash))


def keep(access: Locked, spec: Spec) -> tuple[Spec, bool]:
    """Store a drafted spec. If it is known, return the first instead, and False."""
    session, entrant = access.session, access.own_entrant
    enter(session, access.test_set, access.caller.name, entrant)
    if first := _first(access, spec):
        access.log(action=Action.FREEZE, outcome=Outcome.REPLAYED, spec=spec.hash)
        return first, False

    require_open(access)
    require_qualified(access)
    if spec.supersedes:  # The caller may have changed teams since the draft.
        find_spec(access, spec.supersedes, entrant)
    spec.entrant, spec.frozen_at = entrant, access.now
    session.add(spec)
    session.flush()
    body = {"name": spec.name, **spec.declared}
    access.log(body, action=Action.FREEZE, opens=Opens.IN_CONFIDENCE, spec=spec.hash)
    return spec, True


def _with_superseded(access: Access, request: FreezeRequest) -> tuple[Pipeline, str | None]:
    written = request.pipeline.get("supersedes")
    if written is not None and not (isinstance(written, str) and written.isprintable()):
        raise invalid("The pipeline's supersedes must be the hash or the name of a spec.")
    reference = request.supersedes or written
    if reference is None:
        if request.reason:
            raise invalid("A reason goes with the spec that is superseded. Add --supersedes.")
        return request.pipeline, None
    if request.reason is None:
        raise invalid("Say what was wrong with the spec that this one supersedes: add --reason.")
    earlier = _superseded_at_first_try(access, request)
    earlier = earlier or find_spec(access, reference, access.own_entrant).hash
    if request.supersedes is None:
        return request.pipeline, earlier
    return {**request.pipeline, "supersedes": earlier}, earlier


def _superseded_at_first_try(access: Access, request: FreezeRequest) -> str | None:
    """Where a fix keeps the name of the spec that it supersedes, a retry finds two of that name."""
    if request.supersedes is None or request.supersedes != request.name:
        return None
    fixes = select(Spec).where(Spec.name == request.name, Spec.supersedes.is_not(None))
    for fix in access.session.scalars(fixes.where(visible_specs(access, access.own_entrant))):
        pipeline = {**request.pipeline, "supersedes": fix.supersedes}
        if fix.hash == hash_of(frozen_form(pipeline, access.caller.runtime.limits)):
            return fix.supersedes
    return None


def _metric_name(name: str, task: Task) -> str:
    """The vault's spelling, so that a dev `AUC` meets the test `roc_auc`."""
    try:
        return find_metric(name, task).name
    except FileRefused:
        return name
