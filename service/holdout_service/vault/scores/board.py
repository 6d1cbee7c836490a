"""The leaderboard: a line per spec on a shared set, and per entrant in a competition."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import select

from holdout.protocol.actions import BASELINES, Action
from holdout_service import metrics
from holdout_service.accounts.callers import Caller
from holdout_service.metrics import Better, Score
from holdout_service.models import Page, Paging, page_of
from holdout_service.store.schema import Submission
from holdout_service.vault.access import Access, read
from holdout_service.vault.competitions.copies import IdenticalFiles, identical_files
from holdout_service.vault.competitions.disqualify import disqualified_entrants
from holdout_service.vault.scores import ranking
from holdout_service.vault.scores.ranking import Runner, by_private, by_public
from holdout_service.vault.scores.release import Released, Scores, release
from holdout_service.vault.scores.results import is_none


class Line(BaseModel):
    rank: int | None = Field(description="Null if withheld, disqualified or a baseline.")
    entrant: str
    spec: str | None = Field(description="A rival's is null until the reveal.")
    name: str | None = Field(description="A rival's is null.")
    scores: Scores | None
    private_scores: Scores | None = Field(default=None, exclude_if=is_none)
    look: int
    looks_used: int
    overlaps_leader: bool | None = Field(description="Whether its interval overlaps the leader's.")
    public_rank: int | None = Field(default=None, exclude_if=is_none)
    move: int | None = Field(default=None, exclude_if=is_none, description="Places gained.")
    baseline: bool
    by_custodian: bool
    disqualified: str | None = Field(description="The reason.")
    scored_at: datetime


class Board(Page[Line]):
    test_set: str
    competition: bool
    metric: str
    better: Better
    ranked_by: Literal["scores", "private_scores"]
    looks_used: int = Field(description="By all entrants together.")
    optimism: float | None = Field(
        description="What luck gives the best of that many equal models. Never subtract it."
    )
    identical_files: list[IdenticalFiles] | None = Field(default=None, exclude_if=is_none)


@dataclass(frozen=True)
class _Place:
    runner: Runner
    rank: int | None = None
    public_rank: int | None = None


def leaderboard(caller: Caller, name: str, paging: Paging) -> Board:
    with read(caller, name, Action.LEADERBOARD) as access:
        return board_of(access, paging)


def board_of(access: Access, paging: Paging) -> Board:
    test_set, metric = access.test_set, access.test_set.metrics[0]
    runners = ranking.runners_of(access)
    disqualified = disqualified_entrants(access)
    looks = Counter(entrant for entrant, _ in {(it.entrant, it.look) for it in runners})
    looks_used = looks.total() - looks[BASELINES]
    places = _places(access, runners, disqualified)
    page = page_of(places, paging, lambda place: place)
    leaders = [place for place in places if place.rank == 1][:1]

    # Only the lines that are shown are loaded whole.
    wanted = [place.runner.spec_id for place in page.items + leaders]
    query = select(Submission).where(Submission.spec_id.in_(wanted))
    loaded = {submission.spec_id: submission for submission in access.session.scalars(query)}
    released = {spec_id: release(access, it.look) for spec_id, it in loaded.items()}
    leading = _deciding(released[leaders[0].runner.spec_id], metric["name"]) if leaders else None
    is_revealed = test_set.revealed_at is not None
    by_private_rows = is_revealed and test_set.private_rows > 0

    def line(place: _Place) -> Line:
        entrant, submission = place.runner.entrant, loaded[place.runner.spec_id]
        shown = released[submission.spec_id]
        score = _deciding(shown, metric["name"])
        is_own = access.sees(entrant) or entrant == BASELINES
        was = place.public_rank if by_private_rows else None
        return Line(
            rank=place.rank,
            entrant=entrant,
            spec=submission.spec.hash if is_own or is_revealed else None,
            name=submission.spec.name if is_own else None,
            scores=shown.scores,
            private_scores=shown.private_scores,
            look=place.runner.look,
            looks_used=looks[entrant],
            overlaps_leader=_overlap(score, leading) if score and leading else None,
            public_rank=was,
            move=was - place.rank if was and place.rank else None,
            baseline=entrant == BASELINES,
            by_custodian=submission.by_custodian,
            disqualified=disqualified.get(entrant),
            scored_at=submission.scored_at,
        )

    return Board(
        items=[line(place) for place in page.items],
        next_cursor=page.next_cursor,
        test_set=test_set.name,
        competition=test_set.is_competition,
        metric=metric["name"],
        better=metric["better"],
        ranked_by="private_scores" if by_private_rows else "scores",
        looks_used=looks_used,
        optimism=metrics.optimism(leading, looks_used) if leading else None,
        identical_files=identical_files(access),
    )


def _places(access: Access, runners: list[Runner], disqualified: dict[str, str]) -> list[_Place]:
    if not access.test_set.is_competition:
        rank, was = ranking.ranks(runners, by_private), ranking.ranks(runners, by_public)
        ordered = ranking.best_first(runners, by_private)
        return [_Place(it, rank.get(it.spec_id), was.get(it.spec_id)) for it in ordered]

    entrants = ranking.by_entrant(runners)
    baselines = entrants.pop(BASELINES, [])
    is_revealed = access.test_set.revealed_at is not None
    on_public, standing = {}, []
    for entrant, own in entrants.items():
        on_public[entrant] = ranking.best_first(own, by_public)[0]
        finals = [it for it in own if it.is_final and is_revealed]
        standing.append(ranking.best_first(finals or own, by_private)[0])

    competing = [it for it in standing if it.entrant not in disqualified]
    rank = ranking.ranks(competing, by_private)
    was = ranking.ranks([on_public[it.entrant] for it in competing], by_public)
    return [
        _Place(it, rank[it.spec_id], was.get(on_public[it.entrant].spec_id))
        if it.spec_id in rank
        else _Place(it)
        for it in (
            *ranking.best_first(competing + baselines, by_private),
            *(it for it in standing if it.entrant in disqualified),
        )
    ]


def _deciding(released: Released, metric: str) -> Score | None:
    return (released.private_scores or released.scores or {}).get(metric)


def _overlap(a: Score, b: Score) -> bool:
    return a.low <= b.high and b.low <= a.high
