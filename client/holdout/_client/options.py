"""The keyword arguments that several calls share, and checks of arguments."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, TypedDict, get_args

from holdout._client.errors import HoldoutError
from holdout._client.files import StrPath
from holdout._client.replies import Score
from holdout._client.specs import SpecLike

Columns = str | Sequence[str]
IfScored = Literal["raise", "return"]
Part = Literal["test", "dev"]


def require_choice(name: str, value: object, literal: Any) -> None:
    """Raise ValueError unless `value` is one of a `Literal` type's."""
    if value not in get_args(literal):
        choices = " or ".join(f'"{choice}"' for choice in get_args(literal))
        raise ValueError(f"{name} is {choices}, not {value!r}")


def format_of(path: StrPath, *formats: str) -> str:
    """Return the one among `formats` that a file's name ends in."""
    file = Path(path)
    if (suffix := file.suffix.lower().removeprefix(".")) not in formats:
        endings = " or ".join(f".{known}" for known in formats)
        raise HoldoutError(f"Cannot tell a format from {file.name!r}. End it in {endings}.")
    return suffix


class ReadOptions(TypedDict, total=False):
    """How a file is written. The vault asks for one of these where a file reads in two ways."""

    encoding: str | None  # of a file that is not UTF-8
    separator: str | None  # comma, semicolon, tab, pipe, space or none
    decimal: str | None  # point or comma
    quoting: Literal["csv", "none"] | None
    stray_rows: Literal["skip", "keep"] | None  # those that could be comments or totals


class TableOptions(ReadOptions, total=False):
    header_rows: int | None


class PredictionOptions(TableOptions, total=False):
    row_order: Literal["file", "index"] | None  # of numbered rows, where the set has no ids
    read_as: Columns | None  # the answers to a task's questions about the file


class LeakOptions(TableOptions, total=False):
    """Input columns, in place of those that were named at sealing."""

    text: str | None
    time: str | None
    time_format: str | None


class LabelOptions(TableOptions, total=False):
    """What sealing sets, and an amendment can change.

    A column is named by its header, or as `#3` for the third. None leaves the default.
    """

    target: Columns | None
    metrics: str | Sequence[str] | None  # the first one ranks
    task: str | None
    positive: Any
    classes: Sequence[Any] | None
    normalisation: str | None  # of a text task
    tokenizer: str | None  # of a text task, by sacrebleu's name
    extract: str | None  # of a text task: number, choice or whole
    invalid: Literal["refuse", "wrong"] | None  # answers that name no class
    season: int | None  # of forecasts, in steps
    quantiles: Sequence[float] | None  # those that crps scores
    group: str | Literal[False] | None  # False: the rows are independent
    slices: Columns | None
    text: str | Literal[False] | None  # the input that is searched for near-duplicates
    time: str | None  # the input that says when a row is from
    time_format: str | None
    drop_unlabelled: bool | None
    read_as: Columns | None  # the answers to a task's questions about the file
    drop: Columns | None  # inputs or ids not to serve, "row-order" or "overlapping-rows"
    keep: Columns | None  # the same, to serve although the vault asks


class SealOptions(LabelOptions, total=False):
    description: str | None  # Markdown
    tags: str | Sequence[str] | None
    replaces: str | None  # a worn set, whose metrics, roles, gate and notices are taken over
    leave_behind: str | Sequence[str] | None  # any of those four
    id: Columns | None
    weight: str | None
    series: Columns | None  # of forecasts
    horizon: int | None
    known: Columns | None  # the inputs that are known in advance

    looks: int | None
    looks_per_day: int | None
    digits: int | Literal["full"] | None
    release: str | None
    open_slices: bool | None  # show slices to submitters before closing
    hidden_inputs: bool | None  # only runners get the inputs, and only jobs are scored

    competition: bool | None
    private: str | float | None  # a column, or a fraction
    finals: int | None
    opens_at: datetime | str | None  # without a zone, UTC
    closes_at: datetime | str | None


class AmendOptions(LabelOptions, total=False):
    """What a successor changes. `metrics` and `slices` replace all of the set's own.

    `target` is where the corrections have the right labels, and `drop_unlabelled` leaves out the
    rows of an unlisted class such as NA.
    """

    scores_for: Any  # with a new positive class: the one that the stored scores are for
    allow_unscored: bool | None  # go on though stored predictions do not fit the new rules


class SplitOptions(SealOptions, total=False):
    """With `time` the parts follow one another; otherwise they are drawn at random."""

    test: float | None  # a fraction of the rows
    dev: float | None
    folds: int | None
    seed: int | None
    stratify: bool | None
    test_from: date | str | float | None  # the part's first instant, in place of a fraction
    dev_from: date | str | float | None
    gap: str | float | None  # left out before each cut, such as "7d"


class FreezeOptions(TypedDict, total=False):
    # Hashed.
    train: Any  # a path, a frame, an array or (X, y)
    files: Iterable[StrPath]
    supersedes: SpecLike | None  # a spec that had a bug

    # Recorded at the first freeze.
    name: str | None
    note: str | None
    reason: str | None  # why it supersedes that spec
    dev_scores: Mapping[str, float | Score] | None
    trials: int | None


class ModelOptions(TypedDict, total=False):
    train: Any
    features: Columns | None  # where the model does not tell; one name gives a Series
    columns: Sequence[Any] | None  # the targets of a model's several outputs, in order
    threshold: float | None  # the probability above which a row is positive


class EvaluateOptions(FreezeOptions, ModelOptions, total=False):
    fit: bool | Literal["train", "train+dev"]  # fit a copy of the model on the set's own rows
    inputs: Any  # the test rows as a frame, for a set that was sealed without them
    spec: SpecLike | None  # frozen beforehand
    if_scored: IfScored
    accept_leak: str | None  # why it is scored, unranked, in spite of a leak
    run: bool | None  # have a runner fit and predict; by default, where the inputs are hidden
    environment: str | None  # the name of one of the runner's
    quiet: bool  # show no progress of a job


class RunOptions(PredictionOptions, total=False):
    command: str | None  # the shell command that predicts
    fit: str | None  # one that runs first, on the training rows
    spec: Any  # with a bundle, the rest of its pipeline; alone, a frozen spec that names one
    name: str | None
    note: str | None
    supersedes: SpecLike | None
    reason: str | None
    environment: str | None
    column: str | None  # of the output, among several
    accept_leak: str | None
    quiet: bool
