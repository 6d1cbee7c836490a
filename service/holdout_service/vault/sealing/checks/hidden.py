"""Whether a new set's inputs can be hidden, and whether it would serve another's hidden ones."""

from dataclasses import replace

import polars as pl
from sqlalchemy import select

from holdout.protocol.actions import Action, Role
from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service import metrics, splits
from holdout_service.accounts.callers import Caller
from holdout_service.messages import refused
from holdout_service.store.schema import TestSet
from holdout_service.tables.cells.values import as_text
from holdout_service.vault.core.access import peek
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.roles import has_role, roles_of
from holdout_service.vault.sealing.choices import OVERLAP, Choices
from holdout_service.vault.sealing.examples import add_examples
from holdout_service.vault.sealing.fingerprints import inputs_fingerprint
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.serving import Tables
from holdout_service.vault.sealing.settings import SealSettings

_MOST_SETS = 10


def settle_hiding(
    caller: Caller,
    settings: SealSettings,
    tables: Tables,
    examples: bytes | None,
    choices: Choices,
    questions: Questions,
) -> Tables:
    """Return the tables with their examples, and with whether the inputs are hidden."""
    is_carried = settings.hidden_inputs is None and _replaces_hidden(caller, settings)
    tables = replace(tables, hidden_inputs=bool(settings.hidden_inputs) or is_carried)
    if examples is not None:
        tables = add_examples(tables, examples, settings, caller.runtime.limits)
    if tables.hidden_inputs:
        why = f"{settings.replaces} has hidden inputs, and so has its replacement. "
        why, ways = (why, [_SERVE]) if is_carried else ("", [])
        require_inputs_to_hide(tables, why, *ways)
        if not (tables.dev or tables.example_ids):
            questions.ask(
                "no_examples",
                f"{why}No submitter sees the logs of a job on hidden inputs, so each is first "
                "rehearsed on other rows, and this set has no dev part.",
                Option("example_inputs", None, "with a few rows that are not test rows"),
                *ways,
            )
        check_slice_names(tables, choices, questions)
        _note_served_elsewhere(caller, tables, questions)
    _check_hidden_elsewhere(caller, tables, choices, questions)
    return tables


_SERVE = Option("hidden_inputs", False, "to serve this set's inputs")


def require_inputs_to_hide(tables: Tables, why: str = "", *ways: Option) -> None:
    if tables.inputs is None:
        message = f"{why}Hidden inputs are what jobs run on, and this set would have no inputs."
        raise refused("no_inputs", message, options=ways)


def check_slice_names(tables: Tables, choices: Choices, questions: Questions) -> None:
    """Scores name each slice by its value, which may be one that only hidden rows have."""
    answers, served = tables.labels.answers, tables.inputs_or_ids().columns
    for name, slices in metrics.slice_rows(answers.slices, answers.truth.weights).items():
        if name in choices.keep or name not in served:
            continue
        public = {
            value
            for part in tables.parts.values()
            if name in part.columns
            for value in as_text(part[name]).unique()
        }
        named = set(slices) & set(answers.slices[name].unique())
        if count := len(named - public - {""}):
            questions.ask(
                "slices_name_inputs",
                f"Scores would name {counted(count, 'value')} of the hidden input {name!r} that "
                "no served row has. Slice by another column, unless they are no secret.",
                Option("keep", name, "to name them"),
            )


def _replaces_hidden(caller: Caller, settings: SealSettings) -> bool:
    if not settings.replaces:
        return False
    with peek(replace(caller), settings.replaces, Action.LINK) as old:
        return old.test_set.hidden_inputs


def _note_served_elsewhere(caller: Caller, tables: Tables, questions: Questions) -> None:
    same = inputs_fingerprint(caller.runtime.fingerprint_key, tables.labels.layout, tables.inputs)
    with caller.runtime.database.read() as session:
        if same and session.scalar(select(TestSet.id).filter_by(inputs_fingerprint=same).limit(1)):
            message = "Another set serves these very inputs, so they are not hidden from its users."
            questions.note("hidden_inputs_served", message)


def _check_hidden_elsewhere(
    caller: Caller, tables: Tables, choices: Choices, questions: Questions
) -> None:
    """Ask if served rows are hidden in the caller's own sets. Others' must not answer."""
    ids = tables.labels.layout.id_columns
    served = [rows for part, rows in tables.parts.items() if part != "folds"]
    if tables.inputs is not None and not tables.hidden_inputs:
        served.append(tables.inputs)
    if not served:
        return
    columns = set(splits.without(tables.inputs_or_ids(), ids).columns)
    hidden = select(TestSet).where(
        TestSet.hidden_inputs,
        TestSet.retired_at.is_(None),
        TestSet.amended_at.is_(None),
        has_role(caller.name),
    )
    with caller.runtime.database.read() as session:
        alike = [
            other
            for other in session.scalars(hidden.order_by(TestSet.sealed_at.desc())).all()
            if _is_comparable(other, columns)
            and Role.CUSTODIAN in roles_of(session, other, caller.name).roles
        ]
    for other in alike[:_MOST_SETS]:
        with caller.runtime.database.read() as session:
            test = Contents(session, caller.runtime, other).table("inputs")
        test = splits.without(test, other.layout["id_columns"])
        if not (count := sum(_copies(rows, test) for rows in served)):
            continue
        fact = f"This set would serve {counted(count, 'row')} of {other.name}'s hidden inputs."
        if OVERLAP in choices.keep:
            questions.note(
                "serves_hidden_inputs", "The sealer chose to serve rows that another set hides."
            )
        else:
            keep = Option("keep", OVERLAP, "if nobody who gets them will be scored there")
            questions.ask("serves_hidden_inputs", f"{fact} Leave them out.", keep)
        return


def _is_comparable(hidden: TestSet, columns: set[str]) -> bool:
    """Unrelated tables can agree in one column of many, such as a time. A text is no accident."""
    kinds = {
        name: kind
        for name, kind in hidden.tables["inputs"].items()
        if name not in hidden.layout["id_columns"]
    }
    shared = [kind for name, kind in kinds.items() if name in columns]
    return 2 * len(shared) > len(kinds) or not {"text", "file"}.isdisjoint(shared)


def _copies(rows: pl.DataFrame, test: pl.DataFrame) -> int:
    found = splits.same_inputs(rows, test)
    return 0 if found is None else int(found.sum())
