"""Comparing arms over seeds, with no chance to stop early or to pick a seed."""

from collections.abc import Iterable, Mapping
from typing import Any

from holdout._client.plans import Plan
from holdout._client.requests import given
from holdout._client.sets.base import SetBase
from holdout._models.describe import describe, provenance


class Planning(SetBase):
    def make_plan(
        self,
        arms: Mapping[str, Any],
        *,
        seeds: Iterable[int] = (),
        name: str | None = None,
        note: str | None = None,
    ) -> Plan:
        """Freeze each arm with each seed, and reserve their looks. It can be repeated.

        An arm is whatever `holdout.describe` takes. Submit predictions for the `spec` of each of
        the plan's `runs`: every score is withheld until the last has arrived.
        """
        pipelines = {arm: describe(pipeline) for arm, pipeline in arms.items()}
        request = given(arms=pipelines, seeds=list(seeds), name=name, note=note, **provenance())
        return Plan._parse(self._send("POST", "plans", body=request))

    def plan(self, plan: Plan | str, *, entrant: str | None = None) -> Plan:
        """A plan as it stands now: once complete, with its means and paired differences."""
        return Plan._parse(self._connection.get(self._path("plans", _name(plan)), entrant=entrant))

    def plans(self) -> list[Plan]:
        """The plans that the caller may read, without their means."""
        return list(map(Plan._parse, self._connection.items(self._path("plans"))))

    def abandon_plan(self, plan: Plan | str, *, reason: str) -> Plan:
        """Give up a plan. It releases no score, and only unscored runs' looks come back."""
        reply = self._send("POST", "plans", _name(plan), "abandon", body={"reason": reason})
        return Plan._parse(reply)


def _name(plan: Plan | str) -> str:
    return plan.name if isinstance(plan, Plan) else plan
