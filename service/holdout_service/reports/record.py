"""A set's history under the names that a report gives it, and the cells that its tables share."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime

from holdout._views.blocks import Cell, Column, Json, Table, score_cell
from holdout._views.leaks import leak_tags
from holdout._views.origins import origin_tags
from holdout._views.results import metric_column, released_cell
from holdout._views.words import format_time
from holdout.protocol.specs import short
from holdout_service.metrics import Score
from holdout_service.reports.document import Exhibit
from holdout_service.reports.names import Names, Pseudonyms
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.release import Scores
from holdout_service.vault.gating.history import gates_of
from holdout_service.vault.results.history import Attempt, History
from holdout_service.vault.results.logbook import Excerpt, Logged


class Record(History):
    """`leading` has the deciding scores of the board's `leader`, and `best` the one that ranks."""

    def __init__(self, access: Access, *, blind: bool) -> None:
        super().__init__(access)
        self.names = Pseudonyms(self.teams(), self._known_names()) if blind else Names()
        self.title = self.names.of("Set", self.info.name)
        self.metric = self.names.setting(self.board.metric)
        self.score_column = metric_column(self.metric, public=bool(self.info.private_rows))
        self.by_hash: dict[tuple[str | None, str | None], Attempt] = {
            (spec.entrant, spec.hash): spec for spec in self.attempts
        }
        self.scored = [spec for spec in self.attempts if spec.look]
        self.gates = gates_of(access)
        self.has_runs = any(spec.ran for spec in self.scored)
        self.looks_used = len({(spec.entrant, spec.look) for spec in self.scored})
        leaders = (line for line in self.lines if line.rank == 1 and self.sees_rivals)
        self.leader = next(leaders, None)
        self.leading: Scores = (self.leader and getattr(self.leader, self.board.ranked_by)) or {}
        self.best = as_json(self.leading.get(self.board.metric))

    def _known_names(self) -> set[str]:
        people = {name for spec in self.attempts for name in (spec.frozen_by, spec.entrant)}
        return {self.info.name, *people, *self.log.names()}

    def noted(self, code: str) -> list[Attempt]:
        return [spec for spec in self.attempts if code in spec.notes]

    def spec_cell(self, entrant: str | None, spec_hash: str | None) -> Cell:
        if spec_hash is None:
            return Cell("none named")
        spec = self.by_hash.get((entrant, spec_hash))
        names = [self.names.of("Spec", spec.name)] if spec and spec.name else []
        names.append(short(spec_hash))
        if self.info.competition:
            names.append(self.names.who(entrant))
        marked = spec and (spec.leak or self.has_runs)
        scored = spec.model_dump(include={"leak", "ran", "look"}) if spec and marked else None
        tags = [*origin_tags(scored, beside_runs=self.has_runs), *leak_tags(scored)]
        return Cell(names[0], [" · ".join(names[1:])] if names[1:] else [], tags)

    def score_cell(self, spec: Attempt, metric: str | None = None) -> Cell:
        metric = metric or self.board.metric
        result = {
            "look": spec.look,
            "withheld": spec.withheld,
            "scores": {metric: as_json((spec.scores or {}).get(metric))},
            "notes": [{"code": code} for code in spec.notes],
        }
        return released_cell(result, metric)

    def private_cell(self, spec: Attempt) -> Cell:
        return score_cell(as_json((spec.private_scores or {}).get(self.board.metric)))

    def time_cell(self, time: datetime, actor: str) -> Cell:
        day, hour = format_time(time).split(", ")
        return Cell(day, [hour, self.names.who(actor)])

    def with_reason(self, cell: Cell, reason: str | None) -> Cell:
        told = self.names.text(reason)
        return replace(cell, hints=[*cell.hints, f"Declared reason: {told}"]) if told else cell

    def log_exhibit(
        self,
        title: str,
        excerpt: Excerpt,
        columns: Iterable[Column | str],
        cells: Callable[[Logged], Iterable[object]],
        mark: str = "detected",
    ) -> Exhibit:
        """Return a table of entries: when and by whom, and then `cells` under `columns`."""
        rows = (
            [format_time(entry.time), self.names.who(entry.actor), *cells(entry)]
            for entry in excerpt.latest
        )
        table = Table([Column("when", "time"), "by", *columns], rows)
        return Exhibit(title, table, excerpt.total, mark=mark)


def as_json(score: Score | None) -> Json | None:
    return vars(score) if score else None
