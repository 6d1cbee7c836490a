"""What a leak does to a score: it is refused, or it is marked and perhaps has no rank."""

import json

from sqlalchemy import select

from holdout.protocol.actions import EVERYONE, Action, Role
from holdout.protocol.codes import Code
from holdout.protocol.fits import LEAKED_TRANSFORM
from holdout.protocol.leaks import most_leaked
from holdout.protocol.options import Option
from holdout.protocol.wording import listing
from holdout_service.messages import Refusal
from holdout_service.store.schema import Look, Spec, Submission
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.leaks import Leak, findings_of


def admit_leak(access: Access, spec: Spec, known: Look | None, reason: str | None) -> Json | None:
    """Return the leak to keep with a new score. A large one is refused, unless it has a `reason`.

    `known` is the look at which the same predictions were scored, if they were.
    """
    own = _leaked_transform(access, spec) or _own_leak(spec)
    shared = None if own or not known else _shared_leak(access, spec, known)
    leak = own or shared or _leak_of_same_pipeline(access, spec)
    if leak is None or leak.ranked:
        return leak.model_dump() if leak else None
    if reason is None:
        name = spec.display_name
        whose = f"spec {name}" if own else f"the spec that gave these predictions before {name}"
        cause = f"{leak.rows:,} of {leak.of:,} test rows leaked into the training data of {whose}"
        cure = "A leak check of that data lists its rows: remove them, fit again"
        if leak.transform:
            cause = f"{leak.transform} was fitted on rows outside the training data of {whose}"
            cure = "Fit it on the training rows alone"
        if leak.dropped:
            cause = f"These predictions were made while {listing(leak.dropped)} was still served"
            cure = "Predict from the inputs as they are served now, or check the training data"
        if not (own or shared):
            cause = f"Spec {name} names no training data, and the same pipeline's had a leak"
            cure = "Name the data that it is fitted on now"
        raise Refusal(
            Code.LEAK_FOUND,
            f"{cause}, so its score would be too good. Nothing was scored or spent. {cure}, and "
            "freeze the new pipeline.",
            leaks=findings_of(spec),
            options=[Option("accept_leak", None, "with a reason to score it anyway, unranked")],
        )
    return leak.model_copy(update={"reason": reason, "found_later": False}).model_dump()


def _leaked_transform(access: Access, spec: Spec) -> Leak | None:
    """Return a leak of all rows, since nobody can tell how many a leaked transform has seen."""
    transform, rows = spec.declared.get(LEAKED_TRANSFORM), access.test_set.layout["rows"]
    return Leak(rows=rows, of=rows, ranked=False, transform=transform) if transform else None


def _own_leak(spec: Spec) -> Leak | None:
    found = findings_of(spec)
    if not (found and found.leaked and found.of):
        return None
    return Leak(rows=found.leaked, of=found.of, ranked=not found.too_large)


def _shared_leak(access: Access, spec: Spec, look: Look) -> Leak | None:
    """Return the leak that known predictions had before, unless this spec's data was checked."""
    if _is_checked(spec):
        return None
    stored = access.session.scalars(select(Submission.leak).where(Submission.look_id == look.id))
    leaks = [Leak(**leak) for leak in stored if leak]
    if access.test_set.layout.get("has_neutral_ids"):
        # The earlier file no longer matches, so these were made again, without what was dropped.
        leaks = [leak for leak in leaks if not leak.dropped]
    return max(leaks, key=_size, default=None)


def _leak_of_same_pipeline(access: Access, spec: Spec) -> Leak | None:
    """Return a large leak that was found when the same pipeline named its training data."""
    if _is_checked(spec):
        return None
    query = select(Spec).where(
        Spec.test_set_id == access.test_set.id,
        Spec.entrant == spec.entrant,
        Spec.leaks.is_not(None),
    )
    if spec.entrant == EVERYONE:  # A colleague's mistake says nothing about this fit.
        query = query.where(Spec.frozen_by == spec.frozen_by)
    for other in access.session.scalars(query.order_by(Spec.id.desc())).all():
        leak = _leaked_transform(access, other) or _own_leak(other)
        if leak and not leak.ranked and _without_data(other) == json.loads(spec.pipeline):
            return leak
    return None


def _without_data(spec: Spec) -> Json:
    pipeline: Json = json.loads(spec.pipeline)
    return {k: v for k, v in pipeline.items() if k not in ("training_data", LEAKED_TRANSFORM)}


def is_responsible_for(access: Access, spec: Spec) -> bool:
    """Return whether the caller's leak check is recorded with this spec, which is irreversible."""
    if spec.entrant != EVERYONE or Role.CUSTODIAN in access.roles:
        return True
    scored = access.session.get(Submission, spec.id)
    return access.caller.name in (spec.frozen_by, scored and scored.scored_by)


def _is_checked(spec: Spec) -> bool:
    return bool(spec.leaks and spec.leaks["checked"])


def _size(leak: Leak) -> int:
    return leak.rows or 0


def mark_if_scored(access: Locked, spec: Spec) -> None:
    """Mark the scores that `spec`'s leak concerns. They stand, but a large one ends their rank."""
    scored, leak = access.session.get(Submission, spec.id), _own_leak(spec)
    if scored is None or leak is None:
        return
    same = select(Submission).where(Submission.look_id == scored.look_id)
    for submission in access.session.scalars(same.order_by(Submission.entry)).all():
        earlier = submission.leak or {}
        is_concerned = submission is scored or not _is_checked(submission.spec)
        if not is_concerned or earlier.get("rows", 0) >= _size(leak):
            continue
        submission.leak = leak.model_dump() | {"reason": earlier.get("reason"), "found_later": True}
        # After the reveal the finals are history. Freeing one then would be a pick with hindsight.
        if not leak.ranked and access.test_set.revealed_at is None:
            submission.is_final = False
        # Open to all who see the board, unlike the check's own entry.
        access.log({"leak": submission.leak}, action=Action.MARK_LEAK, spec=submission.spec.hash)


def admit_dev_leak(spec: Spec | None, dev_rows: int, reason: str | None) -> Json | None:
    """Return the leak to log with a dev score. A large one is refused, unless it has a `reason`."""
    found = spec and findings_of(spec)
    if not (found and found.leaked_dev):
        return None
    if found.leaked_dev > most_leaked(dev_rows) and reason is None:
        raise Refusal(
            Code.LEAK_FOUND,
            f"{found.leaked_dev:,} of {dev_rows:,} dev rows are in this spec's training data, so "
            "its dev score would be too good. Check a model that was fitted on the train part.",
            options=[Option("accept_leak", None, "with a reason to score it anyway")],
        )
    return {"rows": found.leaked_dev, "of": dev_rows}
