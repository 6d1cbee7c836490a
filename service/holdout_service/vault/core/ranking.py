"""Which submissions stand on a board, and in what order. It rests on released scores only."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from sqlalchemy import null, select

from holdout_service.store.schema import Look, Submission
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.leaked_scores import loses_rank
from holdout_service.vault.core.release import FAILED, GATES, releases


class Contender(NamedTuple):
    """As little of a submission as ranking needs.

    A merit is the first metric's value, signed so that higher is better, or None while withheld.
    """

    spec_id: int
    entry: int  # its index in the log
    entrant: str
    look: int
    is_final: bool
    is_shown: bool
    is_leaked: bool  # too much for a rank
    merit: float | None
    private_merit: float | None


Merit = Callable[[Contender], float | None]


def by_public(contender: Contender) -> float | None:
    return contender.merit


def by_private(contender: Contender) -> float | None:
    """Falls back to the public merit where there are no private rows, or none revealed."""
    return contender.merit if contender.private_merit is None else contender.private_merit


def contenders_of(access: Access) -> list[Contender]:
    """Every submission to the set, in the order of scoring."""
    is_revealed = access.test_set.revealed_at is not None
    # Each merit that is fetched is decrypted.
    private = Look.private_merit if is_revealed else null()
    query = (
        select(Submission.spec_id, Submission.entry, Look.entrant, Look.number, Submission.is_final)
        .add_columns(Look.merit, private, Submission.leak, *GATES)
        .join(Submission.look)
        .where(Look.test_set_id == access.test_set.id)
        .order_by(Submission.entry)
    )
    contenders = []
    verdicts: dict[tuple[bool, ...], tuple[bool, bool]] = {}  # Many rows, and few kinds of them.
    # In batches: with all rows alive at once, the garbage collector costs more than decrypting.
    for row in chain.from_iterable(access.session.connection().execute(query).partitions(100)):
        spec_id, entry, entrant, look, is_final, merit, private_merit, leak = row[:8]
        if (gates := row[8:]) not in verdicts:
            verdicts[gates] = releases(access, row), row.is_shown
        is_released, is_shown = verdicts[gates]
        merits = (merit, private_merit) if is_released else (None, None)
        flags = is_final, is_shown, loses_rank(leak)
        contenders.append(Contender(spec_id, entry, entrant, look, *flags, *merits))
    return contenders


def by_entrant(contenders: Sequence[Contender]) -> dict[str, list[Contender]]:
    grouped = defaultdict(list)
    for contender in contenders:
        grouped[contender.entrant].append(contender)
    return grouped


def _order(merit: Merit) -> Callable[[Contender], tuple[bool, bool, float, int]]:
    """Among equal merits the earlier submission comes first. Withheld ones follow, then leaked."""

    def order(contender: Contender) -> tuple[bool, bool, float, int]:
        value = merit(contender)
        return contender.is_leaked, value is None, -(value or 0.0), contender.entry

    return order


def best_first(contenders: Iterable[Contender], merit: Merit) -> list[Contender]:
    return sorted(contenders, key=_order(merit))


def best_of(contenders: Iterable[Contender], merit: Merit) -> Contender:
    return min(contenders, key=_order(merit))


def ranks(contenders: Sequence[Contender], merit: Merit) -> dict[int, int]:
    """Ranks by spec id. Equal scores share one, and the next skips: 1, 1, 3."""
    first_with: dict[float, int] = {}
    return {
        contender.spec_id: first_with.setdefault(value, place)
        for place, contender in enumerate(best_first(contenders, merit), start=1)
        if (value := merit(contender)) is not None and value != FAILED and not contender.is_leaked
    }
