"""Which submissions stand on a board, and in what order. It rests on released scores only."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from holdout_service.store.schema import Look, Submission
from holdout_service.vault.access import Access
from holdout_service.vault.scores.release import GATES, releases

# The merit of a look whose first metric could not be computed. Its 0 may look like the best loss.
FAILED = -sys.float_info.max


class Runner(NamedTuple):
    """As little of a submission as ranking needs. A merit that is withheld is None."""

    spec_id: int
    entry: int
    entrant: str
    look: int
    is_final: bool
    is_shown: bool
    merit: float | None
    private_merit: float | None


Merit = Callable[[Runner], float | None]


def by_public(runner: Runner) -> float | None:
    return runner.merit


def by_private(runner: Runner) -> float | None:
    """Falls back to the public merit where there are no private rows, or none revealed."""
    return runner.merit if runner.private_merit is None else runner.private_merit


def runners_of(access: Access) -> list[Runner]:
    """Every submission to the set, in the order of scoring."""
    is_revealed = access.test_set.revealed_at is not None
    query = (
        select(Submission.spec_id, Submission.entry, Look.entrant, Look.number, Submission.is_final)
        .add_columns(Look.merit, Look.private_merit, *GATES)
        .join(Submission.look)
        .where(Look.test_set_id == access.test_set.id)
        .order_by(Submission.entry)
    )
    runners = []
    verdicts: dict[tuple[bool, ...], tuple[bool, bool]] = {}  # Many rows, and few kinds of them.
    for row in access.session.connection().execute(query).all():
        spec_id, entry, entrant, look, is_final, merit, private_merit = row[:7]
        if (gates := row[7:]) not in verdicts:
            verdicts[gates] = releases(access, row), row.is_shown
        is_released, is_shown = verdicts[gates]
        merits = (merit, private_merit if is_revealed else None) if is_released else (None, None)
        runners.append(Runner(spec_id, entry, entrant, look, is_final, is_shown, *merits))
    return runners


def by_entrant(runners: Sequence[Runner]) -> dict[str, list[Runner]]:
    grouped = defaultdict(list)
    for runner in runners:
        grouped[runner.entrant].append(runner)
    return grouped


def _order(merit: Merit) -> Callable[[Runner], tuple[bool, float, int]]:
    """Among equal merits the earlier submission comes first, and withheld ones come last."""

    def order(runner: Runner) -> tuple[bool, float, int]:
        value = merit(runner)
        return value is None, -(value or 0.0), runner.entry

    return order


def best_first(runners: Iterable[Runner], merit: Merit) -> list[Runner]:
    return sorted(runners, key=_order(merit))


def best_of(runners: Iterable[Runner], merit: Merit) -> Runner:
    return min(runners, key=_order(merit))


def ranks(runners: Sequence[Runner], merit: Merit) -> dict[int, int]:
    """Ranks by spec id. Equal scores share one, and the next skips: 1, 1, 3."""
    first_with: dict[float, int] = {}
    return {
        runner.spec_id: first_with.setdefault(value, place)
        for place, runner in enumerate(best_first(runners, merit), start=1)
        if (value := merit(runner)) is not None and value != FAILED
    }
