"""A gate's rules, promotions and verdicts, as everyone with a role may read them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller
from holdout_service.metrics.gaps import Verdict
from holdout_service.store.schema import Spec
from holdout_service.vault.core.access import Access, read
from holdout_service.vault.core.gates import Finding, GateRule, Logged, logged, standing


class Deed(BaseModel):
    by: str
    at: datetime
    entry: int = Field(description="Its index in the set's log.")


class RuleInfo(GateRule, Deed):
    pass


class Promotion(Deed):
    spec: str
    name: str | None
    reason: str | None
    until: datetime | None = Field(description="Null while it is in production.")
    verdict: Verdict | None = Field(description="The one that it had when it was promoted.")


class VerdictInfo(Deed):
    spec: str
    name: str | None
    verdict: Verdict
    baseline: str | None = Field(description="What was in production before it was scored.")
    baseline_name: str | None
    candidates: int = Field(description="Looks spent against that baseline, up to this verdict.")
    checks: list[Finding]


class Gates(BaseModel):
    test_set: str
    rule: RuleInfo | None = Field(description="For whatever is scored from now on.")
    production: Promotion | None
    rules: list[RuleInfo] = Field(description="Newest first, as the next two are.")
    promotions: list[Promotion]
    verdicts: list[VerdictInfo]


def show_gates(caller: Caller, name: str) -> Gates:
    with read(caller, name, Action.SHOW_GATE) as access:
        return gates_of(access)


def deed_of(entry: Logged) -> dict[str, Any]:
    return {"by": entry.by, "at": entry.at, "entry": entry.entry}


def gates_of(access: Access) -> Gates:
    session, test_set = access.session, access.test_set
    verdicts, promotions, rules = (
        logged(session, test_set, action)
        for action in (Action.GATE, Action.PROMOTE, Action.SET_GATE)
    )
    names: dict[str | None, str | None] = {}
    if verdicts or promotions:
        query = select(Spec.hash, Spec.name).filter_by(test_set_id=test_set.id)
        names.update((spec, name) for spec, name in session.execute(query))
    by_spec = {verdict.spec: [verdict] for verdict in verdicts}

    def describe(promotion: Logged, following: Logged | None) -> Promotion:
        verdict = standing(by_spec.get(promotion.spec, []), promotion.entry)
        return Promotion(
            **deed_of(promotion),
            spec=str(promotion.spec),
            name=names[promotion.spec],
            reason=promotion.body["reason"],
            until=following.at if following else None,
            verdict=verdict.body["verdict"] if verdict else None,
        )

    history = list(map(describe, promotions, [*promotions[1:], None]))[::-1]
    newest_rules = [RuleInfo(**rule.body, **deed_of(rule)) for rule in reversed(rules)]
    return Gates(
        test_set=test_set.name,
        rule=newest_rules[0] if rules else None,
        production=history[0] if history else None,
        rules=newest_rules,
        promotions=history,
        verdicts=[
            VerdictInfo(
                **verdict.body,
                **deed_of(verdict),
                spec=str(verdict.spec),
                name=names[verdict.spec],
                baseline_name=names.get(verdict.body["baseline"]),
            )
            for verdict in reversed(verdicts)
        ],
    )
