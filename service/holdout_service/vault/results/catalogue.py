"""Questions that touch no test set: which metrics there are, and how many rows a set needs."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from holdout.protocol.codes import Code
from holdout.protocol.options import Option
from holdout_service import metrics
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.metrics import Score
from holdout_service.models import Page, Request, with_message
from holdout_service.tasks import MetricInfo, catalogue

Share = Annotated[
    float, Field(ge=0, le=1), with_message("give a fraction from 0 to 1, such as 0.85 for 85%")
]

_USUAL_SIZES = (100, 300, 1000, 3000, 10_000, 100_000)
_USUAL_GAPS = (0.05, 0.02, 0.01, 0.005)


class SizeQuestion(Request):
    rows: int | None = Field(default=None, ge=2, le=10**12)
    accuracy: Share = 0.9
    versus: Share | None = Field(default=None, description="A second model's accuracy.")
    disagreement: Share | None = Field(
        default=None, description="The share of rows on which exactly one of the two is right."
    )

    @model_validator(mode="after")
    def _can_be_told_apart(self) -> Self:
        if self.versus is None:
            if self.disagreement is not None:
                versus = Option("versus", None, "with the second model's accuracy")
                message = "A disagreement is between two models."
                raise Refusal(Code.INVALID_REQUEST, message, options=[versus])
        elif (gap := round(abs(self.versus - self.accuracy), 9)) == 0:
            raise ValueError("no number of rows tells equal accuracies apart")
        elif self.disagreement is not None and self.disagreement < gap:
            raise ValueError("two models disagree on at least the gap between their accuracies")
        return self


class ExpectedInterval(BaseModel):
    rows: int
    interval: Score


class RowsNeeded(BaseModel):
    versus: float
    rows: int


class Sizes(BaseModel):
    accuracy: float
    intervals: list[ExpectedInterval]
    rows_needed: list[RowsNeeded] = Field(description="At the 5% level, with 80% power.")


def list_metrics(caller: Caller) -> Page[MetricInfo]:
    caller.log()
    return Page(items=catalogue())


def size(caller: Caller, question: SizeQuestion) -> Sizes:
    accuracy = question.accuracy
    rivals = [round(accuracy - gap if accuracy > 0.5 else accuracy + gap, 9) for gap in _USUAL_GAPS]
    answer = Sizes(
        accuracy=accuracy,
        intervals=[
            ExpectedInterval(rows=rows, interval=metrics.interval_for(rows, accuracy))
            for rows in ([question.rows] if question.rows else _USUAL_SIZES)
        ],
        rows_needed=[
            RowsNeeded(
                versus=versus,
                rows=metrics.rows_to_tell_apart(accuracy, versus, question.disagreement),
            )
            for versus in (rivals if question.versus is None else [question.versus])
        ],
    )
    caller.log()
    return answer
