"""A trial of a submission, to review before the real one. It freezes and spends nothing."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal
from holdout_service.vault.core.access import peek
from holdout_service.vault.core.budget import entrant_budget, require_look
from holdout_service.vault.core.hidden import refuse_sent_file
from holdout_service.vault.submissions.check import CheckOptions, check
from holdout_service.vault.submissions.freeze import FreezeRequest
from holdout_service.vault.submissions.submit import FileOptions, admit_spec


class SubmissionPreview(BaseModel):
    spec: str
    name: str | None
    pipeline: dict[str, Any]
    declared: dict[str, Any]
    is_frozen: bool
    is_scored: bool
    look: int | None = Field(description="The one that it would spend, if it can spend one.")
    looks: int
    rows: int
    notes: list[Note]


def preview_submission(
    caller: Caller,
    name: str,
    spec_or_pipeline: str | FreezeRequest,
    files: Sequence[bytes],
    options: FileOptions,
) -> SubmissionPreview:
    with peek(caller, name, Action.CHECK) as access:
        refuse_sent_file(access)
        spec, is_scored, notes = admit_spec(access, spec_or_pipeline, options)
        pipeline = json.loads(spec.pipeline)
        looks = entrant_budget(access, access.own_entrant).total
        try:
            look = None if is_scored else require_look(access).next_number
        except Refusal as refusal:  # Known predictions need no look, so they may yet be answered.
            look, notes = None, [*notes, Note(refusal.code, refusal.message)]
    checked = check(caller, name, files, CheckOptions(**dict(options), threshold=spec.threshold))
    return SubmissionPreview(
        spec=spec.hash,
        name=spec.name,
        pipeline=pipeline,
        declared=spec.declared,
        is_frozen=spec.id is not None,
        is_scored=is_scored,
        look=look,
        looks=looks,
        rows=checked.rows,
        notes=[*notes, *checked.notes],
    )
