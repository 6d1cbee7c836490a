"""A trial of sealing or splitting, to review before the real one. It stores nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action
from holdout_service import datasets
from holdout_service.accounts.callers import Caller
from holdout_service.messages import FileRefused, Note, Problem, Refusal
from holdout_service.tables.dialect import Dialect
from holdout_service.vault.core.access import peek
from holdout_service.vault.core.links import link_notes, same_rows_as
from holdout_service.vault.core.rules import Rules, rules_of
from holdout_service.vault.core.state import require_dates_in_order
from holdout_service.vault.sealing import seal
from holdout_service.vault.sealing.creation import draft
from holdout_service.vault.sealing.preparation import Prepared
from holdout_service.vault.sealing.questions import Chosen
from holdout_service.vault.sealing.retries import require_free_name
from holdout_service.vault.sealing.settings import SealSettings
from holdout_service.vault.sealing.splitting import split
from holdout_service.vault.sealing.splitting.settings import SplitSettings


class Preview(BaseModel):
    columns: list[str] = Field(default=[], description="By header, or else as #1, #2…")
    input_columns: list[str] = Field(default=[], description="Those of a separate file of inputs.")
    rules: Rules | None = Field(default=None, description="Null if the file has problems.")
    notes: list[Note] = []
    problems: list[Problem] = []
    obstacles: list[str] = Field(default=[], description="Why else it would be refused.")


def preview_seal(
    caller: Caller, settings: SealSettings, labels: bytes, inputs: bytes | None, *, is_named: bool
) -> Preview:
    def prepare(settings: SealSettings) -> Prepared:
        return seal.prepare(caller, settings, labels, inputs)

    preview = _preview(caller, settings, labels, prepare, is_named)
    if inputs is not None:
        with suppress(FileRefused):  # Its problems are among the preview's, or come up next.
            dialect = Dialect(encoding=settings.encoding, decimal=settings.decimal)
            table = datasets.read_table(inputs, caller.runtime.limits, dialect)
            preview.input_columns = table.frame.columns if table.is_header_sure else []
    return preview


def preview_split(
    caller: Caller, settings: SplitSettings, data: bytes, test: bytes | None, *, is_named: bool
) -> Preview:
    def prepare(settings: SplitSettings) -> Prepared:
        return split.cut(caller, settings, [data], test)

    return _preview(caller, settings, data, prepare, is_named)


def _preview(
    caller: Caller,
    settings: Chosen,
    file: bytes,
    prepare: Callable[[Chosen], Prepared],
    is_named: bool,
) -> Preview:
    caller.action = Action.PREVIEW
    caller.require_whole_vault()
    preview = Preview()

    # 1. The name and the rules. None of them keeps the file from being read.
    with _noting(preview.obstacles):
        require_dates_in_order(settings.opens_at, settings.closes_at, caller.runtime.clock())
    if is_named:
        with _noting(preview.obstacles), caller.runtime.database.read() as session:
            require_free_name(session, settings.name)
    if settings.replaces and not _may_replace(caller, settings.replaces, preview.obstacles):
        settings = settings.model_copy(update={"replaces": None})

    # 2. The file.
    try:
        table = datasets.read_labelled_table(file, settings.label_options(), caller.runtime.limits)
        preview.columns = _names(table)
        del table
        prepared = prepare(settings)
    except FileRefused as refusal:
        preview.problems = list(refusal.problems)
    else:
        test_set = draft(caller, settings, prepared)
        preview.rules = rules_of(test_set)
        with caller.runtime.database.read() as session:
            sealed_before = link_notes(same_rows_as(caller, session, test_set))
        preview.notes = [*sealed_before, *prepared.result_notes, *prepared.warnings]
    caller.log({"problems": [problem.code for problem in preview.problems]})
    return preview


def _may_replace(caller: Caller, name: str, obstacles: list[str]) -> bool:
    try:
        # A copy, because the preview is logged with the vault.
        with peek(replace(caller), name, Action.LINK):
            return True
    except Refusal as refusal:
        obstacles.append(f"It cannot replace {name}. {refusal.message}")
        return False


@contextmanager
def _noting(obstacles: list[str]) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        obstacles.append(refusal.message)


def _names(table: datasets.Table) -> list[str]:
    """A first row that may be data is not shown: it may hold a label."""
    if table.has_header and table.is_header_sure:
        return table.frame.columns
    return [table.describe([name]) for name in table.frame.columns]
