"""Amending: a set never changes, so other labels or settings make a successor in its place."""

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
from holdout_service.vault.sealing.creation import create, is_retry, replay, request_fingerprint
from holdout_service.vault.sealing.settings import AmendSettings


def amend(caller: Caller, name: str, settings: AmendSettings, fixes: bytes | None) -> Sealed:
    caller.require_whole_vault()
    request = request_fingerprint(caller, settings, [name.encode(), fixes])

    def has_succeeded() -> bool:
        with peek(caller, name, Action.AMEND) as access:
            return is_retry(access.session, settings.name, request)

    if has_succeeded():
        return replay(caller, settings.name)

    # 1. Check and prepare the successor, with no lock held.
    try:
        draft = draft_successor(caller, name, settings, fixes)
    except Refusal:
        if not has_succeeded():  # The same request may have won a race meanwhile.
            raise
        return replay(caller, settings.name)

    # 2. Score the stored predictions under its rules.
    converter = draft.converter
    rescored = {
        look.id: converter.rescore(
            draft.successor, converter.convert(stored_predictions(caller, draft.old, look))
        )
        for look in draft.looks
    }

    # 3. Store it with all that it inherits, under the locks of the vault and the old set.
    with caller.locked(after=VAULT_LOG) as tx:
        old = admit_locked(tx, tx.session.get_one(TestSet, draft.old.id))
        if not is_retry(tx.session, settings.name, request):
            require_latest(old)
            new = _take_over(old, draft, request, settings.reason)
            inherit(old, new, converter, rescored, draft.dropped)
            return Sealed(**dict(describe(new)), replayed=False)
        old.log(outcome=Outcome.REPLAYED)
    return replay(caller, settings.name)


def _take_over(old: Locked, draft: Draft, request: bytes, reason: str) -> Locked:
    """Store the successor. Each log names the other, and the new one pins the old one's root."""
    head, successor = old.tx.head, draft.successor_of(old.test_set)
    root = root_of(frontier_of(head).subtrees)
    amends = {"id": old.test_set.id, "size": head.size, "root": root.hex(), "reason": reason}
    old.test_set.amended_at, old.test_set.is_linked = old.now, True
    new = create(old.tx, successor, request, draft.tables, amends)
    old.log({"successor": successor.id, "reason": reason})
    vault = old.tx.also(lock_log(old.session, VAULT_LOG))
    vault.log({"test_set": successor.name}, action=Action.SEAL)
    return new
