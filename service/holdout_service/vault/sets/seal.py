"""Sealing: labels go in, and stay in."""

import hashlib
import secrets
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout_service import frames
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.audit.appending import create_log
from holdout_service.messages import Refusal
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import Grant, Opens, TestSet
from holdout_service.vault.access import Locked, admit_locked, peek
from holdout_service.vault.contents import Contents
from holdout_service.vault.people.roles import settle_roles
from holdout_service.vault.sets.schedule import require_dates_in_order
from holdout_service.vault.sets.settings import SealSettings
from holdout_service.vault.sets.show import Sealed, describe, rules_of
from holdout_service.vault.sets.tables import served_tables
from holdout_service.vault.sets.vetting import Vetted, vet


def seal(caller: Caller, settings: SealSettings, labels: bytes, inputs: bytes | None) -> Sealed:
    def prepare() -> Vetted:
        options, limits = settings.label_options(), caller.runtime.limits
        read = frames.read_labels(labels, options, limits)
        if inputs is None:
            return vet(settings, read, None, [])
        return vet(settings, read, *frames.read_inputs(inputs, read, options, limits))

    return seal_once(caller, settings, [labels, inputs], prepare)


def seal_once(
    caller: Caller, settings: SealSettings, files: list[bytes | None], prepare: Callable[[], Vetted]
) -> Sealed:
    """Seal what `prepare` makes of `files`, unless this very request has been sealed before."""
    caller.require_whole_vault()
    runtime = caller.runtime
    digests = [hashlib.sha256(file).digest() if file is not None else b"" for file in files]
    request = fingerprint(
        runtime.fingerprint_key,
        caller.name,
        settings.model_dump_json(exclude_defaults=True),
        *digests,
    )
    with runtime.database.read() as session:
        is_retry = _is_retry(session, settings.name, request)
    if not is_retry:
        require_dates_in_order(settings.opens_at, settings.closes_at, runtime.clock())
        vetted = prepare()
        # The vault's own lock guards the names.
        with caller.locked() as tx:
            is_retry = _is_retry(tx.session, settings.name, request)
            outcome = Outcome.REPLAYED if is_retry else Outcome.OK
            tx.log({"test_set": settings.name}, outcome=outcome)
            if not is_retry:
                access = create(tx, settings, vetted, request)
                return Sealed(**dict(describe(access)), replayed=False)

    with peek(caller, settings.name, caller.action) as first:
        answer = Sealed(**dict(describe(first)), replayed=True)
    caller.log(outcome=Outcome.REPLAYED, entrant=None)
    return answer


def _is_retry(session: Session, name: str, request: bytes) -> bool:
    first = session.scalar(select(TestSet.request_fingerprint).where(TestSet.name == name))
    if first not in (None, request):
        raise Refusal(
            Code.CONFLICT,
            f"There is a test set called {name} already, sealed from other files, with other "
            "settings or by someone else. A sealed set never changes: choose another name.",
        )
    return first is not None


def create(tx: Transaction, settings: SealSettings, vetted: Vetted, request: bytes) -> Locked:
    """Store a new set with its key, its custodian, and a log that opens with its rules."""
    caller, session = tx.caller, tx.session
    head = create_log(session, secrets.token_hex(16))
    digest = vetted.labels.digest()
    test_set = TestSet(
        id=head.id,
        name=settings.name,
        description=settings.description,
        sealed_by=caller.name,
        sealed_at=tx.now,
        request_fingerprint=request,
        labels_fingerprint=labels_fingerprint(caller.runtime.fingerprint_key, caller.name, digest),
        layout=vetted.labels.layout.model_dump(mode="json"),
        tables=served_tables(vetted),
        metrics=[
            {"name": it.name, "version": it.version, "better": it.better, "takes": it.takes}
            for it in vetted.metrics
        ],
        digits=vetted.digits,
        is_competition=settings.competition,
        release=settings.release_policy(),
        private_rows=vetted.private_rows,
        looks=settings.budget(tx.now),
        looks_per_day=settings.looks_per_day,
        finals=settings.finals,
        open_slices=settings.open_slices,
        result_notes=[asdict(note) for note in vetted.result_notes],
        input_roles={},
        warnings=[asdict(note) for note in vetted.warnings],
        opens_at=settings.opens_at,
        closes_at=settings.closes_at,
    )
    session.add(test_set)
    caller.runtime.keyring.create(session, test_set.id)
    session.flush()
    session.add(Grant(test_set_id=test_set.id, who=caller.name, role=Role.CUSTODIAN))
    settle_roles(session, test_set, [caller.name])

    access = admit_locked(tx.also(head), test_set)
    _keep(Contents.of(access), vetted)
    access.log(_seal_body(test_set), action=Action.SEAL, entrant=None)
    if test_set.warnings:
        body = {"warnings": test_set.warnings}
        access.log(body, action=Action.WARN, opens=Opens.IN_CONFIDENCE, entrant=None)
    return access


def labels_fingerprint(key: bytes, sealer: str, digest: bytes) -> bytes:
    """Bound to the sealer, or sealing a guess would test it against another's labels."""
    return fingerprint(key, "labels", sealer, digest)


def _keep(contents: Contents, vetted: Vetted) -> None:
    contents.write("ids", [frames.pack_ids(vetted.labels.ids)])
    contents.write("answers", [frames.pack_answers(vetted.answers)])
    if vetted.inputs is not None:
        contents.write("inputs", [frames.pack_frame(vetted.inputs)])


def _seal_body(test_set: TestSet) -> Mapping[str, Any]:
    return {
        **rules_of(test_set).model_dump(),
        "description": test_set.description,
        "labels_fingerprint": test_set.labels_fingerprint.hex(),
    }
