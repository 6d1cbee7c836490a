"""Amending: a set never changes, so other labels or settings make a successor in its place."""

from functools import partial

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.merkle import root_of
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG, frontier_of, lock_log
from holdout_service.messages import Refusal
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import Locked, admit_locked, peek
from holdout_service.vault.core.contents import stored_predictions
from holdout_service.vault.core.lineage import require_latest
from holdout_service.vault.core.overview import Sealed, describe
from holdout_service.vault.sealing.amending.drafting import Draft, draft_successor
from holdout_service.vault.sealing.amending.inheriting import inherit
from holdout_service.vault.sealing.amending.settings import AmendSettings
from holdout_service.vault.sealing.creation import create, keep_contents
from holdout_service.vault.sealing.retries import is_retry, replay, request_fingerprint


def amend(caller: Caller, name: str, settings: AmendSettings, fixes: bytes | None) -> Sealed:
    caller.require_whole_vault()
    request = request_fingerprint(caller, settings, [name.encode(), fixes])
    with peek(caller, name, Action.AMEND) as access:
        is_repeat = is_retry(access.session, settings.name, request)
    if is_repeat:
        return replay(caller, settings.name)

    # The slow part holds no lock.
    try:
        draft = draft_successor(caller, name, settings, fixes)
    except Refusal:
        # The same request may have won a race meanwhile.
        with peek(caller, name, Action.AMEND) as access:
            if not is_retry(access.session, settings.name, request):
                raise
        return replay(caller, settings.name)
    carrier = draft.carrier
    rescored = {
        look.id: carrier.rescore(
            draft.successor, carrier.carry(stored_predictions(caller, draft.old, look))
        )
        for look in draft.looks
    }

    with caller.locked(after=VAULT_LOG) as tx:
        old = admit_locked(tx, tx.session.get_one(TestSet, draft.old.id))
        if not is_retry(tx.session, settings.name, request):
            require_latest(old)
            new = _take_over(old, draft, request, settings.reason)
            inherit(old, new, carrier, rescored, draft.dropped)
            return Sealed(**dict(describe(new)), replayed=False)
        old.log(outcome=Outcome.REPLAYED)
    return replay(caller, settings.name)


def _take_over(old: Locked, draft: Draft, request: bytes, reason: str) -> Locked:
    """Each log names the other, and the new one pins the history that it inherits."""
    head, successor = old.tx.head, draft.successor_of(old.test_set)
    root = root_of(frontier_of(head).subtrees)
    amends = {"id": old.test_set.id, "size": head.size, "root": root.hex(), "reason": reason}
    old.test_set.amended_at, old.test_set.is_linked = old.now, True
    new = create(old.tx, successor, request, partial(keep_contents, draft.prepared), amends)
    old.log({"successor": successor.id, "reason": reason})
    vault = old.tx.also(lock_log(old.session, VAULT_LOG))
    vault.log({"test_set": successor.name}, action=Action.SEAL)
    return new
