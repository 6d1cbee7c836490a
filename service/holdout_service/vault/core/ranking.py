"""Which submissions stand on a board, and in what order. It rests on released scores only."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from sqlalchemy import null, select, update

from holdout.protocol.actions import BASELINES
from holdout_service.store.schema import Look, Submission
from holdout_service.vault.core import ranking
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.entrants import (
    finals_by_entrant,
)
from holdout_service.vault.core.leaks import loses_rank
from holdout_service.vault.core.release import FAILED, RELEASE_FLAGS, releases


class Contender(NamedTuple):
    """As little of a submission as ranking needs.

    A signed score is the first metric's value with higher as better, or None while withheld.
    """

    spec_id: int
    turn: int  # in the order of sending, where a job counts when it was queued
    entrant: str
    look: int
    is_final: bool
    is_shown: bool
    is_leaked: bool  # too much for a rank
    signed_score: float | None
    private_signed_score: float | None


RankBy = Callable[[Contender], float | None]


def by_public(contender: Contender) -> float | None:
    return contender.signed_score


def by_private(contender: Contender) -> float | None:
    """Return the private score, or the public one where there is none or it is not revealed."""
    return (
        contender.signed_score
        if contender.private_signed_score is None
        else contender.private_signed_score
    )


def contenders_of(access: Access) -> list[Contender]:
    """Return every submission to the set, in the order of sending."""
    is_revealed = access.test_set.revealed_at is not None
    # Each score that is fetched is decrypted.
    private = Look.private_signed_score if is_revealed else null()
    query = (
        select(Submission.spec_id, Look.entrant, Look.number, Submission.is_final)
        .add_columns(Look.signed_score, private, Submission.leak, *RELEASE_FLAGS)
        .join(Submission.look)
        .where(Look.test_set_id == access.test_set.id)
        .order_by(Submission.scored_at, Submission.entry)
    )
    contenders: list[Contender] = []
    by_flags: dict[tuple[bool, ...], tuple[bool, bool]] = {}  # Many rows, and few kinds of them.
    # In batches: with all rows alive at once, the garbage collector costs more than decrypting.
    for row in chain.from_iterable(access.session.connection().execute(query).partitions(100)):
        spec_id, entrant, look, is_final, signed_score, private_signed_score, leak = row[:7]
        if (flags_of_row := row[7:]) not in by_flags:
            by_flags[flags_of_row] = releases(access, row), row.is_shown
        is_released, is_shown = by_flags[flags_of_row]
        signed_scores = (signed_score, private_signed_score) if is_released else (None, None)
        flags = is_final, is_shown, loses_rank(leak)
        turn = len(contenders)
        contenders.append(Contender(spec_id, turn, entrant, look, *flags, *signed_scores))
    return contenders


def by_entrant(contenders: Sequence[Contender]) -> dict[str, list[Contender]]:
    grouped = defaultdict(list)
    for contender in contenders:
        grouped[contender.entrant].append(contender)
    return grouped


def _sort_key(rank_by: RankBy) -> Callable[[Contender], tuple[bool, bool, float, int]]:
    """Sort best first and ties by age. Withheld scores follow, and leaked ones come last."""

    def order(contender: Contender) -> tuple[bool, bool, float, int]:
        value = rank_by(contender)
        return contender.is_leaked, value is None, -(value or 0.0), contender.turn

    return order


def best_first(contenders: Iterable[Contender], rank_by: RankBy) -> list[Contender]:
    return sorted(contenders, key=_sort_key(rank_by))


def best_of(contenders: Iterable[Contender], rank_by: RankBy) -> Contender:
    return min(contenders, key=_sort_key(rank_by))


def ranks(contenders: Sequence[Contender], rank_by: RankBy) -> dict[int, int]:
    """Return ranks by spec id. Equal scores share one, and the next skips: 1, 1, 3."""
    first_with: dict[float, int] = {}
    return {
        contender.spec_id: first_with.setdefault(value, place)
        for place, contender in enumerate(best_first(contenders, rank_by), start=1)
        if (value := rank_by(contender)) is not None and value != FAILED and not contender.is_leaked
    }


def settle_finals(access: Locked) -> dict[str, list[str]]:
    """Fix the finals at the reveal, and return them by entrant."""
    if not access.test_set.is_competition:
        return {}
    entrants = ranking.by_entrant(ranking.contenders_of(access))
    entrants.pop(BASELINES, None)
    changes = []
    for own in entrants.values():
        finals = _finals_among(own, access.test_set.finals)
        changed = [contender for contender in own if contender.is_final != (contender in finals)]
        changes += [
            {"spec_id": contender.spec_id, "is_final": not contender.is_final}
            for contender in changed
        ]
    if changes:
        access.session.execute(update(Submission), changes)
    return finals_by_entrant(access)


def _finals_among(own: list[ranking.Contender], allowed: int) -> list[ranking.Contender]:
    """Return an entrant's picks, or else its best public scores, without held or leaked ones."""
    released = [
        contender
        for contender in own
        if contender.signed_score is not None and not contender.is_leaked
    ]
    if picked := [contender for contender in released if contender.is_final]:
        return picked
    # Known predictions share a look, and must not take up two finals.
    earliest = {contender.look: contender for contender in reversed(released)}
    return ranking.best_first(earliest.values(), ranking.by_public)[:allowed]
