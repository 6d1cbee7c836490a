"""Two looks side by side on the rows of their scores, and what of that may be released."""

from dataclasses import dataclass
from functools import cached_property

from pydantic import BaseModel, Field

from holdout_service import metrics
from holdout_service.datasets import Answers
from holdout_service.metrics import Metric, Predicted, Score, gaps
from holdout_service.metrics.gaps import Gap, SliceKey
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.release import Slices
from holdout_service.vault.core.scoring import rows_of


class SliceDifference(BaseModel):
    column: str
    value: str
    metric: str
    a: Score | None = Field(description="Null if it could not be computed.")
    b: Score | None
    difference: Score | None = Field(description="a minus b. All slices' intervals hold at once.")
    worse: str | None = Field(description="a or b, if that one is shown to be worse here.")


@dataclass(frozen=True, repr=False)
class PublicPair:
    """Two looks' predictions without the private rows, which have no slices and no verdict."""

    test_set: TestSet
    truth: metrics.Truth
    a: Predicted
    b: Predicted
    _answers: Answers

    @classmethod
    def of(cls, test_set: TestSet, answers: Answers, a: Predicted, b: Predicted) -> "PublicPair":
        if (rows := rows_of(answers, private=False)) is None:
            return cls(test_set, answers.truth, a, b, answers)
        return cls(test_set, answers.truth.take(rows), a.take(rows), b.take(rows), answers)

    @cached_property
    def _slices(self) -> dict[SliceKey, metrics.Ints]:
        columns = self._answers.slices
        if (rows := rows_of(self._answers, private=False)) is not None:
            columns = {name: column[rows] for name, column in columns.items()}
        return {
            (column, value): members
            for column, parts in metrics.slice_rows(columns, self.truth.weights).items()
            for value, members in parts.items()
        }

    def slice_gaps(self, metric: Metric) -> dict[SliceKey, Gap]:
        return gaps.slice_gaps(metric, self.truth, self.a, self.b, self._slices)

    def released_slices(
        self, metric: Metric, found: dict[SliceKey, Gap], a: Slices, b: Slices, margin: float = 0
    ) -> list[SliceDifference]:
        """Round the gaps as the slices' own scores are, which the caller must be able to see."""

        def describe(key: SliceKey, gap: Gap) -> SliceDifference:
            column, value = key
            of_a, of_b = (side.get(column, {}).get(value, {}).get(metric.name) for side in (a, b))
            digits = self.test_set.digits
            digits = digits and min(digits, metrics.default_digits(len(self._slices[key])))
            difference = None
            if gap.difference and of_a and of_b:
                difference = metrics.rounded_difference(gap.difference, of_a, of_b, metric, digits)
            sides = {"a": gap, "b": gap.reversed()}
            worse = [
                side for side in sides if gaps.judge_gap(sides[side], margin, metric) == "fail"
            ]
            if difference and worse == ["a"]:
                limit = gaps.worse_by(margin, metric)
                difference = gaps.agreeing(difference, "fail", limit, metric.better)
            elif difference and worse:
                limit = -gaps.worse_by(margin, metric)
                difference = gaps.agreeing(difference, "pass", limit, metric.better)
            return SliceDifference(
                column=column,
                value=value,
                metric=metric.name,
                a=of_a,
                b=of_b,
                difference=difference,
                worse=worse[0] if worse else None,
            )

        return [describe(key, gap) for key, gap in found.items()]
