"""A free rehearsal: is this file one that a submission would take?"""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action
from holdout_service import frames
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note
from holdout_service.models import Label
from holdout_service.vault.access import peek
from holdout_service.vault.contents import Contents
from holdout_service.vault.scores.submit import FileOptions
from holdout_service.vault.sets.state import require_begun
from holdout_service.vault.specs.lookup import find_spec


class CheckOptions(FileOptions):
    spec: Label | None = Field(default=None, description="The spec whose threshold applies.")


class Check(BaseModel):
    test_set: str
    rows: int
    notes: list[Note]


def check(caller: Caller, name: str, files: Sequence[bytes], options: CheckOptions) -> Check:
    with peek(caller, name, Action.CHECK) as access:
        require_begun(access)
        spec = find_spec(access, options.spec, access.own_entrant) if options.spec else None
        caller.spec = spec.hash if spec else None
        contents = Contents.of(access)
        ids = contents.ids()
    predictions = frames.read_predictions(
        files,
        contents.layout,
        ids,
        caller.runtime.limits,
        column=options.column,
        encoding=options.encoding,
        threshold=spec.threshold if spec else None,
    )
    notes = [*predictions.notes, *predictions.slips]
    caller.log()
    return Check(test_set=name, rows=contents.layout.rows, notes=notes)
