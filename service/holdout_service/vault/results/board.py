"""The leaderboard: a line per spec on a shared set, and per entrant in a competition."""

import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Integer, bindparam, func, select

from holdout._views.boards import board_csv
from holdout.protocol.actions import BASELINES, Action, Role
from holdout_service import metrics
from holdout_service.accounts.callers import Caller
from holdout_service.metrics import Better, Score
from holdout_service.models import Page, Paging, is_none, page_of
from holdout_service.store.schema import Spec, Submission
from holdout_service.vault.core.access import Access, read
from holdout_service.vault.core.entrants import disqualified_entrants
from holdout_service.vault.core.jobs import Ran, ran_of
from holdout_service.vault.core.leaks import Leak, leak_of
from holdout_service.vault.core.ranking import (
    Contender,
    best_first,
    best_of,
    by_entrant,
    by_private,
    by_public,
    contenders_of,
    ranks,
)
from holdout_service.vault.core.release import (
    Released,
    Rows,
    Scores,
    Withheld,
    deciding_rows,
    release_of,
)


class Place(NamedTuple):
    contender: Contender
    rank: int | None
    public_rank: int | None


def places_of_specs(contenders: Sequence[Contender]) -> list[Place]:
    rank, public_rank = ranks(contenders, by_private), ranks(contenders, by_public)
    ordered = best_first(contenders, by_private)
    return [
        Place(contender, rank.get(contender.spec_id), public_rank.get(contender.spec_id))
        for contender in ordered
    ]


def places_of_entrants(
    contenders: Sequence[Contender], disqualified: Collection[str], *, is_revealed: bool
) -> list[Place]:
    """Return the board's order: baselines unranked among the entrants, the disqualified last."""
    entrants = by_entrant(contenders)
    baselines = entrants.pop(BASELINES, [])
    best, best_public = {}, {}
    for entrant, own in entrants.items():
        if not is_revealed:  # There is one order only, so one pass over a large board will do.
            best[entrant] = best_public[entrant] = best_of(own, by_public)
            continue
        finals = [contender for contender in own if contender.is_final]
        best[entrant] = best_of(finals or own, by_private)
        # A move counts from the last board that people saw, where there was one.
        shown = [contender for contender in own if contender.is_shown and not contender.is_leaked]
        best_public[entrant] = best_of(shown or own, by_public)

    competing = [contender for contender in best.values() if contender.entrant not in disqualified]
    rank = ranks(competing, by_private)
    public_rank = ranks([best_public[contender.entrant] for contender in competing], by_public)

    def place(contender: Contender) -> Place:
        if contender.spec_id not in rank:
            return Place(contender, None, None)
        return Place(
            contender,
            rank[contender.spec_id],
            public_rank.get(best_public[contender.entrant].spec_id),
        )

    excluded = [contender for contender in best.values() if contender.entrant in disqualified]
    return [
        place(contender)
        for contender in (*best_first(competing + baselines, by_private), *excluded)
    ]


class Sender(BaseModel):
    entrant: str
    spec: str


class IdenticalFiles(BaseModel):
    sent_by: list[Sender]  # in the order of sending


def identical_files(access: Access) -> list[IdenticalFiles] | None:
    """Return the files that several entrants sent. Only custodians are told: it is a hint."""
    if not (access.test_set.is_competition and Role.CUSTODIAN in access.roles):
        return None
    sent = (
        select(Submission.fingerprint)
        .join(Submission.spec)
        .where(Spec.test_set_id == access.test_set.id)
    )
    shared = sent.group_by(Submission.fingerprint).having(
        func.min(Spec.entrant) != func.max(Spec.entrant)
    )
    rows = access.session.execute(
        sent.add_columns(Spec.entrant, Spec.hash)
        .where(Submission.fingerprint.in_(shared.correlate(None)))
        .order_by(Submission.entry)
    )
    senders = defaultdict(list)
    for fingerprint, entrant, spec in rows:
        senders[fingerprint].append(Sender(entrant=entrant, spec=spec))
    return [IdenticalFiles(sent_by=sent_by) for sent_by in senders.values()]


class Line(BaseModel):
    rank: int | None = Field(
        description="Null if withheld, failed, leaked, disqualified or a baseline."
    )
    entrant: str
    spec: str | None = Field(description="A rival's is null until the reveal.")
    name: str | None = Field(description="A rival's is null.")
    scores: Scores | None
    withheld: Withheld | None = Field(default=None, exclude_if=is_none, description="Why.")
    private_scores: Scores | None = Field(default=None, exclude_if=is_none)
    look: int
    looks_used: int = Field(description="By its entrant.")
    overlaps_leader: bool | None = Field(description="Whether its interval overlaps the leader's.")
    public_rank: int | None = Field(default=None, exclude_if=is_none)
    move: int | None = Field(default=None, exclude_if=is_none, description="Places gained.")
    baseline: bool
    by_custodian: bool
    disqualified: str | None = Field(description="The reason.")
    metric_failed: bool = Field(description="The ranking metric could not be computed.")
    leak: Leak | None = Field(default=None, exclude_if=is_none)
    ran: Ran | None = Field(description="Null if the predictions were sent as a file.")
    scored_at: datetime


