"""A plan, as the client sees it."""

from dataclasses import dataclass, field
from typing import Self

from holdout._client.html import card, table
from holdout._client.leaks import Leak, parse_leak
from holdout._client.replies import Json, Note, Score, parse_notes, parse_scores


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
class Plan:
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
        runs = [
            Run(
                it["arm"],
                it["seed"],
                it["spec"],
                it["look"],
                parse_scores(it["scores"]),
                parse_leak(it.get("leak")),
            )
            for it in raw["runs"]
        ]
        means, differences = _parse_means(raw.get("means")), _parse_means(raw.get("differences"))
        notes = parse_notes(raw.get("notes", []))
        return cls(raw["test_set"], raw["name"], raw["state"], runs, means, differences, notes, raw)

    def __str__(self) -> str:
        lines = [f"  {what} {metric} {mean}" for what, metric, mean in self._rows()]
        lines += [str(note) for note in self.notes]
        return "\n".join([f"Plan {self.name} on {self.test_set}: {self._progress()}", *lines])

    def _repr_html_(self) -> str:
        rows = table(["arm", "metric", "mean (95% interval)"], self._rows())
        title = f"Plan {self.name} on {self.test_set}"
        return card(title, self._progress(), rows, notes=self.notes)

    def _progress(self) -> str:
        scored = sum(run.look is not None for run in self.runs)
        means = (
            f", means on the {self.raw['on']} rows"
            if self.means and self.raw["on"] != "all"
            else ""
        )
        return f"{self.state}, {scored} of {len(self.runs)} runs scored{means}"

    def _rows(self) -> list[tuple[str, str, Mean]]:
        first = self.runs[0].arm
        gaps = {f"{arm} − {first}": means for arm, means in (self.differences or {}).items()}
        parts = [*(self.means or {}).items(), *gaps.items()]
        return [(what, metric, mean) for what, means in parts for metric, mean in means.items()]


def _parse_means(raw: Json | None) -> dict[str, dict[str, Mean]] | None:
    if raw is None:
        return None
    return {
        arm: {name: Mean(it["value"], it["low"], it["high"], it["sd"]) for name, it in of.items()}
        for arm, of in raw.items()
    }
