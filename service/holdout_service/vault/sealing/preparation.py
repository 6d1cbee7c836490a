"""What is settled about labels before they are sealed: private rows, metrics, warnings."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from holdout_service import datasets, metrics, splits
from holdout_service.accounts.callers import Caller
from holdout_service.messages import FileRefused, Note, Problem
from holdout_service.metrics import Metric, Truth
from holdout_service.store.keys import fingerprint
from holdout_service.vault.core.contents import input_column
from holdout_service.vault.core.rules import SplitInfo
from holdout_service.vault.sealing.settings import SealSettings
from holdout_service.vault.sealing.target_leaks import plain_targets, private_giveaways

_UNROUNDED = Note(
    "full_digits",
    "Scores are not rounded. One unrounded log loss or squared error can give away dozens of "
    "labels, so keep this for people who may see the labels anyway.",
)


@dataclass(frozen=True, repr=False)
class Prepared:
    """Labels that are fit to be sealed, with all that is stored beside them."""

    labels: datasets.Labels
    answers: datasets.Answers  # with the private rows drawn
    inputs: pl.DataFrame | None
    metrics: list[Metric]
    digits: int | None
    result_notes: list[Note]  # go with every score
    warnings: list[Note]  # for custodians and reviewers
    input_roles: dict[str, str | None]  # the columns that leak checks read as text and as time
    replaces_id: str | None = None
    decisions: dict[str, Any] = field(default_factory=dict)  # the answers to questions
    former_ids: datasets.RowIds | None = None  # the file's, where the rows got neutral ones
    drawn_from: datasets.Labels | None = None  # as in the file; of a split, all rows that were cut

    # Of a split.
    split: SplitInfo | None = None
    parts: dict[str, pl.DataFrame] = field(default_factory=dict)  # train, dev, folds
    dev: datasets.Labels | None = None

    @property
    def private_rows(self) -> int:
        return 0 if self.answers.private is None else int(self.answers.private.sum())


def prepare_labels(
    caller: Caller,
    settings: SealSettings,
    labels: datasets.Labels,
    inputs: pl.DataFrame | None,
    notes: list[Note],
) -> Prepared:
    layout, answers = labels.layout, labels.answers
    if isinstance(settings.private, float):
        # Secret, yet the same in a review and in the seal that follows it.
        key = caller.runtime.fingerprint_key
        seed = fingerprint(key, "private", caller.name, settings.name, labels.digest())
        private = splits.private_rows(
            layout.rows,
            settings.private,
            int.from_bytes(seed),
            strata=next(iter(plain_targets(answers.truth)), None),
            groups=answers.truth.groups,
        )
        answers = replace(answers, private=private)

    chosen = [metrics.find_metric(name, layout.task) for name in layout.metrics]
    result_notes = require_scorable(chosen, answers)

    warnings = [*labels.notes, *notes]
    if layout.has_neutral_ids:  # Rows no longer match as the file's did.
        warnings = [note for note in warnings if note.code != "columns_inferred"]
    warnings += private_giveaways(settings.private, labels.ids, inputs, answers.private)
    fewest_rows = min(map(len, _scored_parts(answers).values()))
    digits = settings.digits or metrics.default_digits(fewest_rows)
    if digits == "full":
        warnings.append(_UNROUNDED)
    known = labels.ids.frame() if inputs is None else inputs
    return Prepared(
        labels=labels,
        answers=answers,
        inputs=inputs,
        metrics=chosen,
        digits=None if digits == "full" else digits,
        result_notes=result_notes,
        warnings=warnings,
        input_roles={
            "text": input_column(known, settings.text or None),
            "time": input_column(known, settings.time),
            "time_format": settings.time_format,
        },
    )


def _scored_parts(answers: datasets.Answers) -> dict[str, Truth]:
    if answers.private is None:
        return {"these labels": answers.truth}
    return {
        "the public rows": answers.truth.take(np.flatnonzero(~answers.private)),
        "the private rows": answers.truth.take(np.flatnonzero(answers.private)),
    }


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
