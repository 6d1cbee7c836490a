"""What must hold before each action, besides the caller's role.

Use cases make these checks, and pages and commands take their buttons and reasons from them.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal

from sqlalchemy import select

from holdout.protocol.actions import Action, Role, roles_for
from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout_service.messages import Refusal, refused
from holdout_service.store.schema import Spec
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.budget import require_looks
from holdout_service.vault.core.entrants import require_competition, require_qualified
from holdout_service.vault.core.gates import require_later_scores, require_promoter, require_shared
from holdout_service.vault.core.hidden import (
    refuse_sent_file,
    require_examples,
    require_inputs_free,
    require_searchable,
)
from holdout_service.vault.core.jobs import require_no_job
from holdout_service.vault.core.lineage import (
    require_custody_of_latest,
    require_latest,
    require_lineage_retired,
    require_rows_current,
    require_successor_closed,
    require_successor_revealed,
)
from holdout_service.vault.core.plans import require_no_ladder
from holdout_service.vault.core.release import awaits_reveal
from holdout_service.vault.core.state import (
    State,
    is_closed_for_good,
    require_begun,
    require_changeable,
    require_open,
    state_of,
)

Part = Literal["train", "dev", "folds"]


def require_can_submit(access: Access) -> None:
    require_open(access)
    require_qualified(access)


def require_served(access: Access) -> None:
    """Refuse unless the set has opened, and still serves its rows to the caller."""
    require_begun(access)
    require_rows_current(access)


def require_inputs(access: Access) -> None:
    require_served(access)
    _require_sealed_with_inputs(access)
    require_inputs_free(access)


def _require_sealed_with_inputs(access: Access) -> None:
    if "inputs" not in access.test_set.tables:
        raise Refusal(
            Code.NOT_FOUND,
            f"{access.test_set.name} was sealed without inputs. Get the test rows from its "
            "custodian; the template lists their ids.",
            cause="no_inputs",
        )


def require_part(access: Access, which: Part) -> None:
    test_set = access.test_set
    if which in test_set.tables:
        return
    why = "was split without one" if test_set.split else "was sealed, not split"
    raise Refusal(
        Code.NOT_FOUND,
        f"{test_set.name} has no {which} table, since it {why}. "
        "To get one, split a table into a new set.",
        options=[run("split")],
        cause="no_part",
    )


def require_labels_free(access: Access) -> None:
    name = access.test_set.name
    if not access.test_set.retired_at:
        steps = ["retire"] if is_closed_for_good(access.test_set) else ["close", "retire"]
        raise Refusal(
            Code.NOT_ALLOWED,
            f"Labels leave the vault only once their set is retired. To end {name} for good, "
            f"{' and then '.join(steps)} it.",
            options=[run("close", name) if "close" in steps else run("retire", name)],
            cause="not_retired",
        )
    require_lineage_retired(access)
    require_custody_of_latest(access)


def _withholds_inputs(access: Access) -> bool:
    """Return whether the caller must freeze first, so that test rows cannot shape a pipeline."""
    test_set = access.test_set
    can_score = access.entrant is not None and not is_closed_for_good(test_set)
    return can_score and not test_set.is_competition


def spec_for_inputs(access: Access) -> str | None:
    """Return the caller's latest spec where the inputs need one, and refuse if there is none."""
    if not _withholds_inputs(access):
        return None
    test_set = access.test_set
    own = select(Spec.hash).where(
        Spec.test_set_id == test_set.id, Spec.frozen_by == access.caller.name
    )
    latest = access.session.scalar(own.order_by(Spec.id.desc()).limit(1))
    if latest is None:
        advice, options = "Freeze it first, or name a frozen spec.", [run("freeze", test_set.name)]
        if state_of(test_set, access.now) is State.CLOSED:
            advice, options = "Name a frozen spec, or wait for a custodian to close the set.", []
        raise Refusal(
            Code.NOT_ALLOWED,
            f"The inputs of {test_set.name} are withheld until your pipeline is frozen, so that "
            f"they cannot shape it. {advice}",
            options=options,
        )
    return latest


def _require_comparable(access: Access) -> None:
    test_set, layout = access.test_set, access.test_set.layout
    if not (layout.get("id_columns") or layout.get("group") or "inputs" in test_set.tables):
        message = f"{test_set.name} has no ids, inputs or groups, so there is nothing to compare."
        raise refused("nothing_to_compare", message)


