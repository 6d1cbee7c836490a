"""What a caller can do with a set now, by the very checks that the use cases make.

Pages and commands take their buttons, next steps and reasons from here.
"""

from collections.abc import Callable
from functools import cache, partial

from holdout.protocol.actions import Action, roles_for
from holdout.protocol.codes import Code
from holdout_service.messages import Refusal
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.disqualify import require_qualified
from holdout_service.vault.core.entrants import require_competition
from holdout_service.vault.core.lineage import (
    require_latest,
    require_successor_closed,
    require_successor_revealed,
)
from holdout_service.vault.core.plan_progress import require_looks, require_no_ladder
from holdout_service.vault.core.release import awaits_reveal
from holdout_service.vault.core.state import (
    State,
    require_changeable,
    require_open,
    state_of,
)
from holdout_service.vault.custody import downloads
from holdout_service.vault.submissions.leak_check import require_comparable

Check = Callable[[Access], object]  # raises a Refusal, and changes nothing


def require_closable(access: Access) -> None:
    if not access.test_set.closed_at:
        require_successor_closed(access)


def require_revealable(access: Access) -> None:
    if not access.test_set.revealed_at:
        _require_ended(access)
        require_successor_revealed(access)


def require_retirable(access: Access) -> None:
    name = access.test_set.name
    _require_ended(access)
    if awaits_reveal(access.test_set):
        raise Refusal(
            Code.CONFLICT,
            f"{name} has not been revealed, and its labels would give away what is withheld. "
            f"Reveal it first (`holdout reveal {name}`).",
        )


def _require_ended(access: Access) -> None:
    name = access.test_set.name
    if state_of(access.test_set, access.now) in (State.UPCOMING, State.OPEN):
        message = f"{name} has not closed yet. Close it first (`holdout close {name}`)."
        raise Refusal(Code.CONFLICT, message)
    require_closable(access)


def _is_changeable(access: Access) -> None:
    require_changeable(access.test_set)


def _is_amendable(access: Access) -> None:
    access.caller.require_whole_vault()
    require_latest(access)


def _has_part(part: downloads.Part) -> Check:
    return partial(downloads.require_part, which=part)


_WELCOME = (require_open, require_qualified)

# The actions that depend on more than a role. What a request holds may still be refused.
_CHECKS: dict[Action, tuple[Check, ...]] = {
    Action.FETCH_TEMPLATE: (downloads.require_served,),
    Action.FETCH_INPUTS: (downloads.require_inputs, downloads.spec_for_inputs),
    Action.FETCH_TRAIN: (downloads.require_served, _has_part("train")),
    Action.FETCH_DEV: (downloads.require_served, _has_part("dev")),
    Action.FETCH_FOLDS: (downloads.require_served, _has_part("folds")),
    Action.FETCH_LABELS: (downloads.require_labels_free,),
    Action.CHECK: (downloads.require_served,),
    Action.CHECK_DEV: (downloads.require_served, _has_part("dev")),
    Action.CHECK_LEAKS: (downloads.require_served, require_comparable),
    Action.FREEZE: _WELCOME,
    Action.SUBMIT: _WELCOME,
    Action.PLAN: (*_WELCOME, require_no_ladder, partial(require_looks, needed=1)),
    Action.PICK: (partial(require_competition, what="finals"), *_WELCOME),
    Action.RESCHEDULE: (_is_changeable,),
    Action.TOP_UP: (_is_changeable,),
    Action.DISQUALIFY: (partial(require_competition, what="separate entrants"),),
    Action.AMEND: (_is_amendable,),
    Action.CLOSE: (require_closable,),
    Action.REVEAL: (require_revealable,),
    Action.RETIRE: (require_retirable,),
}


def allowed_and_refused(access: Access) -> tuple[list[Action], dict[Action, str]]:
    """Of the actions that the caller's roles cover: those that pass, and why each other fails."""

    @cache
    def reason(check: Check) -> str | None:
        try:
            check(access)
        except Refusal as refusal:
            return refusal.message
        return None

    reasons = {
        action: next(filter(None, map(reason, checks)), None)
        for action, checks in _CHECKS.items()
        if roles_for(action) & access.roles
    }
    allowed = [action for action, why in reasons.items() if why is None]
    return allowed, {action: why for action, why in reasons.items() if why}
