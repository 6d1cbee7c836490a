"""What a custodian chooses at sealing."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from holdout_service.datasets import LabelOptions
from holdout_service.metrics import Normalisation, Task, Tokenizer
from holdout_service.models import Deadline, Markdown, ShortText, Time, with_message, wrap_in_list
from holdout_service.store.schema import Release
from holdout_service.vault.core.fields import MAX_LOOKS, Column, DialectSettings, HeaderRows, Looks

DEFAULT_LOOKS = 20


def _class_name(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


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


class SealSettings(DialectSettings):
    """A column is named by its header, or as `#3` for the third."""

    name: SetName
    description: Markdown = ""
    replaces: ShortText | None = Field(
        default=None, description="A worn set of the same custodian."
    )

    id: Columns = ()
    target: Columns = ()
    metrics: Annotated[tuple[ShortText, ...], BeforeValidator(wrap_in_list)] = Field(
        default=(), max_length=50, description="The first one ranks."
    )
    task: Task | None = None
    positive: ClassName | None = None
    classes: tuple[ClassName, ...] | None = None
    normalisation: Normalisation | None = None
    tokenizer: Tokenizer | None = Field(default=None, description="By default, the script's.")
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
            raise ValueError("only a competition has finals; add --competition")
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
            normalisation=self.normalisation,
            **vars(self.dialect()),
            tokenizer=self.tokenizer,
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
