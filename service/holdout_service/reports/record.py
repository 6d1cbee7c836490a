"""All that a report rests on, gathered through the use cases that answer the API."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property

from sqlalchemy import select

from holdout.protocol.leaks import leak_tag
from holdout.protocol.specs import short
from holdout.protocol.wording import WITHHELD
from holdout_service.metrics import Score
from holdout_service.models import Paging
from holdout_service.reports.document import Cell
from holdout_service.reports.logbook import MOST_ROWS, Logbook
from holdout_service.reports.names import Names, Pseudonyms
from holdout_service.reports.wording import figures, when
from holdout_service.store.schema import Account, Entry, Spec
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.leaks import Leak
from holdout_service.vault.core.overview import describe
from holdout_service.vault.core.release import Scores
from holdout_service.vault.core.results import SpecInfo, spec_infos
from holdout_service.vault.core.rules import rules_of
from holdout_service.vault.core.specs import visible_specs
from holdout_service.vault.core.visibility import sees_whole_log
from holdout_service.vault.results.board import Line, board_of

_BATCH = 1000


class Attempt(SpecInfo):
    """A spec with the parts of its result that a report shows. Scores are the released ones."""

    # A report holds all of a set's specs at once, so it drops what is large and never shown.
    result: None = None
    id: int
    look: int | None = None
    scores: Scores | None = None
    private_scores: Scores | None = None
    withheld: str | None = None
    is_final: bool = False
    leak: Leak | None = None
    notes: frozenset[str] = frozenset()  # their codes


class Record:
    def __init__(self, access: Access, *, blind: bool) -> None:
        self.access = access
        self.info = describe(access)
        self.log = Logbook(access)
        self.board = board_of(access, Paging(limit=MOST_ROWS))
        self.attempts = list(_attempts(access))
        self.scored = [it for it in self.attempts if it.look]
        self.names = self._pseudonyms() if blind else Names()
        self.title = self.names.of("Set", self.info.name)
        (self.seal,) = self.log.latest(Entry.index == 0)
        # Everyone's. The caller's own may hold a top-up that others lack.
        self.budget = rules_of(access.test_set).looks
        self.metric = self.names.setting(self.board.metric)
        # The heading of scores that are not the private ones.
        self.public_metric = f"Public {self.metric}" if self.info.private_rows else self.metric

    @property
    def sees_all_specs(self) -> bool:
        return self.access.oversees or not self.info.competition

    @property
    def sees_rivals(self) -> bool:
        return sees_whole_log(self.access)

    @cached_property
    def lines(self) -> list[Line]:
        """The top of the board."""
        return [it for it in self.board.items if self.sees_rivals or self.access.sees(it.entrant)]

    @cached_property
    def leader(self) -> Line | None:
        return next((it for it in self.lines if it.rank == 1 and self.sees_rivals), None)

    @cached_property
    def by_hash(self) -> dict[tuple[str | None, str | None], Attempt]:
        return {(it.entrant, it.hash): it for it in self.attempts}

    @cached_property
    def looks_used(self) -> int:
        """By those whose specs the caller reads."""
        return len({(it.entrant, it.look) for it in self.scored})

    def those(self, which: Callable[[Attempt], object]) -> list[Attempt]:
        return list(filter(which, self.attempts))

    def noted(self, code: str) -> list[Attempt]:
        return self.those(lambda it: code in it.notes)

    def first_metric(self, scores: Scores | None) -> Score | None:
        return (scores or {}).get(self.board.metric)

    def deciding(self, line: Line) -> Score | None:
        return self.first_metric(getattr(line, self.board.ranked_by))

    def spec_name(self, spec: Attempt | Line) -> str | None:
        return spec.name and self.names.of("Spec", spec.name)

    def spec_cell(self, entrant: str | None, spec_hash: str | None) -> Cell:
        if spec_hash is None:
            return Cell("none named")
        attempt = self.by_hash.get((entrant, spec_hash))
        name = attempt and self.spec_name(attempt)
        lines = [name, short(spec_hash), self.info.competition and self.names.who(entrant)]
        lines.append(leak_mark(attempt.leak) if attempt else None)
        first, *others = (it for it in lines if isinstance(it, str))
        return Cell(first, [" · ".join(others)] * bool(others))

    def deed_cell(self, time: datetime, actor: str) -> Cell:
        day, hour = when(time).split(", ")
        return Cell(day, [hour, self.names.who(actor)])

    def score_cell(self, attempt: Attempt) -> Cell:
        if attempt.scores is None:
            return withheld_cell(attempt.withheld) if attempt.withheld else Cell("not scored")
        score = self.first_metric(attempt.scores)
        # Version 0.1.0 stored a failure as zeros, which would pass for a perfect loss.
        is_zeros = "metric_failed" in attempt.notes and score == Score(0, 0, 0)
        return Cell("failed") if score is None or is_zeros else score_cell(score)

    def _pseudonyms(self) -> Pseudonyms:
        teams = self.access.session.scalars(select(Account.name).where(Account.is_team))
        people = {name for it in self.attempts for name in (it.frozen_by, it.entrant)}
        return Pseudonyms(set(teams), {self.info.name, *people, *self.log.names()})


def withheld_cell(reason: str) -> Cell:
    return Cell("withheld", [WITHHELD[reason]])


def leak_mark(leak: Leak | None) -> str | None:
    return leak_tag(leak.model_dump()) if leak else None


def score_cell(score: Score | None) -> Cell:
    if score is None:
        return Cell()
    value, low, high = figures(score)
    return Cell(value, [f"{low} to {high}"])


def _attempts(access: Access) -> Iterator[Attempt]:
    query, last = select(Spec).where(visible_specs(access)).order_by(Spec.id).limit(_BATCH), -1
    while specs := access.session.scalars(query.where(Spec.id > last)).all():
        last = specs[-1].id
        for spec, info in zip(specs, spec_infos(access, specs), strict=True):
            yield _attempt(spec.id, info)


def _attempt(spec_id: int, info: SpecInfo) -> Attempt:
    declared = info.declared.model_copy(update={"environment": None})
    attempt = Attempt(id=spec_id, **dict(info) | {"declared": declared, "result": None})
    if result := info.result:
        attempt.look, attempt.is_final, attempt.leak = result.look, result.final, result.leak
        attempt.scores, attempt.private_scores = result.scores, result.private_scores
        attempt.withheld = result.withheld
        attempt.notes = frozenset(note.code for note in result.notes)
    return attempt
