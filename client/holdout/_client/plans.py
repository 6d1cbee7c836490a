"""A plan, as the client sees it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from holdout._client.leaks import Leak, parse_leak
from holdout._client.replies import Json, Note, Score, from_reply, parse_notes, parse_scores
from holdout._views import plans
from holdout._views.blocks import Block
from holdout._views.notebook import Viewed


@dataclass(frozen=True)
class Run:
    """One arm with one seed. Submit its predictions for `spec`; `look` is None until then."""

    arm: str
    seed: int | None
    spec: str
    look: int | None
    scores: dict[str, Score] | None
    leak: Leak | None


@dataclass(frozen=True)
class Mean(Score):
    """A mean over seeds. Its interval holds the noise of both the test rows and the seeds."""

    sd: float | None

    def __str__(self) -> str:
        return super().__str__() + ("" if self.sd is None else f", sd {self.sd:g}")


@dataclass(frozen=True)
class Plan(Viewed):
    """`state` is `open`, `complete` or `abandoned`.

    Once all scores are released, `means` has them by arm and metric, and `differences` has each
    later arm minus the first.
    """

    test_set: str
    name: str
    state: str
    runs: list[Run]
    means: dict[str, dict[str, Mean]] | None
    differences: dict[str, dict[str, Mean]] | None
    notes: list[Note]
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        return from_reply(
            cls,
            raw,
            runs=[_parse_run(run) for run in raw["runs"]],
            means=_parse_means(raw.get("means")),
            differences=_parse_means(raw.get("differences")),
            notes=parse_notes(raw.get("notes", [])),
        )

    def _view(self) -> Iterable[Block]:
        return plans.plan_details(self.raw)


def _parse_run(raw: Json) -> Run:
    return from_reply(
        Run, raw, scores=parse_scores(raw["scores"]), leak=parse_leak(raw.get("leak"))
    )


def _parse_means(raw: Json | None) -> dict[str, dict[str, Mean]] | None:
    if raw is None:
        return None
    return {
        arm: {metric: from_reply(Mean, mean) for metric, mean in means.items()}
        for arm, means in raw.items()
    }
