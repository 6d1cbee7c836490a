"""Freezing: a pipeline becomes a spec, before any of its predictions are seen."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field
from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.credentials import credential_path
from holdout.protocol.fits import LEAKED_TRANSFORM
from holdout.protocol.options import Option
from holdout.protocol.specs import canonical, hash_of
from holdout.protocol.wording import listing
from holdout_service.accounts.callers import Batch, Caller
from holdout_service.limits import Limits
from holdout_service.messages import FileRefused, Note, Refusal
from holdout_service.models import ShortText, format_time
from holdout_service.store.schema import Opens, Spec
from holdout_service.tasks import find_metric
from holdout_service.vault.core.access import Access, Locked, peek, write
from holdout_service.vault.core.preconditions import require_preconditions
from holdout_service.vault.core.results import (
    SpecDetails,
    spec_details,
)
from holdout_service.vault.core.roles import bind_to_entrant
from holdout_service.vault.core.specs import Declared, find_spec, visible_specs

Pipeline = Mapping[str, Any]


def invalid(message: str, *options: Option) -> Refusal:
    return Refusal(Code.INVALID_PIPELINE, message, options=options)


def frozen_form(pipeline: Pipeline, limits: Limits) -> bytes:
    """Return the canonical JSON that is hashed, or refuse the pipeline."""
    if not pipeline:
        raise invalid('The pipeline is empty. Say how predictions are made: {"model": ...}.')
    limits.require("max_pipeline_depth", _depth(pipeline), "levels of nesting in a pipeline")
    try:
        text = canonical(pipeline)
    except ValueError:
        raise invalid(
            "The pipeline holds NaN, an infinity, an integer past 2**53 or broken text, which "
            "have no canonical JSON form. Write such values as strings."
        ) from None
    limits.require("max_pipeline_bytes", len(text), "bytes in a pipeline")
    if path := credential_path(pipeline):
        raise invalid(
            f"{path} looks like a credential. A pipeline is kept for good and shown to "
            "reviewers, so take it out."
        )
    return text


def threshold_of(pipeline: Pipeline) -> float | None:
    threshold = pipeline.get("threshold")
    if threshold is None:
        return None
    if isinstance(threshold, bool) or not isinstance(threshold, int | float):
        raise invalid(
            "The pipeline's threshold must be one number, such as 0.5: the vault turns scores "
            "into classes with it. Put any other rule under another key."
        )
    return float(threshold)


def _depth(pipeline: Pipeline) -> int:
    depth, level = 0, [pipeline.values()]
    while level:
        depth += 1
        level = [
            value.values() if isinstance(value, dict) else value  # type: ignore[misc]
            for values in level
            for value in values
            if isinstance(value, dict | list)
        ]
    return depth


class Frozen(SpecDetails):
    replayed: bool


# The declarations that a person types, as against those that their client records.
_TYPED_FIELDS = {
    "name": "name",
    "note": "note",
    "dev_scores": "dev score",
    "trials": "number of trials",
}


class FreezeRequest(Declared):
    pipeline: dict[str, Any]
    name: ShortText | None = None
    supersedes: ShortText | None = Field(
        default=None, description="A spec with a bug. Its hash is put in the pipeline."
    )


def freeze(caller: Caller, name: str, request: FreezeRequest) -> Frozen:
    with peek(caller, name, Action.FREEZE) as access:
        spec = draft_spec(access, request)
    caller.spec = spec.hash
    with write(caller, name, Action.FREEZE) as access:
        spec, is_new = store_spec(access, spec)
        return Frozen(**dict(spec_details(access, spec)), replayed=not is_new)


def draft_spec(access: Access, request: FreezeRequest) -> Spec:
    """Check and hash a pipeline, and return an unstored spec. It is too slow for the lock."""
    pipeline, supersedes = _with_superseded(access, request)
    text = frozen_form(pipeline, access.caller.runtime.limits)
    declared = request.model_dump(include=set(Declared.model_fields), exclude_defaults=True)
    if transform := pipeline.get(LEAKED_TRANSFORM):
        is_name = isinstance(transform, str) and transform.isidentifier()
        declared[LEAKED_TRANSFORM] = transform[:200] if is_name else "A transform"
    if request.dev_scores:
        task = access.test_set.layout["task"]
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


def draft_or_existing(access: Access, request: FreezeRequest) -> tuple[Spec, list[Note]]:
    """Return a draft or, if the pipeline is frozen, that spec and a note on what is ignored."""
    spec = draft_spec(access, request)
    if (first := _find_frozen(access, spec)) is None:
        return spec, []
    given, recorded = ({"name": version.name, **version.declared} for version in (spec, first))
    ignored = [
        word
        for key, word in _TYPED_FIELDS.items()
        if given.get(key) not in (None, recorded.get(key))
    ]
    if not ignored:
        return first, []
    message = (
        f"{first.frozen_by} froze this pipeline at {format_time(first.frozen_at)}, as "
        f"{first.display_name}. That record stands, without the {listing(ignored)} "
        "given now."
    )
    return first, [Note("frozen_before", message)]


def _find_frozen(access: Access, drafted: Spec) -> Spec | None:
    own = (Spec.test_set_id == drafted.test_set_id) & (Spec.entrant == access.own_entrant)
    return access.session.scalar(select(Spec).where(own, Spec.hash == drafted.hash))


def store_spec(access: Locked, spec: Spec) -> tuple[Spec, bool]:
    """Store a drafted spec, and return it and True. If it exists, return that one and False."""
    session, entrant = access.session, access.own_entrant
    bind_to_entrant(session, access.test_set, access.caller.name, entrant)
    first = _find_frozen(access, spec)
    if first is None:
        require_preconditions(access, Action.FREEZE)
        if spec.supersedes:  # The caller may have changed teams since the draft.
            find_spec(access, spec.supersedes, entrant)
        spec.entrant, spec.frozen_at = entrant, access.now
        session.add(spec)
        session.flush()
    with access.tx.batch() as batch:
        log_freeze(batch, spec, is_new=first is None)
    return first or spec, first is None


def log_freeze(batch: Batch, spec: Spec, *, is_new: bool) -> None:
    if is_new:
        body = {"name": spec.name, **spec.declared}
        batch.log(body, action=Action.FREEZE, opens=Opens.IN_CONFIDENCE, spec=spec.hash)
    else:
        batch.log(action=Action.FREEZE, outcome=Outcome.REPLAYED, spec=spec.hash)


def _with_superseded(access: Access, request: FreezeRequest) -> tuple[Pipeline, str | None]:
    """Return the pipeline to hash, and the hash of the spec that it supersedes."""
    written = request.pipeline.get("supersedes")
    if written is not None and not (isinstance(written, str) and written.isprintable()):
        raise invalid("The pipeline's supersedes must be the hash or the name of a spec.")
    reference = request.supersedes or written
    if reference is None:
        if request.reason:
            raise invalid("A reason goes with the spec that is superseded.", Option("supersedes"))
        return request.pipeline, None
    if request.reason is None:
        raise invalid(
            "Say what was wrong with the spec that this one supersedes.", Option("reason")
        )
    earlier = _superseded_at_first_try(access, request)
    earlier = earlier or find_spec(access, reference, access.own_entrant).hash
    if request.supersedes is None:
        return request.pipeline, earlier
    return {**request.pipeline, "supersedes": earlier}, earlier


def _superseded_at_first_try(access: Access, request: FreezeRequest) -> str | None:
    """For a retry, return the hash that the first try superseded.

    A fix may keep the name of the spec that it supersedes, so the name is ambiguous by then.
    """
    if request.supersedes is None or request.supersedes != request.name:
        return None
    fixes = select(Spec).where(Spec.name == request.name, Spec.supersedes.is_not(None))
    for fix in access.session.scalars(fixes.where(visible_specs(access, access.own_entrant))):
        pipeline = {**request.pipeline, "supersedes": fix.supersedes}
        if fix.hash == hash_of(frozen_form(pipeline, access.caller.runtime.limits)):
            return fix.supersedes
    return None


def _metric_name(name: str, task: str) -> str:
    """Return the vault's spelling of a metric, so that a dev `AUC` matches the test `roc_auc`."""
    try:
        return find_metric(name, task).name
    except FileRefused:
        return name
