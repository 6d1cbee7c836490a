"""Amending: a set never changes, so other labels or settings make a successor in its place."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.merkle import root_of
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG, frontier_of, lock_log
from holdout_service.messages import Refusal
from holdout_service.store.schema import Look, TestSet
from holdout_service.vault.core.access import Locked, admit_locked, peek
from holdout_service.vault.core.contents import DraftedPart, Drafts, stored_predictions
from holdout_service.vault.core.jobs import require_no_job
from holdout_service.vault.core.lineage import require_latest
from holdout_service.vault.core.overview import Sealed, describe
from holdout_service.vault.sealing.amending.drafting import Draft, draft_successor
from holdout_service.vault.sealing.amending.inheriting import Rescored, inherit
from holdout_service.vault.sealing.creation import create, is_retry, replay, request_fingerprint
from holdout_service.vault.sealing.settings import AmendSettings


class _NewLooks(Exception):
    """Submissions came in while the others were scored again. It lets go of the locks."""

    def __init__(self, looks: Sequence[Look]) -> None:
        self.looks = looks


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

    with Drafts(caller.runtime) as drafts:
        # 2. Store its tables, and the predictions as they are scored under its rules.
        parts, looks = draft.tables.store(drafts), draft.looks
        rescored: dict[int, Rescored] = {}
        while True:
            rescored |= {look.id: _rescore(caller, draft, drafts, look) for look in looks}

            # 3. Add it with all that it inherits, under the locks of the vault and the old set.
            try:
                with caller.locked(after=VAULT_LOG) as tx:
                    old = admit_locked(tx, tx.session.get_one(TestSet, draft.old.id))
                    if is_retry(tx.session, settings.name, request):
                        old.log(outcome=Outcome.REPLAYED)
                        break
                    require_latest(old)
                    require_no_job(old)
                    _require_all_rescored(old, rescored)
                    new = _take_over(old, draft, request, settings.reason, drafts.key, parts)
                    inherit(old, new, rescored, draft.dropped)
                    return Sealed(**dict(describe(new)), replayed=False)
            except _NewLooks as late:
                looks = list(late.looks)
    return replay(caller, settings.name)


def _rescore(caller: Caller, draft: Draft, drafts: Drafts, look: Look) -> Rescored:
    converted = draft.converter.convert(stored_predictions(caller, draft.old, look))
    return Rescored(
        draft.converter.rescore(draft.successor, converted),
        drafts.predictions(converted.predicted),
        converted.digest,
        converted.is_reusable,
        converted.is_whole,
    )


def _require_all_rescored(old: Locked, rescored: Mapping[int, Rescored]) -> None:
    ids = old.session.scalars(select(Look.id).where(Look.test_set_id == old.test_set.id))
    if late := [old.session.get_one(Look, new) for new in set(ids) - rescored.keys()]:
        old.session.expunge_all()  # so that the rollback leaves them readable
        raise _NewLooks(late)


def _take_over(
    old: Locked,
    draft: Draft,
    request: bytes,
    reason: str,
    key: bytes,
    parts: Mapping[str, DraftedPart],
) -> Locked:
    """Store the successor. Each log names the other, and the new one pins the old one's root."""
    head, successor = old.tx.head, draft.successor_of(old.test_set)
    root = root_of(frontier_of(head).subtrees)
    amends = {"id": old.test_set.id, "size": head.size, "root": root.hex(), "reason": reason}
    old.test_set.amended_at, old.test_set.is_linked = old.now, True
    new = create(old.tx, successor, request, key, parts, amends)
    old.log({"successor": successor.id, "reason": reason})
    vault = old.tx.also(lock_log(old.session, VAULT_LOG))
    vault.log({"test_set": successor.name}, action=Action.SEAL)
    return new