class Board(Page[Line]):
    test_set: str
    competition: bool
    revealed: bool
    metrics: list[str]
    metric: str = Field(description="The one that ranks.")
    better: Better
    ranked_by: Literal["scores", "private_scores"]
    on: Rows = Field(description="The rows that rank.")
    looks_used: int = Field(description="By all entrants together.")
    optimism: float | None = Field(
        description="What luck gives the best of that many equal models. Never subtract it."
    )
    identical_files: list[IdenticalFiles] | None = Field(default=None, exclude_if=is_none)


class BoardQuery(Paging):
    format: Literal["json", "csv"] = Field(default="json", description="CSV is never paged.")


def leaderboard(caller: Caller, name: str, paging: Paging) -> Board:
    with read(caller, name, Action.LEADERBOARD) as access:
        return board_of(access, paging)


def leaderboard_csv(caller: Caller, name: str) -> bytes:
    board = leaderboard(caller, name, Paging.model_construct(cursor=0, limit=sys.maxsize))
    return board_csv(board.model_dump(mode="json")).encode()


def board_of(access: Access, paging: Paging) -> Board:
    test_set, metric = access.test_set, access.test_set.metrics[0]
    is_revealed = test_set.revealed_at is not None
    contenders = contenders_of(access)
    disqualified = disqualified_entrants(access)
    looks = Counter(entrant for entrant, _ in {(row.entrant, row.look) for row in contenders})
    looks_used = looks.total() - looks[BASELINES]
    places = (
        places_of_entrants(contenders, disqualified, is_revealed=is_revealed)
        if test_set.is_competition
        else places_of_specs(contenders)
    )
    page = page_of(places, paging, lambda place: place)
    leaders = [place for place in places if place.rank == 1][:1]

    loaded = _load(access, [place.contender.spec_id for place in page.items + leaders])
    released = {spec_id: release_of(access, submission) for spec_id, submission in loaded.items()}
    leader = released[leaders[0].contender.spec_id] if leaders else Released()
    leading = _ranking_score(leader, metric["name"])
    by_private_rows = deciding_rows(test_set) == "private"

    def line(place: Place) -> Line:
        entrant, submission = place.contender.entrant, loaded[place.contender.spec_id]
        shown = released[submission.spec_id]
        score = None if place.contender.is_leaked else _ranking_score(shown, metric["name"])
        is_own = access.sees(entrant) or entrant == BASELINES
        public_rank = place.public_rank if by_private_rows else None
        return Line(
            rank=place.rank,
            entrant=entrant,
            spec=submission.spec.hash if is_own or is_revealed else None,
            name=submission.spec.name if is_own else None,
            scores=shown.scores,
            withheld=shown.withheld,
            private_scores=shown.private_scores,
            look=place.contender.look,
            looks_used=looks[entrant],
            overlaps_leader=_overlap(score, leading) if score and leading else None,
            public_rank=public_rank,
            move=public_rank - place.rank if public_rank and place.rank else None,
            baseline=entrant == BASELINES,
            by_custodian=submission.by_custodian,
            disqualified=disqualified.get(entrant),
            metric_failed=shown.has_failed,
            leak=leak_of(access, submission),
            ran=ran_of(submission),
            scored_at=submission.scored_at,
        )

    return Board(
        items=[line(place) for place in page.items],
        next_cursor=page.next_cursor,
        test_set=test_set.name,
        competition=test_set.is_competition,
        revealed=is_revealed,
        metrics=[metric["name"] for metric in test_set.metrics],
        metric=metric["name"],
        better=metric["better"],
        ranked_by="private_scores" if by_private_rows else "scores",
        on=deciding_rows(test_set),
        looks_used=looks_used,
        optimism=metrics.optimism(leading, looks_used) if leading else None,
        identical_files=identical_files(access),
    )


def _load(access: Access, spec_ids: list[int]) -> dict[int, Submission]:
    """Load the submissions of the lines that are shown, by spec id."""
    # As literals, since a whole board can have more lines than a query may have parameters.
    wanted = bindparam("wanted", spec_ids, expanding=True, literal_execute=True, type_=Integer)
    query = select(Submission).where(Submission.spec_id.in_(wanted))
    return {submission.spec_id: submission for submission in access.session.scalars(query)}


def _ranking_score(released: Released, metric: str) -> Score | None:
    return released.deciding[metric] if released.deciding and not released.has_failed else None


def _overlap(a: Score, b: Score) -> bool:
    return a.low <= b.high and b.low <= a.high
