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
    return [Place(it, rank.get(it.spec_id), public_rank.get(it.spec_id)) for it in ordered]


def places_of_entrants(
    contenders: Sequence[Contender], disqualified: Collection[str], *, is_revealed: bool
) -> list[Place]:
    """Baselines stand among the entrants without a rank, and the disqualified below all."""
    entrants = by_entrant(contenders)
    baselines = entrants.pop(BASELINES, [])
    standing, on_public = {}, {}
    for entrant, own in entrants.items():
        if not is_revealed:  # There is one order only, so one pass over a large board will do.
            standing[entrant] = on_public[entrant] = best_of(own, by_public)
            continue
        finals = [it for it in own if it.is_final]
        standing[entrant] = best_of(finals or own, by_private)
        # A move counts from the last board that people saw, where there was one.
        shown = [it for it in own if it.is_shown and not it.is_leaked]
        on_public[entrant] = best_of(shown or own, by_public)

    competing = [it for it in standing.values() if it.entrant not in disqualified]
    rank = ranks(competing, by_private)
    public_rank = ranks([on_public[it.entrant] for it in competing], by_public)

    def place(contender: Contender) -> Place:
        if contender.spec_id not in rank:
            return Place(contender, None, None)
        return Place(
            contender,
            rank[contender.spec_id],
            public_rank.get(on_public[contender.entrant].spec_id),
        )

    excluded = [it for it in standing.values() if it.entrant in disqualified]
    return [place(it) for it in (*best_first(competing + baselines, by_private), *excluded)]
