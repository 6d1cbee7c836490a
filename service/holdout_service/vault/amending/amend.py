"""Amending: a set never changes, so corrected labels make a successor that takes its place."""

from dataclasses import asdict
from typing import Any

from pydantic import Field
from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.merkle import root_of
from holdout_service import frames
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG, frontier_of, lock_log
from holdout_service.messages import Refusal
from holdout_service.models import Label, Text
from holdout_service.store.schema import Look, TestSet
from holdout_service.vault.access import Access, Locked, admit_locked, peek
from holdout_service.vault.amending.corrections import corrected
from holdout_service.vault.amending.inheriting import copy_of, inherit
from holdout_service.vault.amending.lineage import sealers_of
from holdout_service.vault.contents import Contents, Fingerprints, kept_predictions
from holdout_service.vault.dialects import DialectSettings
from holdout_service.vault.links.fingerprints import labels_fingerprint
from holdout_service.vault.scores.scoring import pinned_metrics, score
from holdout_service.vault.sets.creation import create
from holdout_service.vault.sets.preparation import require_scorable
from holdout_service.vault.sets.retries import is_retry, replay, request_fingerprint
from holdout_service.vault.sets.settings import Columns, HeaderRows, SetName
from holdout_service.vault.sets.show import Sealed, describe


class AmendSettings(DialectSettings):
    name: SetName = Field(description="The successor's.")
    reason: Text
    target: Columns = Field(default=(), description="Where the file has the corrected labels.")
    header_rows: HeaderRows | None = None
    encoding: Label | None = None


def amend(caller: Caller, name: str, settings: AmendSettings, fixes: bytes) -> Sealed:
    caller.require_whole_vault()
    request = request_fingerprint(caller, settings, [name.encode(), fixes])
    with peek(caller, name, Action.AMEND) as access:
        is_repeat = is_retry(access.session, settings.name, request)
        if not is_repeat:
            _require_latest(access)
            test_set, contents = access.test_set, Contents.of(access)
            ids, answers, looks = contents.ids(), contents.answers(), _looks_of(access)
            former_ids = contents.former_ids()
            # Bound to all who gave labels, or one of them could seal a guess at the others'.
            sealers = "\n".join(sorted({caller.name, *sealers_of(access.session, test_set)}))
    if is_repeat:
        return replay(caller, settings.name)

    # The slow part holds no lock.
    of_file = frames.LabelOptions(targets=settings.target, **vars(settings.dialect()))
    limits = caller.runtime.limits
    labels = corrected(contents.layout, ids, answers, fixes, of_file, limits, former_ids)
    result_notes = require_scorable(pinned_metrics(test_set), labels.answers)
    rescored = {
        look.id: score(test_set, labels.answers, kept_predictions(caller, test_set, look)).look
        for look in looks
    }
    of_labels = labels_fingerprint(caller.runtime.fingerprint_key, sealers, labels.digest())
    changes = {
        "labels_fingerprint": of_labels,
        "result_notes": [asdict(note) for note in result_notes],
        "warnings": [*test_set.warnings, *(asdict(note) for note in labels.notes)],
    }

    with caller.locked(after=VAULT_LOG) as tx:
        old = admit_locked(tx, tx.session.get_one(TestSet, test_set.id))
        if not is_retry(tx.session, settings.name, request):
            _require_latest(old)
            successor = _successor(old.test_set, settings.name, changes)
            new = _take_over(old, successor, labels, request, settings.reason)
            inherit(old, new, _with_latecomers(old, labels.answers, rescored))
            return Sealed(**dict(describe(new)), replayed=False)
        old.log(outcome=Outcome.REPLAYED)
    return replay(caller, settings.name)


def _successor(old: TestSet, name: str, changes: dict[str, Any]) -> TestSet:
    return copy_of(
        old,
        **changes,
        name=name,
        looks=old.looks + old.extra_looks,
        extra_looks=0,
        replaces_id=None,
        amends_id=old.id,
        is_linked=True,
        closed_at=None,
        revealed_at=None,
        retired_at=None,
    )


def _take_over(
    old: Locked, successor: TestSet, labels: frames.Labels, request: bytes, reason: str
) -> Locked:
    """Each log names the other, and the new one pins the history that it inherits."""

    def fill(contents: Contents) -> Fingerprints:
        Contents.of(old).copy_tables(contents)
        return contents.keep_labels(labels.ids, labels.answers)

    head = old.tx.head
    root = root_of(frontier_of(head).subtrees)
    amends = {"id": old.test_set.id, "size": head.size, "root": root.hex(), "reason": reason}
    old.test_set.amended_at, old.test_set.is_linked = old.now, True
    new = create(old.tx, successor, request, fill, amends)
    old.log({"successor": successor.id, "reason": reason})
    vault = old.tx.also(lock_log(old.session, VAULT_LOG))
    vault.log({"test_set": successor.name}, action=Action.SEAL)
    return new


def _with_latecomers(
    old: Locked, answers: frames.Answers, rescored: dict[int, Look]
) -> dict[int, Look]:
    """Submissions went on while the others were scored again."""
    contents = Contents.of(old)
    return {
        look.id: rescored.get(look.id)
        or score(old.test_set, answers, contents.predictions(look)).look
        for look in _looks_of(old)
    }


def _looks_of(access: Access) -> list[Look]:
    return list(access.session.scalars(select(Look).where(Look.test_set_id == access.test_set.id)))


def _require_latest(access: Access) -> None:
    name = access.test_set.name
    if access.test_set.amended_at:
        raise Refusal(
            Code.CONFLICT,
            f"{name} has been amended. Amend its successor, which is among its links "
            f"(`holdout show {name}`).",
        )
