"""What a page offers to whom. It only spares people a refusal: the use cases decide."""

from collections.abc import Iterable

from holdout.protocol.actions import Role
from holdout_service.messages import Note
from holdout_service.metrics import Score
from holdout_service.vault.core.overview import TestSetInfo
from holdout_service.vault.core.release import has_reveal
from holdout_service.vault.core.results import Result
from holdout_service.vault.results.board import Board, Line
from holdout_service.vault.sealing.sets import TestSetSummary


def has_budget(info: TestSetInfo | TestSetSummary) -> bool:
    """A competition's custodian has looks too, but only for baselines."""
    return info.looks_left is not None and (not info.competition or Role.SUBMITTER in info.roles)


def withholds_scores(info: TestSetInfo) -> bool:
    return has_reveal(info.competition, info.private_rows, info.release)


def worth_a_warning(notes: Iterable[Note]) -> list[Note]:
    """What was inferred stands in the table of rules, and needs no note beside it."""
    return [it for it in notes if it.code not in ("columns_inferred", "task_inferred")]


def deciding(scored: Line | Result, board: Board) -> Score | None:
    """The score by which the board ranks."""
    scores: dict[str, Score] | None = getattr(scored, board.ranked_by)
    return (scores or {}).get(board.metric)
