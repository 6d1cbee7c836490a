"""What a custodian chooses when the vault cuts the test set from a table."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from holdout_service.metrics import Task
from holdout_service.models import ShortText
from holdout_service.splits import Rule
from holdout_service.vault.sealing.settings import SealSettings

_WITHOUT_STRATA = (Task.RANKING, Task.TEXT, Task.SPANS)


def _as_text(value: Any) -> Any:
    """A cut-off or a gap may be a number of steps."""
    return str(value) if type(value) in (int, float) else value


Moment = Annotated[ShortText, BeforeValidator(_as_text)]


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
                raise ValueError(f"give --{part} or --{part}-from, not both")
        return self

    def rule(self, task: Task) -> Rule:
        return Rule(
            test=self.test,
            dev=self.dev,
            folds=self.folds,
            seed=self.seed,
            stratify=self.stratify and task not in _WITHOUT_STRATA and not self.time,
            test_from=self.test_from,
            dev_from=self.dev_from,
            gap=self.gap,
        )