Check = Callable[[Access], object]  # raises a Refusal, and changes nothing


def _require_closable(access: Access) -> None:
    if not access.test_set.closed_at:
        require_successor_closed(access)


def _require_revealable(access: Access) -> None:
    if not access.test_set.revealed_at:
        _require_ended(access)
        require_successor_revealed(access)
        require_no_job(access)


def _require_retirable(access: Access) -> None:
    name = access.test_set.name
    _require_ended(access)
    require_no_job(access)
    if awaits_reveal(access.test_set):
        raise Refusal(
            Code.CONFLICT,
            f"{name} has not been revealed, and its labels would give away what is withheld. "
            "Reveal it first.",
            options=[run("reveal", name)],
        )


def _require_ended(access: Access) -> None:
    name = access.test_set.name
    if state_of(access.test_set, access.now) in (State.UPCOMING, State.OPEN):
        message = f"{name} has not closed yet. Close it first."
        raise Refusal(Code.CONFLICT, message, options=[run("close", name)])
    _require_closable(access)


def _require_changeable(access: Access) -> None:
    require_changeable(access.test_set)


def _require_amendable(access: Access) -> None:
    access.caller.require_whole_vault()
    require_latest(access)
    require_no_job(access)


def _has_part(part: Part) -> Check:
    return partial(require_part, which=part)


# The actions that depend on more than a role. What a request holds may still be refused.
_CHECKS: dict[Action, tuple[Check, ...]] = {
    Action.FETCH_TEMPLATE: (require_served,),
    Action.FETCH_INPUTS: (require_inputs, spec_for_inputs),
    Action.FETCH_EXAMPLES: (require_served, require_examples),
    Action.FETCH_TRAIN: (require_served, _has_part("train")),
    Action.FETCH_DEV: (require_served, _has_part("dev")),
    Action.FETCH_FOLDS: (require_served, _has_part("folds")),
    Action.FETCH_LABELS: (require_labels_free,),
    Action.CHECK: (require_served,),
    Action.CHECK_DEV: (require_served, _has_part("dev")),
    Action.CHECK_LEAKS: (require_served, _require_comparable, require_searchable),
    Action.FREEZE: (require_can_submit,),
    Action.SUBMIT: (refuse_sent_file, require_can_submit),
    Action.QUEUE_JOB: (require_can_submit, _require_sealed_with_inputs),
    Action.QUEUE_DEV_JOB: (require_served, _require_sealed_with_inputs, _has_part("dev")),
    Action.PLAN: (require_can_submit, require_no_ladder, partial(require_looks, needed=1)),
    Action.PICK: (partial(require_competition, what="finals"), require_can_submit),
    Action.SET_GATE: (require_shared, require_later_scores),
    Action.PROMOTE: (require_shared, require_promoter),
    Action.RESCHEDULE: (_require_changeable,),
    Action.TOP_UP: (_require_changeable,),
    Action.DISQUALIFY: (partial(require_competition, what="separate entrants"),),
    Action.AMEND: (_require_amendable,),
    Action.CLOSE: (_require_closable,),
    Action.REVEAL: (_require_revealable,),
    Action.RETIRE: (_require_retirable,),
}


def require_preconditions(access: Access, action: Action) -> None:
    for check in _CHECKS[action]:
        check(access)


def allowed_and_refused(access: Access) -> tuple[list[Action], dict[Action, str]]:
    """Return which actions of the caller's roles would pass now, and why the others would not."""
    reasons: dict[Check, str | None] = {}
    allowed, refused = [], {}
    for action, checks in _checks_for(access.roles):
        for check in checks:
            if check not in reasons:
                reasons[check] = _why_refused(check, access)
            if why := reasons[check]:
                refused[action] = why
                break
        else:
            allowed.append(action)
    return allowed, refused


@cache
def _checks_for(roles: frozenset[Role]) -> list[tuple[Action, tuple[Check, ...]]]:
    return [(action, checks) for action, checks in _CHECKS.items() if roles_for(action) & roles]


def _why_refused(check: Check, access: Access) -> str | None:
    try:
        check(access)
    except Refusal as refusal:
        return refusal.message
    return None
