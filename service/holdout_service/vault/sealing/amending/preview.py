"""A trial of an amendment, to review before the real one. No successor is made."""

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Problem
from holdout_service.vault.core.access import peek, read
from holdout_service.vault.core.faults import LASTING, faults_of, faults_with_advice
from holdout_service.vault.core.lineage import require_latest
from holdout_service.vault.core.rules import Change, changes_between
from holdout_service.vault.sealing.amending.drafting import draft_successor
from holdout_service.vault.sealing.amending.examination import examine
from holdout_service.vault.sealing.amending.settings import AmendSettings
from holdout_service.vault.sealing.retries import is_retry


class CorrectedLabels(BaseModel):
    rows: int = Field(description="Those that the file names.")
    changed: int = Field(description="Those of them that get another label.")
    columns: list[str] = Field(description="Where the file has the right labels.")
    files_left: int | None = Field(description="Other files to try. Null once the set is closed.")


class AmendmentPreview(BaseModel):
    name: str = Field(description="The successor's.")
    changes: list[Change]
    labels: CorrectedLabels | None = Field(description="Null without a file of corrections.")
    looks: int = Field(description="Those that stay spent, and whose predictions are kept.")
    unscored: int = Field(description="Those of them in which a metric gets no value.")
    unranked: bool = Field(description="Whether they lose their ranks, since a column is dropped.")
    faults: list[Note] = Field(description="What the successor would still be warned of.")


def open_questions(caller: Caller, name: str) -> list[Problem]:
    """The set's faults that an amendment can settle. Refuses if the caller cannot make one."""
    caller.require_whole_vault()
    caller.action = Action.PREVIEW_AMENDMENT
    examine(caller, name)
    with read(caller, name, Action.PREVIEW_AMENDMENT) as access:
        require_latest(access)
        return [
            Problem(fault.code, fault.message, options=fault.options)
            for fault in faults_of(access.test_set)
            if fault.options and fault.code not in LASTING
        ]


def preview_amendment(
    caller: Caller, name: str, settings: AmendSettings, fixes: bytes | None
) -> AmendmentPreview:
    """It is refused whenever the amendment itself would be."""
    caller.require_whole_vault()
    with peek(caller, name, Action.PREVIEW_AMENDMENT) as access:
        is_retry(access.session, settings.name, b"")  # refuses a name that is taken
    draft = draft_successor(caller, name, settings, fixes)
    successor, labels = draft.successor, None
    if found := draft.corrections:
        labels = CorrectedLabels(
            rows=found.rows,
            changed=found.changed,
            columns=found.columns,
            files_left=draft.files_left,
        )
    caller.log()
    return AmendmentPreview(
        name=settings.name,
        changes=changes_between(draft.old, successor),
        labels=labels,
        looks=len(draft.looks),
        unscored=draft.unscored,
        unranked=bool(draft.dropped and draft.looks),
        faults=faults_with_advice(successor),
    )
