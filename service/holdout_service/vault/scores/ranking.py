"""Which submissions stand on a board, and in what order. It rests on released scores only."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from holdout_service.store.schema import Look, Submission
from holdout_service.vault.access import Access
from holdout_service.vault.scores.release import is_released


class Runner(NamedTuple):
    """As little of a submission as ranking needs. A merit that is withheld is None."""

    spec_id: int
    entrant: str
    look: int
    is_final: bool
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
    test_set = access.test_set
    is_revealed = test_set.revealed_at is not None
    query = (
        select(Submission.spec_id, Look.entrant, Look.number, Submission.is_final)
        .add_columns(Look.merit, Look.private_merit, Look.is_shown, Look.is_held)
        .join(Submission.look)
        .where(Look.test_set_id == test_set.id)
        .order_by(Submission.entry)
    )
    return [
        Runner(*row[:4], row.merit, row.private_merit if is_revealed else None)  # type: ignore[call-arg]
        if is_released(test_set, row)
        else Runner(*row[:4], None, None)  # type: ignore[call-arg]
        for row in access.session.connection().execute(query)
    ]


def by_entrant(runners: Sequence[Runner]) -> dict[str, list[Runner]]:
    grouped = defaultdict(list)
    for runner in runners:
        grouped[runner.entrant].append(runner)
    return grouped


def best_first(runners: Sequence[Runner], merit: Merit) -> list[Runner]:
    """Equal merits keep their order, and withheld ones come last in theirs."""

    def order(runner: Runner) -> tuple[bool, float]:
        value = merit(runner)
        return value is None, -(value or 0.0)

    return sorted(runners, key=order)


def ranks(runners: Sequence[Runner], merit: Merit) -> dict[int, int]:
    """Ranks by spec id. Equal scores share one, and the next skips: 1, 1, 3."""
    first_with: dict[float, int] = {}
    return {
        runner.spec_id: first_with.setdefault(value, place)
        for place, runner in enumerate(best_first(runners, merit), start=1)
        if (value := merit(runner)) is not None
    }
