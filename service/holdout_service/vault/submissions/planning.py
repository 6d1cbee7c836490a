"""Making and abandoning a plan. Nobody sees a score in time to stop early or to pick a seed."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import BaseModel, Field, StrictInt
from pydantic_core import to_json
from sqlalchemy import ColumnElement, exists, select, update

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.specs import canonical, hash_of, short
from holdout_service.accounts.callers import Batch, Caller
from holdout_service.messages import Refusal
from holdout_service.models import Request, ShortText, Text
from holdout_service.store.bulk import among, insert_all, values_of
from holdout_service.store.schema import Job, Plan, Spec, Submission
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Access, peek, read, write
from holdout_service.vault.core.budget import entrant_budget, require_looks, reserve
from holdout_service.vault.core.jobs import require_no_job
from holdout_service.vault.core.plans import (
    PlanInfo,
    find_plan,
    plan_info,
    require_no_ladder,
    unscored_specs,
)
from holdout_service.vault.core.preconditions import require_can_submit
from holdout_service.vault.core.roles import bind_to_entrant
from holdout_service.vault.core.specs import Environment, Git, visible_specs
from holdout_service.vault.submissions import freeze
from holdout_service.vault.submissions.freeze import invalid


class Planned(PlanInfo):
    replayed: bool


MAX_RUNS = 1000
MAX_PLAN_BYTES = 32 * 2**20  # or a small request could have gigabytes written under the lock

Seed = Annotated[StrictInt, Field(gt=-(2**53), lt=2**53)]
ArmName = Annotated[ShortText, Field(max_length=150)]


class PlanRequest(Request):
    arms: dict[ArmName, dict[str, Any]] = Field(
        min_length=1,
        description="A pipeline for each. The others are compared with the first.",
        examples=[{"small": {"depth": 2}, "large": {"depth": 8}}],
    )
    seeds: list[Seed] = Field(default=[], description="Each arm is run with each as its `seed`.")
    name: ShortText | None = None
    note: Text | None = None
    git: Git | None = None
    environment: Environment | None = None


class Abandonment(Request):
    reason: Text


class PlanPreview(BaseModel):
    name: str
    hash: str
    entrant: str
    runs: int
    looks_left: int
    exists: bool  # a plan of these runs was made before, so making it again changes nothing


def preview_plan(caller: Caller, name: str, request: PlanRequest) -> PlanPreview:
    """Refuse what `make_plan` would refuse, and store nothing."""
    with read(caller, name, Action.PREVIEW_PLAN) as access:
        runs, specs = _draft(access, request)
        plan_hash, first = _find_by_runs(access, runs, _hash_of(runs))
        entrant, frozen = access.own_entrant, _frozen_among(access, specs)
        return PlanPreview(
            name=first.name if first else _admit(access, request, plan_hash, len(runs), frozen),
            hash=plan_hash,
            entrant=entrant,
            runs=len(runs),
            looks_left=entrant_budget(access, entrant).left,
            exists=first is not None,
        )


def make_plan(caller: Caller, name: str, request: PlanRequest) -> Planned:
    # 1. Make the specs and their log entries, with no lock held.
    with peek(caller, name, Action.PLAN) as before:
        runs, specs = _draft(before, request)
        frozen = _frozen_among(before, specs)
    plan_hash, rows = _hash_of(runs), [values_of(spec) for spec in specs]
    entries = _freezes(before, specs, frozen)

    # 2. Decide, and store them all at once.
    with write(caller, name, Action.PLAN) as access:
        session, entrant = access.session, access.own_entrant
        plan_hash, first = _find_by_runs(access, runs, plan_hash)
        if first:
            access.log({"plan": plan_hash}, outcome=Outcome.REPLAYED)
            return Planned(**dict(plan_info(access, first)), replayed=True)
        if entrant != before.entrant:
            raise Refusal(Code.BUSY, "Your team changed meanwhile. Send the plan again.")

        present = _frozen_among(access, specs)
        plan = Plan(
            test_set_id=access.test_set.id,
            entrant=entrant,
            hash=plan_hash,
            name=_admit(access, request, plan_hash, len(runs), present),
            runs=runs,
            planned_by=caller.name,
            planned_at=access.now,
        )
        bind_to_entrant(session, access.test_set, caller.name, entrant)
        session.add(plan)
        session.flush()
        if present != frozen:
            entries = _freezes(access, specs, present)
        if present:
            session.execute(update(Spec).where(_own_among(access, present)).values(plan_id=plan.id))
        stored = {"entrant": entrant, "frozen_at": access.now, "plan_id": plan.id}
        insert_all(session, Spec, [row | stored for row in rows if row["hash"] not in present])
        access.tx.store(entries)
        reserve(access, len(specs))
        access.log({"plan": plan_hash, "specs": [spec.hash for spec in specs]})
    # None of its runs is scored, so this asks the database nothing.
    return Planned(**dict(plan_info(access, plan, scored={})), replayed=False)


def _own_among(access: Access, hashes: Iterable[str]) -> ColumnElement[bool]:
    return visible_specs(access, access.own_entrant) & among(access.session, Spec.hash, hashes)


def _frozen_among(access: Access, specs: list[Spec]) -> set[str]:
    own = _own_among(access, [spec.hash for spec in specs])
    return set(access.session.scalars(select(Spec.hash).where(own)))


def _freezes(access: Access, specs: list[Spec], frozen: set[str]) -> Batch:
    batch = Batch(access.caller, access.now)
    for spec in specs:
        freeze.log_freeze(batch, spec, is_new=spec.hash not in frozen)
    return batch


def own_plan(caller: Caller, name: str, reference: str) -> PlanInfo:
    """Return the plan that `abandon_plan` would find."""
    with read(caller, name, Action.SHOW_PLAN) as access:
        plan = find_plan(access, reference, access.entrant)
        access.logged["plan"] = plan.hash
        return plan_info(access, plan)


def abandon_plan(
    caller: Caller,
    name: str,
    reference: str,
    request: Abandonment,
    confirm: Callable[[PlanInfo], None] | None = None,
) -> PlanInfo:
    """Give a plan up, and refund its unscored runs. None of its scores is ever released.

    `confirm` sees the plan as it is under the lock, and may refuse.
    """
    with write(caller, name, Action.ABANDON_PLAN) as access:
        plan = find_plan(access, reference, access.own_entrant)
        if plan.completed_at:
            message = f"The plan {plan.name} is complete, so there is nothing to abandon."
            raise Refusal(Code.CONFLICT, message, cause="plan_complete")
        if plan.abandoned_at:
            access.log({"plan": plan.hash}, outcome=Outcome.REPLAYED)
            return plan_info(access, plan)
        if confirm:
            confirm(plan_info(access, plan))
        plan.abandoned_at, plan.abandoned_for = access.now, request.reason
        unscored = unscored_specs(access, plan.id)
        _require_no_job_for(access, [spec.hash for spec in unscored])
        for spec in unscored:
            spec.plan_id = None
        reserve(access, -len(unscored))
        access.log({"plan": plan.hash, "reason": request.reason, "refunded": len(unscored)})
        return plan_info(access, plan)


def _own_plan(access: Access, which: ColumnElement[bool]) -> Plan | None:
    own = (Plan.test_set_id == access.test_set.id) & (Plan.entrant == access.entrant)
    return access.session.scalar(select(Plan).where(own, which))


def _hash_of(runs: list[Json]) -> str:
    return hash_of(canonical({"runs": runs}))


def _find_by_runs(access: Access, runs: list[Json], plan_hash: str) -> tuple[str, Plan | None]:
    """Return the hash for these runs, starting from `_hash_of`, and that plan if it exists.

    An abandoned plan is not replayed: its specs are ordinary ones, and would withhold nothing.
    """
    while (plan := _own_plan(access, Plan.hash == plan_hash)) and plan.abandoned_at:
        plan_hash = hash_of(canonical({"runs": runs, "after": plan_hash}))
    return plan_hash, plan


def _draft(access: Access, request: PlanRequest) -> tuple[list[Json], list[Spec]]:
    require_no_ladder(access)
    seeds: list[int | None] = [*request.seeds] or [None]
    if len(request.arms) * len(seeds) > MAX_RUNS:
        raise invalid(f"A plan has at most {MAX_RUNS:,} runs: its arms times its seeds.")
    runs, specs, size = [], [], 0
    for arm, pipeline in request.arms.items():
        for seed in seeds:
            frozen = freeze.FreezeRequest(
                pipeline=pipeline if seed is None else pipeline | {"seed": seed},
                name=arm if seed is None else f"{arm}-seed-{seed}",
                note=request.note,
                git=request.git,
                environment=request.environment,
            )
            specs.append(freeze.draft_spec(access, frozen))
            runs.append({"arm": arm, "seed": seed, "spec": specs[-1].hash})
            size += len(specs[-1].pipeline) + len(to_json(specs[-1].declared))
            if size > MAX_PLAN_BYTES:
                raise invalid(
                    "Each run keeps its own pipeline, note and environment, and together these are "
                    f"over {MAX_PLAN_BYTES // 2**20} MiB. Make them smaller, or plan fewer runs."
                )
    commonest, times = Counter(spec.hash for spec in specs).most_common(1)[0]
    if times > 1:
        same = " and ".join([str(spec.name) for spec in specs if spec.hash == commonest][:2])
        raise invalid(f"{same} are the same pipeline. Give each arm and each seed once.")
    return runs, specs


def _admit(
    access: Access, request: PlanRequest, plan_hash: str, runs: int, frozen: set[str]
) -> str:
    """Refuse a new plan that cannot be made, or return its name."""
    require_can_submit(access)
    plan_name = request.name or f"plan-{short(plan_hash)}"
    if _own_plan(access, Plan.name == plan_name):
        raise Refusal(
            Code.CONFLICT,
            f"Another plan on {access.test_set.name} is called {plan_name}. "
            "Give this one a new name.",
            cause="name_taken",
        )
    require_looks(access, runs)
    if frozen:
        _require_unused(access, frozen)
        _require_no_job_for(access, frozen)
    return plan_name


def _require_no_job_for(access: Access, hashes: Iterable[str]) -> None:
    """A job's look is its plan's or its own, and stays so until it ends."""
    require_no_job(access, Job.entrant == access.entrant, among(access.session, Job.spec, hashes))


def _require_unused(access: Access, frozen: set[str]) -> None:
    """Refuse if one of the runs that are frozen already is scored or belongs to another plan."""
    is_scored = exists().where(Submission.spec_id == Spec.id)
    used = select(Spec, is_scored).where(
        _own_among(access, frozen), is_scored | Spec.plan_id.is_not(None)
    )
    if found := access.session.execute(used.order_by(Spec.id).limit(1)).first():
        spec, was_scored = found
        fault = "belongs to another plan, which you can finish or abandon"
        if was_scored:
            fault = "has been scored, and a plan is made before any of its scores"
        raise Refusal(
            Code.CONFLICT,
            f"Spec {spec.display_name} {fault}. Nothing was frozen: leave it out.",
            cause="scored" if was_scored else "in_a_plan",
        )
