"""What is settled about labels before they are sealed: private rows, metrics, warnings."""

import secrets
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from holdout_service import frames, metrics, splits
from holdout_service.messages import FileRefused, Note, Problem
from holdout_service.metrics import Metric, Task, Truth
from holdout_service.vault.sets.settings import SealSettings

_ONE_VALUE_A_ROW = (Task.BINARY, Task.MULTICLASS, Task.REGRESSION)


@dataclass(frozen=True, repr=False)
class Vetted:
    """Labels that are fit to be sealed."""

    labels: frames.Labels
    answers: frames.Answers  # with the private rows drawn
    inputs: pl.DataFrame | None
    metrics: list[Metric]
    digits: int | None
    result_notes: list[Note]
    warnings: list[Note]

    @property
    def private_rows(self) -> int:
        return 0 if self.answers.private is None else int(self.answers.private.sum())


def vet(
    settings: SealSettings, labels: frames.Labels, inputs: pl.DataFrame | None, notes: list[Note]
) -> Vetted:
    layout, answers = labels.layout, labels.answers
    target = _plain_target(answers.truth)
    if isinstance(settings.private, float):
        private = splits.private_rows(
            layout.rows,
            settings.private,
            secrets.randbits(63),
            strata=target,
            groups=answers.truth.groups,
        )
        answers = replace(answers, private=private)

    chosen = [metrics.find_metric(name, layout.task) for name in layout.metrics]
    parts = _scored_parts(answers)
    _require_support(chosen, parts)
    rough = next(filter(None, map(metrics.rough_interval, parts.values())), None)

    warnings = [*labels.notes, *notes]
    if target is not None:
        if layout.classes:
            target = pl.Series(layout.classes).gather(target)
        continuous = layout.task is Task.REGRESSION
        warnings += splits.sealing_warnings(
            target, labels.ids.frame(), inputs, continuous=continuous
        )
    digits = settings.digits or metrics.default_digits(min(map(len, parts.values())))
    if digits == "full":
        warnings.append(_UNROUNDED)
    return Vetted(
        labels=labels,
        answers=answers,
        inputs=inputs,
        metrics=chosen,
        digits=None if digits == "full" else digits,
        result_notes=[rough] if rough else [],
        warnings=warnings,
    )


_UNROUNDED = Note(
    "full_digits",
    "Scores are not rounded. One unrounded log loss or squared error can give away dozens of "
    "labels, so keep this for people who may see the labels anyway.",
)


def _plain_target(truth: Truth) -> pl.Series | None:
    """The labels as one column, in the tasks that have one."""
    if truth.task not in _ONE_VALUE_A_ROW:
        return None
    first = np.asarray(truth.values).reshape(len(truth), -1)[:, 0]
    return pl.Series("target", first)


def _scored_parts(answers: frames.Answers) -> dict[str, Truth]:
    if answers.private is None:
        return {"these labels": answers.truth}
    return {
        "the public rows": answers.truth.take(np.flatnonzero(~answers.private)),
        "the private rows": answers.truth.take(np.flatnonzero(answers.private)),
    }


def _require_support(chosen: list[Metric], parts: dict[str, Truth]) -> None:
    """Refuse now whatever could fail later, since scoring a valid file never does."""
    problems = []
    for part, truth in parts.items():
        if len(truth) == 0:
            message = f"There is none of {part}. Mark some rows Public and some Private."
            problems.append(Problem("empty_part", message))
            continue
        problems += [
            Problem("unsupported_metric", f"{metric.name} cannot be scored on {part}: {why}")
            for metric in chosen
            if (why := metrics.unsupported(metric, truth))
        ]
    if problems:
        raise FileRefused(problems)
