"""Scores on the dev rows. They are free, and counted, since a dev set wears too."""

from sqlalchemy import func, select

from holdout.protocol.actions import Action, Outcome
from holdout_service import datasets, metrics
from holdout_service.messages import Note
from holdout_service.metrics import Predicted, Score
from holdout_service.store.schema import Entry, TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.scoring import pinned_metrics


def dev_scores(
    test_set: TestSet, answers: datasets.Answers, predicted: Predicted
) -> tuple[dict[str, Score], list[Note]]:
    """Anyone on the set can download the dev labels, so nothing is withheld or made coarse."""
    truth = answers.truth
    supported = [it for it in pinned_metrics(test_set) if not metrics.unsupported(it, truth)]
    scored = metrics.score(supported, truth, predicted)
    return {
        metric.name: metrics.rounded(scored.estimates[metric.name], metric, test_set.digits)
        for metric in supported
        if metric.name in scored.estimates
    }, scored.notes


def dev_checks(access: Access) -> int | None:
    """How often the dev rows were scored in any version, by those whom the caller may know of."""
    if "dev" not in access.test_set.tables:
        return None
    query = select(func.count()).where(
        Entry.log_id.in_([version.id for version in lineage(access.session, access.test_set)]),
        Entry.action == Action.CHECK_DEV,
        Entry.outcome == Outcome.OK,
    )
    if not access.oversees:
        query = query.where(Entry.entrant == access.entrant)
    return access.session.scalars(query).one()
