"""What a set gets beside its tables: private rows, metrics, digits and warnings."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from holdout_service import datasets, metrics, splits
from holdout_service.accounts.callers import Caller
from holdout_service.datasets import Labels
from holdout_service.messages import FileRefused, Note, Problem
from holdout_service.metrics import Metric, Truth
from holdout_service.store.keys import fingerprint
from holdout_service.tasks import TASKS, find_metric
from holdout_service.vault.core.contents import input_column
from holdout_service.vault.core.rules import SplitInfo
from holdout_service.vault.sealing.checks.target_leaks import note_marked_private_rows
from holdout_service.vault.sealing.serving import Tables
from holdout_service.vault.sealing.settings import SealSettings

_UNROUNDED = Note(
    "full_digits",
    "Scores are not rounded. One unrounded log loss or squared error can give away dozens of "
    "labels, so keep this for people who may see the labels anyway.",
)


@dataclass(frozen=True, repr=False)
class Prepared:
    """All that a new set stores, but for its name, dates and budget."""

    tables: Tables
    metrics: list[Metric]
    digits: int | None
    result_notes: list[Note]  # go with every score
    warnings: list[Note]  # for custodians and reviewers
    input_roles: dict[str, str | None]  # the columns that leak checks read as text and as time
    decisions: dict[str, Any]  # the answers to questions
    source: Labels  # under the file's ids; of a split, all rows that were cut
    replaces_id: str | None = None
    split: SplitInfo | None = None

    def columns(self) -> dict[str, Any]:
        """Return the columns of the set's row that follow from its contents."""
        private = self.tables.labels.answers.private
        return {
            "layout": self.tables.labels.layout.model_dump(mode="json"),
            "tables": self.tables.column_types(),
            "metrics": [
                {key: getattr(metric, key) for key in ("name", "version", "better", "takes")}
                for metric in self.metrics
            ],
            "hidden_inputs": self.tables.hidden_inputs,
            "digits": self.digits,
            "private_rows": 0 if private is None else int(private.sum()),
            "result_notes": [asdict(note) for note in self.result_notes],
            "input_roles": self.input_roles,
            "split": self.split and self.split.model_dump(mode="json"),
            "warnings": [asdict(note) for note in self.warnings],
            "decisions": self.decisions,
            "replaces_id": self.replaces_id,
        }


def prepare(
    caller: Caller,
    settings: SealSettings,
    tables: Tables,
    notes: list[Note],
    *,
    decisions: dict[str, Any],
    source: Labels,
    replaces_id: str | None,
) -> Prepared:
    """Finish a seal or a split. Refuses if a metric cannot score the labels."""
    labels = _with_private_rows(caller, settings, tables.labels)
    layout, inputs = labels.layout, tables.inputs_or_ids()
    chosen = [find_metric(name, layout.task) for name in layout.metrics]
    result_notes = require_scorable(chosen, labels.answers)

    warnings = [*labels.notes, *notes]
    if layout.has_neutral_ids:  # Rows no longer match as the file's did.
        warnings = [note for note in warnings if note.code != "columns_inferred"]
    if isinstance(settings.private, str):  # A fraction is drawn blind.
        warnings += note_marked_private_rows(labels, inputs)
    fewest_rows = min(map(len, _scored_parts(labels.answers).values()))
    digits = settings.digits or metrics.default_digits(fewest_rows)
    if digits == "full":
        warnings.append(_UNROUNDED)
    return Prepared(
        tables=replace(tables, labels=labels),
        metrics=chosen,
        digits=None if digits == "full" else digits,
        result_notes=result_notes,
        warnings=warnings,
        input_roles={
            "text": input_column(inputs, settings.text or None),
            "time": input_column(inputs, settings.time),
            "time_format": settings.time_format,
        },
        decisions=decisions,
        source=source,
        replaces_id=replaces_id,
    )


def _with_private_rows(caller: Caller, settings: SealSettings, labels: Labels) -> Labels:
    if not isinstance(settings.private, float):
        return labels
    # Secret, yet the same in a review and in the seal that follows it.
    key, truth = caller.runtime.fingerprint_key, labels.answers.truth
    seed = fingerprint(key, "private", caller.name, settings.name, labels.digest())
    strata = TASKS[labels.layout.task].strata(labels.layout, truth)
    private = splits.private_rows(
        labels.layout.rows,
        settings.private,
        int.from_bytes(seed),
        strata=None if strata is None else strata.to_series(),
        groups=truth.groups,
    )
    return replace(labels, answers=replace(labels.answers, private=private))


def require_scorable(chosen: list[Metric], answers: datasets.Answers) -> list[Note]:
    """Refuse now whatever could fail later. Returns the notes that go with every score."""
    parts, problems = _scored_parts(answers), []
    for part, truth in parts.items():
        if len(truth) == 0:
            message = f"{part.capitalize()} are missing. Mark some rows Public and some Private."
            problems.append(Problem("empty_part", message))
            continue
        problems += [
            Problem("unsupported_metric", f"{metric.name} cannot be scored on {part}: {why}")
            for metric in chosen
            if (why := metrics.unsupported(metric, truth))
        ]
    if problems:
        raise FileRefused(problems)
    return list(filter(None, map(metrics.rough_interval, parts.values())))[:1]


def _scored_parts(answers: datasets.Answers) -> dict[str, Truth]:
    if answers.private is None:
        return {"these labels": answers.truth}
    return {
        "the public rows": answers.truth.take(np.flatnonzero(~answers.private)),
        "the private rows": answers.truth.take(np.flatnonzero(answers.private)),
    }
