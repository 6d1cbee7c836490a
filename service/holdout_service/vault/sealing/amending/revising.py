"""A set's stored rows under changed settings, and then all that its successor stores."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.datasets import Labels, Layout, Table
from holdout_service.datasets.history import with_history
from holdout_service.messages import Note, refused
from holdout_service.metrics import Bools, Metric
from holdout_service.metrics.support import unit_count
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import quoted
from holdout_service.tasks import TASKS, find_metric
from holdout_service.vault.core.contents import input_column
from holdout_service.vault.core.rules import PartSizes, SplitInfo
from holdout_service.vault.sealing import checks, split_summary
from holdout_service.vault.sealing.amending.definitions import redefine
from holdout_service.vault.sealing.amending.stored import Stored
from holdout_service.vault.sealing.amending.stored_split import (
    check_groups_across_parts,
    check_stored_split,
)
from holdout_service.vault.sealing.checks.hidden import check_slice_names, require_inputs_to_hide
from holdout_service.vault.sealing.choices import OVERLAP, ROW_ORDER, Choices
from holdout_service.vault.sealing.examples import with_examples
from holdout_service.vault.sealing.preparation import Prepared, require_scorable
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.reading import split_at_commas
from holdout_service.vault.sealing.rows import (
    LabelledRows,
    with_group,
    with_group_from,
    with_slices,
)
from holdout_service.vault.sealing.serving import Tables, neutral_ids, serve
from holdout_service.vault.sealing.settings import RuleChanges, SealSettings


@dataclass(frozen=True, repr=False)
class Revised:
    """The stored test rows under the changed settings, before anything is left out."""

    rows: LabelledRows  # their `source_rows` are the stored rows that stay
    class_map: Bools | None
    settings: SealSettings  # as if it were sealed today
    choices: Choices

    def with_labels(self, labels: Labels) -> Self:
        return replace(self, rows=replace(self.rows, labels=labels))


def revise(stored: Stored, changes: RuleChanges, questions: Questions) -> Revised:
    """Apply `changes`. What they leave open goes to `questions`."""
    labels, class_map = stored.labels, None
    with questions.collect_refusal():
        labels, class_map = redefine(stored, changes)
    served = labels.ids.frame() if stored.inputs is None else stored.inputs[labels.source_rows]
    rows = _with_kept_columns(labels, served)
    settings, choices = changes.as_seal_settings(), Choices()

    with questions.collect_refusal():
        labels = _with_group_and_slices(rows, changes, questions)
        history = [stored.parts[name] for name in ("train", "dev") if name in stored.parts]
        rows = _with_kept_columns(with_history(labels, history), served)
        choices = _choices(settings, rows)
        settings = settings.model_copy(update=_input_roles(stored, changes, served))
        if stored.predates_questions and stored.test_set.split:
            check_stored_split(stored, settings, rows, choices, questions)
        elif stored.predates_questions:
            checks.check_test_rows(settings, rows, rows.table.frame, choices, questions)
        elif stored.test_set.split and changes.group and rows.labels.ids.context is None:
            check_groups_across_parts(stored, settings, rows, questions)
        if stored.hidden_inputs and changes.slices:
            settled = replace(choices, keep=(*choices.keep, *stored.labels.layout.slices))
            check_slice_names(replace(stored, labels=rows.labels), settled, questions)
    return Revised(rows, class_map, settings, choices)


def _with_kept_columns(labels: Labels, served: pl.DataFrame) -> LabelledRows:
    """Return rows whose table has all that the vault kept: ids, inputs, slices and the group."""
    answers, group = labels.answers, labels.layout.group
    of_group = {group: answers.group_values} if group and answers.group_values is not None else {}
    table = Table.of_rows(pl.DataFrame(answers.slices | of_group | served.to_dict()))
    # They are no file's lines, so no message may count them.
    return LabelledRows(labels, served, replace(table, lines=replace(table.lines, are_secret=True)))


def _with_group_and_slices(
    rows: LabelledRows, changes: RuleChanges, questions: Questions
) -> Labels:
    labels, kept = rows.labels, rows.table

    def column(name: str) -> str:
        if not kept.find(name):
            others = kept.describe(kept.frame.columns) or "none but its labels"
            message = f"The set has no column {quoted([name])}. It kept {others}."
            raise refused("missing_column", message)
        return kept.column(name)

    if changes.slices is not None:
        before = labels.answers.slices
        slices = {
            name: before[name] if name in before else as_text(kept.frame[name])
            for name in map(column, split_at_commas(changes.slices, kept))
        }
        labels = with_slices(labels, slices)
    if changes.group is False:
        return with_group(labels, None, None)
    if changes.group:
        return with_group_from(labels, kept, column(changes.group))

    if (group := labels.layout.group) is None:
        return labels
    renumbered = with_group(labels, group, labels.answers.group_values)
    if unit_count(renumbered.answers.truth) != unit_count(labels.answers.truth):
        questions.ask(
            "group_spellings",
            f"Values of {group!r} that differ only in case count as different groups.",
            Option("group", group, "to count them as one"),
        )
    return renumbered


def _choices(settings: SealSettings, rows: LabelledRows) -> Choices:
    layout = rows.labels.layout
    choices = Choices.of(settings, layout, rows.table)
    if OVERLAP in choices.drop:
        message = "A successor has the same parts. To leave out rows, seal or split a new set."
        raise refused("impossible_split", message)
    served = {*rows.inputs.columns, *(() if layout.id_columns else [ROW_ORDER])}
    if unserved := [name for name in choices.drop if name not in served]:
        raise refused("missing_column", f"The set does not serve {quoted(unserved)}.")
    return choices


def _input_roles(stored: Stored, changes: RuleChanges, served: pl.DataFrame) -> dict[str, Any]:
    before = stored.test_set.input_roles
    time = input_column(served, changes.time) or before["time"]
    if stored.test_set.split and time != before["time"]:
        message = "The parts are cut already. To cut them by time, split a new set."
        raise refused("impossible_split", message)
    text = changes.text and input_column(served, changes.text)
    return {
        "text": before["text"] if text is None else text,
        "time": time,
        "time_format": changes.time_format or before.get("time_format"),
    }


def prepare_successor(
    stored: Stored, revised: Revised, changes: RuleChanges, secret: bytes
) -> Prepared:
    """Return what the successor stores. `secret` shuffles its neutral ids, if it gets any."""
    labels, choices, settings = revised.rows.labels, revised.choices, revised.settings
    parts = {"test": revised.rows}
    if choices.drop or revised.class_map is not None:  # Or else train and dev stay as they are.
        names = [name for name in ("train", "dev") if name in stored.parts]
        parts |= {name: stored.part(name, labels.layout) for name in names}
    tables = _tables(stored, parts, choices, secret)

    split = SplitInfo(**stored.test_set.split) if stored.test_set.split else None
    chosen = _metrics(stored, labels, changes)
    warnings = choices.notes(stored.labels.layout, revised.rows.inputs)
    if gone := len(stored.labels.ids) - len(labels.ids):
        warnings.append(
            Note("unlabelled_dropped", f"Left out {gone:,} of the rows, as unlabelled.")
        )
    return Prepared(
        tables=tables,
        metrics=chosen,
        digits=stored.test_set.digits,
        result_notes=require_scorable(chosen, labels.answers),
        warnings=warnings,
        input_roles={
            "text": choices.unless_dropped(settings.text or None),
            "time": choices.unless_dropped(settings.time),
            "time_format": settings.time_format,
        },
        decisions=_decisions(stored, changes, choices),
        source=labels,
        split=_recounted(split, parts) if split and "train" in parts else split,
    )


def _tables(
    stored: Stored, parts: dict[str, LabelledRows], choices: Choices, secret: bytes
) -> Tables:
    """Serve the `parts` anew, and take over the rest from the stored tables."""
    test, neutral = parts["test"].labels, {}
    if choices.replaces_ids(stored.labels.layout):
        # One draw for all parts, so that no id is in two.
        edges = np.cumsum([0, *map(len, parts.values())]).tolist()
        ids = neutral_ids(edges[-1], secret)
        neutral = {name: ids[edges[at] : edges[at + 1]] for at, name in enumerate(parts)}
    folds = None
    if "folds" in stored.parts and "train" in parts:
        folds, train = stored.parts["folds"]["fold"], parts["train"].labels
        # A ranking's training table has a row for each document, and loses no query.
        folds = folds[train.source_rows] if len(train.ids) < len(folds) else folds

    new = serve(parts, choices, neutral, folds=folds, has_inputs=stored.inputs is not None)
    first_ids = stored.former_ids.take(test.source_rows) if stored.former_ids else new.former_ids
    dev = stored.dev
    if dev and (new.dev or test.layout != stored.labels.layout):
        dev = _dev_labels(stored, test.layout)
        dev = with_history(replace(dev, ids=(new.dev or dev).ids), [stored.parts["train"]])
    new = replace(new, former_ids=first_ids, parts=stored.parts | new.parts, dev=dev)
    new = replace(new, files=stored.files)
    if stored.hidden_inputs:
        require_inputs_to_hide(new := replace(new, hidden_inputs=True))
    return with_examples(new, stored.parts["examples"]) if "examples" in stored.parts else new


def _dev_labels(stored: Stored, layout: Layout) -> Labels:
    """Read the dev rows with the test rows' definitions and group."""
    dev = stored.part("dev", layout)
    if layout.group and layout.group in dev.inputs.columns:
        return with_group_from(
            dev.labels, _with_kept_columns(dev.labels, dev.inputs).table, layout.group
        )
    return dev.labels


