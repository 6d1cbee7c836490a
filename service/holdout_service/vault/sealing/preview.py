"""A trial of a seal, a split or an amendment, to review before the real one. No set is made."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action
from holdout_service import datasets
from holdout_service.accounts.callers import Caller
from holdout_service.messages import FileRefused, Note, Problem, Refusal
from holdout_service.tables.dialect import Dialect
from holdout_service.vault.core.access import peek, read
from holdout_service.vault.core.erased import result_notes
from holdout_service.vault.core.faults import LASTING, faults_of, faults_with_advice
from holdout_service.vault.core.gates import present, why_rule_stays
from holdout_service.vault.core.lineage import require_latest
from holdout_service.vault.core.links import link_notes, same_rows_as
from holdout_service.vault.core.rules import Change, Rules, changes_between, rules_of
from holdout_service.vault.core.state import require_dates_in_order
from holdout_service.vault.sealing.amending.drafting import draft_successor
from holdout_service.vault.sealing.amending.examination import examine
from holdout_service.vault.sealing.carrying import with_carried_settings
from holdout_service.vault.sealing.creation import draft, require_free_name
from holdout_service.vault.sealing.preparation import Prepared
from holdout_service.vault.sealing.questions import Questions, Settings, ask_once
from holdout_service.vault.sealing.recognising import Recogniser
from holdout_service.vault.sealing.seal import prepare_seal
from holdout_service.vault.sealing.sent_files import Sent, Sources
from holdout_service.vault.sealing.settings import AmendSettings, SealSettings, SplitSettings
from holdout_service.vault.sealing.split import prepare_split


class Preview(BaseModel):
    columns: list[str] = Field(default=[], description="By header, or else as #1, #2…")
    input_columns: list[str] = Field(default=[], description="Those of a separate file of inputs.")
    rules: Rules | None = Field(default=None, description="Null if the file has problems.")
    notes: list[Note] = []
    problems: list[Problem] = []
    obstacles: list[str] = Field(default=[], description="Why else it would be refused.")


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
    faults: list[Note] = Field(description="What the successor would be warned of.")


def preview_seal(
    caller: Caller,
    settings: SealSettings,
    labels: bytes,
    inputs: bytes | None,
    examples: bytes | None = None,
    files: bytes | None = None,
    history: bytes | None = None,
    *,
    is_named: bool,
) -> Preview:
    sent = Sent(caller, files)
    steps = partial(prepare_seal, caller, sent, labels, inputs, examples, history)
    sources = partial(sent.for_seal, settings, labels, None)
    preview = _preview(caller, settings, sources, steps, is_named)
    if inputs is not None:
        with suppress(FileRefused):  # Its problems are among the preview's, or come up next.
            dialect = Dialect(encoding=settings.encoding, decimal=settings.decimal)
            table = datasets.read_table(inputs, caller.runtime.limits, dialect)
            preview.input_columns = table.frame.columns if table.is_header_sure else []
    return preview


def preview_split(
    caller: Caller,
    settings: SplitSettings,
    data: bytes,
    test: bytes | None,
    examples: bytes | None = None,
    files: bytes | None = None,
    *,
    is_named: bool,
) -> Preview:
    sent = Sent(caller, files)
    steps = partial(prepare_split, caller, sent, [data], test, examples)
    return _preview(
        caller, settings, partial(sent.for_split, settings, [data], None), steps, is_named
    )


def _preview(
    caller: Caller,
    settings: Settings,
    sources: Callable[[], Sources],
    steps: Callable[[Settings, Questions], Prepared],
    is_named: bool,
) -> Preview:
    caller.action = Action.PREVIEW
    caller.require_whole_vault()
    preview = Preview()

    # 1. The name and the rules. None of them keeps the file from being read.
    with _as_obstacle(preview.obstacles):
        require_dates_in_order(settings.opens_at, settings.closes_at, caller.runtime.clock())
    if is_named:
        with _as_obstacle(preview.obstacles), caller.runtime.database.read() as session:
            require_free_name(session, settings.name)
    if settings.replaces and not _may_replace(caller, settings.replaces, preview.obstacles):
        settings = settings.model_copy(update={"replaces": None, "leave_behind": ()})

    # 2. The file.
    try:
        file = sources().data[0]
        table = datasets.read_labelled_table(file, settings.label_options(), caller.runtime.limits)
        preview.columns = [table.option(name) for name in table.frame.columns]
        del file, table
        prepared = ask_once(settings, partial(with_carried_settings, caller, steps))
    except FileRefused as refusal:
        preview.problems = list(refusal.problems)
    else:
        test_set = draft(caller, settings, prepared)
        preview.rules = rules_of(test_set)
        rows = Recogniser(caller.runtime.fingerprint_key, test_set, caller.name, prepared.tables)
        with caller.runtime.database.read() as session:
            sealed_before = link_notes(same_rows_as(caller, session, test_set))
            test_set.erased_looks = rows.erased_looks(session)
        preview.notes = [*sealed_before, *result_notes(test_set), *prepared.warnings]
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
def _as_obstacle(obstacles: list[str]) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        obstacles.append(refusal.message)


def preview_amendment(
    caller: Caller, name: str, settings: AmendSettings, fixes: bytes | None
) -> AmendmentPreview:
    """Refuses whenever the amendment itself would."""
    caller.require_whole_vault()
    with peek(caller, name, Action.PREVIEW_AMENDMENT) as access:
        require_free_name(access.session, settings.name)
        rule = present(access, Action.SET_GATE)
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
        faults=[*faults_with_advice(successor), *filter(None, [why_rule_stays(rule, successor)])],
    )


def open_questions(caller: Caller, name: str) -> list[Problem]:
    """Return the faults that an amendment can settle. Refuses if the caller cannot make one."""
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
