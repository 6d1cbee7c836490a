"""Sealing a set's stored contents again: today's questions, and then what a successor stores."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from holdout_service import metrics
from holdout_service.datasets import Labels
from holdout_service.messages import FileRefused, Note, refused
from holdout_service.metrics import Bools, Metric
from holdout_service.metrics.registry import is_built_in
from holdout_service.tables.faults import quoted
from holdout_service.vault.core import rules
from holdout_service.vault.core.contents import input_column
from holdout_service.vault.sealing.amending import columns
from holdout_service.vault.sealing.amending.definitions import Redefined, redefine
from holdout_service.vault.sealing.amending.settings import RuleChanges
from holdout_service.vault.sealing.amending.stored import Stored
from holdout_service.vault.sealing.hiding import OVERLAP, ROW_ORDER, Choices, as_served, neutral_ids
from holdout_service.vault.sealing.preparation import Prepared, require_scorable
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.splitting import summary
from holdout_service.vault.sealing.splitting.settings import SplitSettings


@dataclass(frozen=True, repr=False)
class Settled:
    """The stored rows under the changed settings, before anything is hidden."""

    labels: Labels  # `source_rows` are the stored rows that stay
    class_map: Bools | None
    served: pl.DataFrame  # the inputs, or else the ids
    settings: SplitSettings  # as if it were sealed today
    choices: Choices


@contextmanager
def gathering(questions: Questions) -> Iterator[None]:
    """Keep a step's refusal, so that the later steps' questions come in the same reply."""
    try:
        yield
    except FileRefused as refusal:
        questions.problems += refusal.problems


def settle(stored: Stored, changes: RuleChanges, questions: Questions) -> Settled:
    """Apply `changes`. What they leave open goes to `questions`."""
    redefined = Redefined(stored.labels, None)
    with gathering(questions):
        redefined = redefine(stored, changes)
    labels = redefined.labels
    served = labels.ids.frame() if stored.inputs is None else stored.inputs[labels.source_rows]
    settings = SplitSettings(name="unnamed", **changes.given())
    choices, known = Choices(), columns.known_columns(labels, served)

    with gathering(questions):
        labels = columns.with_roles(labels, known, changes, questions)
        choices = _choices(settings, labels, served)
        settings = settings.model_copy(update=_input_roles(stored, changes, served))
        if stored.predates_questions and stored.test_set.split:
            columns.check_split(stored, settings, labels, served, choices, questions)
        elif stored.predates_questions:
            columns.check_sealed(settings, labels, served, choices, questions)
        elif stored.test_set.split and changes.group:
            columns.check_groups(stored, settings, labels, served, questions)
    return Settled(labels, redefined.class_map, served, settings, choices)


def _choices(settings: SplitSettings, labels: Labels, served: pl.DataFrame) -> Choices:
    choices = Choices.of(settings, labels.layout, columns.known_columns(labels, served))
    if OVERLAP in choices.drop:
        message = "A successor has the same parts. To leave out rows, seal or split a new set."
        raise refused("impossible_split", message)
    is_served = {*served.columns, *(() if labels.layout.id_columns else [ROW_ORDER])}
    if unserved := [name for name in choices.drop if name not in is_served]:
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


def prepare(stored: Stored, settled: Settled, changes: RuleChanges, secret: bytes) -> Prepared:
    """What the successor stores. `secret` shuffles its neutral ids, if it gets any."""
    labels, choices, old = settled.labels, settled.choices, stored.labels.layout
    is_recut = bool(choices.drop) or settled.class_map is not None
    names = [name for name in ("train", "dev") if is_recut and name in stored.parts]
    parts = {name: stored.part(name, labels.layout) for name in names}

    # One draw for all parts, so that no id is in two.
    sizes = np.cumsum([0, len(labels.ids), *map(len, parts.values())])
    neutral = neutral_ids(int(sizes[-1]), secret) if choices.replaces_ids(old) else None
    of_test, *of_parts = (
        None if neutral is None else neutral[start:end] for start, end in pairwise(sizes)
    )
    sealed, inputs = as_served(labels, settled.served, choices, of_test)
    former_ids = stored.former_ids and stored.former_ids.take(labels.source_rows)
    if former_ids is None and neutral is not None:
        former_ids = labels.ids

    tables, dev = dict(stored.parts), stored.dev
    split = stored.test_set.split and rules.SplitInfo(**stored.test_set.split)
    for (name, rows), ids in zip(list(parts.items()), of_parts, strict=True):
        parts[name] = rows.as_served(choices, ids)
        tables[name] = parts[name].labelled()
    if "folds" in tables and parts:
        train = parts["train"].labels
        folds = _folds(tables["folds"], train)
        tables["folds"] = pl.DataFrame(train.ids.frame().to_dict() | {"fold": folds})
    if dev is not None:
        dev = _dev_labels(stored, labels, parts["dev"].labels if parts else None)
    if split and parts:
        split = _recounted(split, sealed, {name: rows.labels for name, rows in parts.items()})

    chosen = _metrics(stored, sealed, changes)
    roles = {role: getattr(settled.settings, role) or None for role in ("text", "time")}
    has_inputs = inputs.width > 0 and (stored.inputs is not None or neutral is not None)
    return Prepared(
        labels=sealed,
        answers=sealed.answers,
        inputs=inputs if has_inputs else None,
        metrics=chosen,
        digits=stored.test_set.digits,
        result_notes=require_scorable(chosen, sealed.answers),
        warnings=_notes(stored, settled),
        input_roles={role: None if name in choices.drop else name for role, name in roles.items()}
        | {"time_format": settled.settings.time_format},
        decisions=_decisions(stored, changes, choices),
        former_ids=former_ids,
        drawn_from=labels,
        split=split or None,
        parts=tables,
        dev=dev,
    )


def _folds(folds: pl.DataFrame, train: Labels) -> pl.Series:
    """A ranking's training table has a row for each document, and loses no query."""
    has_rows_gone = len(train.ids) < folds.height
    return folds["fold"][train.source_rows] if has_rows_gone else folds["fold"]


