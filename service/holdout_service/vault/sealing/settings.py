"""What a custodian chooses in a seal, a split or an amendment."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from holdout.protocol.codes import Code
from holdout.protocol.options import Option, answered
from holdout_service import datasets
from holdout_service.datasets import LabelOptions
from holdout_service.messages import Refusal
from holdout_service.models import (
    Deadline,
    Markdown,
    ShortText,
    Text,
    Time,
    with_message,
    wrap_in_list,
)
from holdout_service.splits import Rule
from holdout_service.store.schema import Release
from holdout_service.tasks import TaskName
from holdout_service.tasks.base.options import TaskOptions
from holdout_service.vault.core.fields import (
    MAX_LOOKS,
    Column,
    DialectSettings,
    HeaderRows,
    Looks,
    split_words,
)
from holdout_service.vault.core.tags import Tags

DEFAULT_LOOKS = 20


def _class_name(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _as_text(value: Any) -> Any:
    """A cut-off or a gap may be a number of steps."""
    return str(value) if type(value) in (int, float) else value


def _metric_names(value: Any) -> Any:
    """Split texts at commas: an `Option` holds the whole new list in one text."""
    texts = wrap_in_list(value)
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        return value
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def _class_names(value: Any) -> Any:
    return answered({}, [Option("classes", value)])["classes"]


SetName = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"),
    with_message(
        "use up to 100 letters, digits, dots, dashes and underscores, "
        "starting with a letter or a digit"
    ),
]
ColumnOrNo = Annotated[Column | Literal[False], with_message("give a column, or false for none")]
Columns = Annotated[tuple[Column, ...], BeforeValidator(wrap_in_list)]
ClassName = Annotated[Column, BeforeValidator(_class_name)]
PrivateRows = Annotated[
    Annotated[float, Field(gt=0, lt=1, strict=True)] | Column,
    with_message("give a column, or a fraction between 0 and 1, such as 0.7 for 70% of the rows"),
]

Carried = Literal["metrics", "roles", "gate", "notices"]
Moment = Annotated[ShortText, BeforeValidator(_as_text)]


class SealSettings(DialectSettings, TaskOptions):
    """A column is named by its header, or as `#3` for the third."""

    name: SetName
    description: Markdown = ""
    tags: Tags = Field(default=(), description="To find it by. Letter case is ignored.")
    replaces: ShortText | None = Field(
        default=None,
        description="A worn set of the same custodian, whose metrics, roles, gate and notices "
        "this one takes over.",
    )
    leave_behind: Annotated[tuple[Carried, ...], BeforeValidator(split_words)] = Field(
        default=(), description="What it does not take over."
    )

    id: Columns = ()
    target: Columns = ()
    metrics: Annotated[tuple[ShortText, ...], BeforeValidator(wrap_in_list)] = Field(
        default=(), max_length=50, description="The first one ranks."
    )
    task: TaskName | None = None
    positive: ClassName | None = None
    classes: tuple[ClassName, ...] | None = None
    group: ColumnOrNo | None = Field(default=None, description="False if rows are independent.")
    weight: Column | None = None
    slices: Columns = ()
    text: ColumnOrNo | None = Field(
        default=None, description="Searched for near-duplicates. False for no such search."
    )
    time: Column | None = Field(default=None, description="Says when each row is from.")
    time_format: ShortText | None = Field(default=None, description="Such as %d/%m/%Y, or number.")
    header_rows: HeaderRows | None = None
    encoding: ShortText | None = None
    drop_unlabelled: bool = False
    drop: Columns = Field(
        default=(), description="Inputs or ids not to serve, `row-order` or `overlapping-rows`."
    )
    keep: Columns = Field(default=(), description="The same, to serve although the vault asks.")

    looks: Looks | None = Field(default=None, description="The budget of each entrant.")
    looks_per_day: Looks | None = None
    digits: Annotated[int, Field(ge=1, le=15)] | Literal["full"] | None = None
    release: Release | None = None
    open_slices: bool = Field(default=False, description="Show slices before closing.")
    hidden_inputs: bool | None = Field(
        default=None,
        description="Only runners get the inputs, and only jobs are scored. "
        "By default, as in the set that it replaces.",
    )

    competition: bool = False
    private: PrivateRows | None = Field(
        default=None, description="The column that marks private rows, or their fraction."
    )
    finals: int = Field(default=2, ge=1, le=100)
    opens_at: Time | None = None
    closes_at: Deadline | None = None

    @model_validator(mode="after")
    def _finals_need_a_competition(self) -> Self:
        if "finals" in self.model_fields_set and not self.competition:
            message = "Only a competition has finals."
            raise Refusal(Code.INVALID_REQUEST, message, options=[Option("competition", True)])
        return self

    @model_validator(mode="after")
    def _leaves_behind_what_is_replaced(self) -> Self:
        if self.leave_behind and not self.replaces:
            message = "Only a set that replaces another can leave something behind."
            raise Refusal(Code.INVALID_REQUEST, message, options=[Option("replaces")])
        return self

    def label_options(self) -> LabelOptions:
        return LabelOptions(
            ids=self.id,
            targets=self.target,
            metrics=self.metrics,
            task=self.task,
            positive=self.positive,
            classes=self.classes,
            group=self.group or None,
            weight=self.weight,
            slices=self.slices,
            private=self.private if isinstance(self.private, str) else None,
            drop_unlabelled=self.drop_unlabelled,
            task_options=self.task_options(),
            **vars(self.dialect()),
        )

    def release_policy(self) -> Release:
        """Rivals get no feedback from the rows that rank them."""
        ranked_by_public_rows = self.competition and self.private is None
        return self.release or (Release.DEFERRED if ranked_by_public_rows else Release.NOW)

    def budget(self, now: datetime) -> int:
        """Unless it is given, enough for the daily budget on each UTC day that the set is open."""
        if self.looks:
            return self.looks
        if self.looks_per_day and self.closes_at:
            first_day = max(now, self.opens_at or now).date()
            last_day = (self.closes_at - timedelta.resolution).date()
            return min(self.looks_per_day * ((last_day - first_day).days + 1), MAX_LOOKS)
        return max(DEFAULT_LOOKS, self.looks_per_day or 0)


class SplitSettings(SealSettings):
    """With `time` the parts follow one another; otherwise they are drawn at random."""

    test: float = Field(default=Rule.test, description="A fraction of the rows.")
    dev: float = Field(default=Rule.dev, description="A fraction of the rows; 0 for no dev part.")
    folds: int | None = Field(default=None, description="Cut from the training rows.")
    seed: int = Field(default=Rule.seed, ge=0, lt=2**64)
    stratify: bool = Rule.stratify
    test_from: Moment | None = Field(default=None, description="The test part's first instant.")
    dev_from: Moment | None = Field(default=None, description="The dev part's first instant.")
    gap: Moment | None = Field(default=None, description="Left out before each cut, such as 7d.")

    @model_validator(mode="after")
    def _one_size_for_each_part(self) -> Self:
        for part in ("test", "dev"):
            if part in self.model_fields_set and getattr(self, f"{part}_from"):
                raise ValueError(f"give the {part} part a fraction or a first instant, not both")
        return self

    def rule(self, *, has_strata: bool) -> Rule:
        return Rule(
            test=self.test,
            dev=self.dev,
            folds=self.folds,
            seed=self.seed,
            stratify=self.stratify and has_strata and not self.time,
            test_from=self.test_from,
            dev_from=self.dev_from,
            gap=self.gap,
        )


class RuleChanges(DialectSettings, TaskOptions):
    """A setting that is left out stays as it is."""

    metrics: Annotated[tuple[ShortText, ...], BeforeValidator(_metric_names)] = Field(
        default=(), max_length=50, description="All of them, in their newest versions."
    )
    task: TaskName | None = None
    positive: ClassName | None = None
    classes: Annotated[tuple[ClassName, ...] | None, BeforeValidator(_class_names)] = None
    drop_unlabelled: bool = Field(
        default=False, description="Leave out rows of an unlisted class such as NA."
    )
    group: ColumnOrNo | None = Field(default=None, description="False if rows are independent.")
    slices: Columns | None = Field(default=None, description="All of them. Empty for none.")
    text: ColumnOrNo | None = None
    time: Column | None = None
    time_format: ShortText | None = None
    drop: Columns = Field(default=(), description="Inputs or ids not to serve, or `row-order`.")
    keep: Columns = Field(default=(), description="The same, to serve although the vault asks.")

    def given(self) -> dict[str, Any]:
        """Return the given settings that sealing takes too, under the same names."""
        names = set(RuleChanges.model_fields) - set(DialectSettings.model_fields)
        return self.model_dump(include=names, exclude_defaults=True)

    def as_seal_settings(self) -> SealSettings:
        return SealSettings(name="unnamed", **self.given())


class AmendSettings(RuleChanges):
    name: SetName = Field(description="The successor's.")
    reason: Text
    scores_for: ClassName | None = Field(
        default=None, description="With a new positive class: the one that stored scores are for."
    )
    allow_unscored: bool = Field(
        default=False, description="Go on though stored predictions do not fit the new rules."
    )
    target: Columns = Field(default=(), description="Where the file has the corrected labels.")
    header_rows: HeaderRows | None = None
    encoding: ShortText | None = None

    def file_options(self) -> datasets.LabelOptions:
        return datasets.LabelOptions(
            targets=self.target, drop_unlabelled=self.drop_unlabelled, **vars(self.dialect())
        )
