"""The order of a board: a place per spec on a shared set, and per entrant in a competition."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from holdout.protocol.actions import BASELINES
from holdout_service.vault.core.ranking import (
    Contender,
    best_first,
    best_of,
    by_entrant,
    by_private,
    by_public,
    ranks,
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