def _recounted(split: SplitInfo, parts: dict[str, LabelledRows]) -> SplitInfo:
    train = parts["train"].labels
    dev = parts["dev"].labels if "dev" in parts else train.take(np.arange(0))
    sizes = {"train": len(train.ids), "dev": len(dev.ids), "test": len(parts["test"])}
    left_out = sum(split.rows.model_dump().values()) - sum(sizes.values())
    rows = PartSizes(**sizes, left_out=left_out)
    return split.model_copy(update={"rows": rows, "balance": split_summary.balance(train, dev)})


def _metrics(stored: Stored, labels: Labels, changes: RuleChanges) -> list[Metric]:
    """Return the newest versions. A plug-in keeps its pinned one unless metrics are named."""
    pinned = {
        metric["name"]: metric["version"]
        for metric in stored.test_set.metrics
        if not (changes.metrics or TASKS[labels.layout.task].has_built_in(metric["name"]))
    }
    layout = labels.layout
    return [find_metric(name, layout.task, pinned.get(name)) for name in layout.metrics]


def _decisions(stored: Stored, changes: RuleChanges, choices: Choices) -> dict[str, Any]:
    before = stored.test_set.decisions or {}
    drop = tuple(dict.fromkeys([*before.get("drop", ()), *choices.drop]))
    keep = tuple(name for name in (*before.get("keep", ()), *choices.keep) if name not in drop)
    others = {name: value for name, value in before.items() if name not in ("drop", "keep")}
    return others | Choices(drop, tuple(dict.fromkeys(keep))).decisions(changes.as_seal_settings())
