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
from holdout_service.vault.core.release import FAILED, GATES, releases


class Contender(NamedTuple):
    """As little of a submission as ranking needs.

    A signed score is the first metric's value with higher as better, or None while withheld.
    """

    spec_id: int
    entry: int  # its index in the log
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
    """Falls back to the public score where there are no private rows, or none revealed."""
    return (
        contender.signed_score
        if contender.private_signed_score is None
        else contender.private_signed_score
    )


def contenders_of(access: Access) -> list[Contender]:
    """Every submission to the set, in the order of scoring."""
    is_revealed = access.test_set.revealed_at is not None
    # Each score that is fetched is decrypted.
    private = Look.private_signed_score if is_revealed else null()
    query = (
        select(Submission.spec_id, Submission.entry, Look.entrant, Look.number, Submission.is_final)
        .add_columns(Look.signed_score, private, Submission.leak, *GATES)
        .join(Submission.look)
        .where(Look.test_set_id == access.test_set.id)
        .order_by(Submission.entry)
    )
    contenders = []
    verdicts: dict[tuple[bool, ...], tuple[bool, bool]] = {}  # Many rows, and few kinds of them.
    # In batches: with all rows alive at once, the garbage collector costs more than decrypting.
    for row in chain.from_iterable(access.session.connection().execute(query).partitions(100)):
        spec_id, entry, entrant, look, is_final, signed_score, private_signed_score, leak = row[:8]
        if (gates := row[8:]) not in verdicts:
            verdicts[gates] = releases(access, row), row.is_shown
        is_released, is_shown = verdicts[gates]
        signed_scores = (signed_score, private_signed_score) if is_released else (None, None)
        flags = is_final, is_shown, loses_rank(leak)
        contenders.append(Contender(spec_id, entry, entrant, look, *flags, *signed_scores))
    return contenders


def by_entrant(contenders: Sequence[Contender]) -> dict[str, list[Contender]]:
    grouped = defaultdict(list)
    for contender in contenders:
        grouped[contender.entrant].append(contender)
    return grouped


def _order(signed_score: RankBy) -> Callable[[Contender], tuple[bool, bool, float, int]]:
    """Among equal scores the earlier submission comes first. Withheld ones follow, then leaked."""

    def order(contender: Contender) -> tuple[bool, bool, float, int]:
        value = signed_score(contender)
        return contender.is_leaked, value is None, -(value or 0.0), contender.entry

    return order


def best_first(contenders: Iterable[Contender], signed_score: RankBy) -> list[Contender]:
    return sorted(contenders, key=_order(signed_score))


def best_of(contenders: Iterable[Contender], signed_score: RankBy) -> Contender:
    return min(contenders, key=_order(signed_score))


def ranks(contenders: Sequence[Contender], signed_score: RankBy) -> dict[int, int]:
    """Ranks by spec id. Equal scores share one, and the next skips: 1, 1, 3."""
    first_with: dict[float, int] = {}
    return {
        contender.spec_id: first_with.setdefault(value, place)
        for place, contender in enumerate(best_first(contenders, signed_score), start=1)
        if (value := signed_score(contender)) is not None
        and value != FAILED
        and not contender.is_leaked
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
        changed = [it for it in own if it.is_final != (it in finals)]
        changes += [{"spec_id": it.spec_id, "is_final": not it.is_final} for it in changed]
    if changes:
        access.session.execute(update(Submission), changes)
    return finals_by_entrant(access)


def _finals_among(own: list[ranking.Contender], allowed: int) -> list[ranking.Contender]:
    """An entrant's picks, or else its best public scores. A held or leaked one is neither."""
    released = [it for it in own if it.signed_score is not None and not it.is_leaked]
    if picked := [it for it in released if it.is_final]:
        return picked
    # Known predictions share a look, and must not take up two finals.
    earliest = {it.look: it for it in reversed(released)}
    return ranking.best_first(earliest.values(), ranking.by_public)[:allowed]