def _dev_labels(stored: Stored, test: Labels, read: Labels | None) -> Labels:
    """The dev rows with the test rows' definitions and group."""
    assert stored.dev
    if read is None and test.layout == stored.labels.layout:
        return stored.dev
    rows = stored.part("dev", test.layout)
    group = test.layout.group if test.layout.group in rows.inputs.columns else None
    roles = RuleChanges(group=group or False)
    known = columns.known_columns(rows.labels, rows.inputs)
    grouped = columns.with_roles(rows.labels, known, roles, Questions())
    return replace(grouped, ids=(read or grouped).ids)


def _recounted(split: rules.SplitInfo, test: Labels, parts: dict[str, Labels]) -> rules.SplitInfo:
    train = parts["train"]
    dev = parts.get("dev") or train.take(np.arange(0))
    sizes = {"train": len(train.ids), "dev": len(dev.ids), "test": len(test.ids)}
    left_out = sum(split.rows.model_dump().values()) - sum(sizes.values())
    rows = rules.PartSizes(**sizes, left_out=left_out)
    return split.model_copy(update={"rows": rows, "balance": summary.balance(train, dev)})


def _metrics(stored: Stored, labels: Labels, changes: RuleChanges) -> list[Metric]:
    """The newest versions. A plug-in keeps its pinned one unless the metrics are named."""
    pinned = {
        metric["name"]: metric["version"]
        for metric in stored.test_set.metrics
        if not (changes.metrics or is_built_in(metric["name"]))
    }
    layout = labels.layout
    return [metrics.find_metric(name, layout.task, pinned.get(name)) for name in layout.metrics]


def _notes(stored: Stored, settled: Settled) -> list[Note]:
    notes = settled.choices.notes(stored.labels.layout, stored.inputs)
    if gone := len(stored.labels.ids) - len(settled.labels.ids):
        notes.append(Note("unlabelled_dropped", f"Left out {gone:,} of the rows, as unlabelled."))
    return notes


def _decisions(stored: Stored, changes: RuleChanges, choices: Choices) -> dict[str, Any]:
    before = stored.test_set.decisions or {}
    drop = tuple(dict.fromkeys([*before.get("drop", ()), *choices.drop]))
    keep = tuple(name for name in (*before.get("keep", ()), *choices.keep) if name not in drop)
    others = {name: value for name, value in before.items() if name not in ("drop", "keep")}
    given = SplitSettings(name="unnamed", **changes.given())
    return others | Choices(drop, tuple(dict.fromkeys(keep))).decisions(given)
