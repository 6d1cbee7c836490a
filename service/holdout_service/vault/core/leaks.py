"""What leak checks found on a spec, and the leak that a score is marked with."""

from dataclasses import replace

from pydantic import BaseModel, Field, computed_field

from holdout._views.leaks import leak_sentence
from holdout.protocol.fits import LEAKED_TRANSFORM
from holdout.protocol.leaks import most_leaked
from holdout_service.messages import Note
from holdout_service.models import is_none
from holdout_service.splits import Finding
from holdout_service.store.schema import Spec, Submission
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Access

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
    """Merge new findings into the spec's. The larger leak stays: a cleaner file undoes nothing."""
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


class Leak(BaseModel):
    """Test rows in the training data behind a score."""

    rows: int | None = Field(description="Null if it was found by 0.1.0, which did not count them.")
    of: int
    ranked: bool = Field(description="False if it is too large for the score to have a rank.")
    reason: str | None = Field(default=None, description="Why it was scored all the same.")
    found_later: bool = Field(default=False, description="Whether it was found after scoring.")
    transform: str | None = Field(
        default=None, description="A step that was fitted on other rows. `rows` is then all."
    )
    dropped: list[str] | None = Field(
        default=None,
        exclude_if=is_none,
        description="Inputs or ids that it was served, and that an amendment dropped. Likewise.",
    )


def leak_of(access: Access, submission: Submission) -> Leak | None:
    if submission.leak:
        return Leak(**submission.leak)
    found = findings_of(submission.spec)
    if found and found.findings:
        return Leak(rows=None, of=access.test_set.layout["rows"], ranked=True)
    return None


def loses_rank(leak: Json | None) -> bool:
    """Return whether a submission's stored leak is too large for it to have a rank."""
    return leak is not None and not leak["ranked"]


def leak_notes(submission: Submission, leak: Leak | None) -> list[Note]:
    found = findings_of(submission.spec)
    findings = found.findings if found else []
    notes = [Note(finding.code, f"Detected: {finding.message}") for finding in findings]
    if leak and leak.rows is not None:
        is_own = findings or leak.dropped or LEAKED_TRANSFORM in submission.spec.declared
        prefix = "" if is_own else "Another spec has the same predictions or pipeline. "
        notes.insert(0, Note("leak", prefix + leak_sentence(leak.model_dump())))
    return notes
