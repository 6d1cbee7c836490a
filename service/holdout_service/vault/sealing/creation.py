"""Storing a new set with its key, its custodian, and a log that opens with its rules."""

import secrets
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from holdout.protocol.actions import Action, Role
from holdout_service import datasets
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.audit.appending import create_log
from holdout_service.store.schema import Grant, Opens, TestSet
from holdout_service.vault.core.access import Locked, admit_locked
from holdout_service.vault.core.contents import Contents, Fingerprints
from holdout_service.vault.core.links import link
from holdout_service.vault.core.roles import settle_roles
from holdout_service.vault.core.rules import rules_of
from holdout_service.vault.sealing.column_types import served_tables
from holdout_service.vault.sealing.fingerprints import inputs_fingerprint, labels_fingerprint
from holdout_service.vault.sealing.preparation import Prepared
from holdout_service.vault.sealing.settings import SealSettings


def draft(caller: Caller, settings: SealSettings, prepared: Prepared) -> TestSet:
    """All of a set's row that is too slow to make under the vault's lock."""
    key, layout = caller.runtime.fingerprint_key, prepared.labels.layout
    # Another seed cuts other test rows from the same table, and trains on the first one's.
    source = prepared.drawn_from or prepared.labels
    return TestSet(
        **sealed_columns(prepared),
        name=settings.name,
        description=settings.description,
        labels_fingerprint=labels_fingerprint(key, caller.name, source.digest()),
        inputs_fingerprint=inputs_fingerprint(key, layout, prepared.inputs),
        is_competition=settings.competition,
        release=settings.release_policy(),
        looks=settings.budget(caller.runtime.clock()),
        extra_looks=0,
        looks_per_day=settings.looks_per_day,
        finals=settings.finals,
        open_slices=settings.open_slices,
        replaces_id=prepared.replaces_id,
        opens_at=settings.opens_at,
        closes_at=settings.closes_at,
    )


def sealed_columns(prepared: Prepared) -> dict[str, Any]:
    """The columns of a set's row that follow from its contents."""
    return {
        "layout": prepared.labels.layout.model_dump(mode="json"),
        "tables": served_tables(prepared),
        "metrics": [
            {key: getattr(metric, key) for key in ("name", "version", "better", "takes")}
            for metric in prepared.metrics
        ],
        "digits": prepared.digits,
        "private_rows": prepared.private_rows,
        "result_notes": [asdict(note) for note in prepared.result_notes],
        "input_roles": prepared.input_roles,
        "split": prepared.split and prepared.split.model_dump(mode="json"),
        "warnings": [asdict(note) for note in prepared.warnings],
        "decisions": prepared.decisions,
    }


def create(
    tx: Transaction,
    test_set: TestSet,
    request: bytes,
    fill: Callable[[Contents], Fingerprints],
    amends: dict[str, Any] | None = None,
) -> Locked:
    """Store a drafted set, whose contents `fill` writes. `tx` holds the vault's lock."""
    caller, session = tx.caller, tx.session
    head = create_log(session, secrets.token_hex(16))
    test_set.id, test_set.request_fingerprint = head.id, request
    test_set.sealed_by, test_set.sealed_at = caller.name, tx.now
    session.add(test_set)
    caller.runtime.keyring.create(session, test_set.id)
    session.flush()
    session.add(Grant(test_set_id=test_set.id, who=caller.name, role=Role.CUSTODIAN))
    settle_roles(session, test_set, [caller.name])

    access = admit_locked(tx.also(head), test_set)
    body = {
        **rules_of(test_set).model_dump(),
        "description": test_set.description,
        "labels_fingerprint": test_set.labels_fingerprint.hex(),
        "fingerprints": fill(Contents.of(access)),
        "replaces": test_set.replaces_id and {"id": test_set.replaces_id},
        "amends": amends,
    }
    access.log(body, action=Action.SEAL, entrant=None)
    if test_set.warnings or test_set.decisions or test_set.faults:
        warnings = {"warnings": test_set.warnings, "decisions": test_set.decisions}
        warnings |= {"faults": test_set.faults} if test_set.faults else {}
        access.log(warnings, action=Action.WARN, opens=Opens.IN_CONFIDENCE, entrant=None)
    link(tx, test_set)
    return access


def keep_contents(prepared: Prepared, contents: Contents) -> Fingerprints:
    if prepared.former_ids:
        contents.store_former_ids(prepared.former_ids)
    if prepared.dev:
        contents.store_dev(prepared.dev.ids, prepared.dev.answers)
    for part, table in ({"inputs": prepared.inputs} | prepared.parts).items():
        if table is not None:
            contents.write(part, [datasets.pack_frame(table)])
    return contents.store_labels(prepared.labels.ids, prepared.answers)
