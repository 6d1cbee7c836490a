"""What leak checks found, as it stays with a spec."""

from dataclasses import replace

from pydantic import BaseModel, Field, computed_field

from holdout.protocol.leaks import most_leaked
from holdout_service.splits import Finding
from holdout_service.store.schema import Spec

FIRST_ROWS = 10


class LeakFindings(BaseModel):
    rows: int = Field(description="In the training data.")
    checked: list[str] = Field(description="The checks that could run.")
    unchecked: list[str] = Field(default=[], description="Those that could not.")
    findings: list[Finding]
    leaked: int | None = Field(default=None, description="Test rows. Null if checked by 0.1.0.")
    of: int | None = Field(default=None, description="All test rows.")
    leaked_dev: int = Field(default=0, description="Dev rows. They are a leak only on dev.")

    @computed_field(description="Whether a score is refused for it.")  # type: ignore[prop-decorator]
    @property
    def too_large(self) -> bool:
        return (self.leaked or 0) > most_leaked(self.of or 0)


def findings_of(spec: Spec) -> LeakFindings | None:
    return LeakFindings(**spec.leaks) if spec.leaks else None


def add_findings(spec: Spec, new: LeakFindings) -> None:
    """The larger leak stays, of each kind and in all: a cleaner file does not undo one."""
    old = findings_of(spec) or new
    is_larger = (new.leaked or 0) > (old.leaked or 0) or not old.findings
    larger, smaller = (new, old) if is_larger else (old, new)
    by_count = sorted([*smaller.findings, *larger.findings], key=lambda finding: finding.count)
    findings = {found.code: replace(found, rows=found.rows[:FIRST_ROWS]) for found in by_count}
    checked = {*old.checked, *new.checked}
    spec.leaks = larger.model_copy(
        update={
            "checked": sorted(checked),
            "unchecked": sorted({*old.unchecked, *new.unchecked} - checked),
            "findings": list(findings.values()),
            "leaked_dev": max(old.leaked_dev, new.leaked_dev),
        }
    ).model_dump(mode="json", exclude={"too_large"})
