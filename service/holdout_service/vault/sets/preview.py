"""A trial of sealing or splitting, to review before the real one. It stores nothing."""

from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action
from holdout_service import frames
from holdout_service.accounts.callers import Caller
from holdout_service.frames.dialect import Dialect
from holdout_service.messages import FileRefused, Note, Problem
from holdout_service.vault.sets import seal
from holdout_service.vault.sets.creation import draft
from holdout_service.vault.sets.preparation import Prepared
from holdout_service.vault.sets.rules import Rules, rules_of
from holdout_service.vault.sets.schedule import require_dates_in_order
from holdout_service.vault.sets.settings import SealSettings
from holdout_service.vault.splitting import split
from holdout_service.vault.splitting.settings import SplitSettings


class Preview(BaseModel):
    columns: list[str] = Field(description="As settings name them: by header, or else as #1, #2…")
    input_columns: list[str] = Field(default=[], description="Those of a separate file of inputs.")
    rules: Rules | None = Field(description="What would be sealed; null if there are problems.")
    notes: list[Note]
    problems: list[Problem]


def preview_seal(
    caller: Caller, settings: SealSettings, labels: bytes, inputs: bytes | None
) -> Preview:
    preview = _preview(
        caller, settings, labels, lambda: seal.prepare(caller, settings, labels, inputs)
    )
    if inputs is not None:
        with suppress(FileRefused):  # Its problems are among the preview's, or come up next.
            dialect = Dialect(encoding=settings.encoding, decimal=settings.decimal)
            table = frames.read_table(inputs, caller.runtime.limits, dialect)
            preview.input_columns = table.frame.columns if table.is_header_sure else []
    return preview


def preview_split(
    caller: Caller, settings: SplitSettings, data: bytes, test: bytes | None = None
) -> Preview:
    return _preview(caller, settings, data, lambda: split.cut(caller, settings, [data], test))


def _preview(
    caller: Caller, settings: SealSettings, file: bytes, prepare: Callable[[], Prepared]
) -> Preview:
    caller.action = Action.PREVIEW
    caller.require_whole_vault()
    require_dates_in_order(settings.opens_at, settings.closes_at, caller.runtime.clock())
    preview = Preview(columns=[], rules=None, notes=[], problems=[])
    try:
        table = frames.read_labelled_table(file, settings.label_options(), caller.runtime.limits)
        preview.columns = _names(table)
        del table
        prepared = prepare()
    except FileRefused as refusal:
        preview.problems = list(refusal.problems)
    else:
        preview.rules = rules_of(draft(caller, settings, prepared))
        preview.notes = prepared.result_notes + prepared.warnings
    caller.log({"problems": [it.code for it in preview.problems]})
    return preview


def _names(table: frames.Table) -> list[str]:
    """A first row that may be data is not shown: it may hold a label."""
    if table.has_header and table.is_header_sure:
        return table.frame.columns
    return [table.describe([name]) for name in table.frame.columns]
