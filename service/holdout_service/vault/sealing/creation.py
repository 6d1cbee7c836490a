"""Storing a new set. A request that is sent again gets the first one's answer."""

import hashlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout_service.accounts.authentication import require_still_valid
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.audit.appending import create_log
from holdout_service.messages import Refusal
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import Grant, Opens, TestSet
from holdout_service.vault.core.access import Locked, admit_locked, peek
from holdout_service.vault.core.contents import Contents, DraftedPart, Drafts
from holdout_service.vault.core.links import link
from holdout_service.vault.core.overview import Sealed, describe
from holdout_service.vault.core.roles import enforce_separation
from holdout_service.vault.core.rules import rules_of
from holdout_service.vault.core.state import require_dates_in_order
from holdout_service.vault.core.tags import store_tags
from holdout_service.vault.core.uploads import source_mark
from holdout_service.vault.sealing.carrying import carry_over, with_carried_settings
from holdout_service.vault.sealing.fingerprints import inputs_fingerprint, labels_fingerprint
from holdout_service.vault.sealing.preparation import Prepared
from holdout_service.vault.sealing.questions import Questions, Settings, ask_once
from holdout_service.vault.sealing.recognising import Recogniser
from holdout_service.vault.sealing.settings import SealSettings


def create_once(
    caller: Caller,
    settings: Settings,
    files: Sequence[bytes | None],
    steps: Callable[[Settings, Questions], Prepared],
) -> Sealed:
    """Store what `steps` prepare from `files`, unless this very request has been sealed before."""
    # 1. A retry is answered whatever has become of its dates.
    caller.require_whole_vault()
    request = request_fingerprint(caller, settings, files)
    with caller.runtime.database.read() as session:
        is_repeat = is_retry(session, settings.name, request)
    if is_repeat:
        return replay(caller, settings.name)
    require_dates_in_order(settings.opens_at, settings.closes_at, caller.runtime.clock())

    # 2. Read, check and prepare, with no lock held.
    prepared = ask_once(settings, partial(with_carried_settings, caller, steps))
    test_set = draft(caller, settings, prepared)
    rows = Recogniser(caller.runtime.fingerprint_key, test_set, caller.name, prepared.tables)
    with caller.runtime.database.read() as session:
        rows.erased_looks(session)  # Under the lock it is then quick.

    # 3. Store its tables. Only then take the vault's own lock, which guards the names.
    with Drafts(caller.runtime) as drafts:
        parts = prepared.tables.store(drafts)
        with caller.locked() as tx:
            require_still_valid(tx)  # Or a user who was disabled meanwhile would orphan the set.
            is_repeat = is_retry(tx.session, settings.name, request)
            outcome = Outcome.REPLAYED if is_repeat else Outcome.OK
            tx.log({"test_set": settings.name}, outcome=outcome)
            if not is_repeat:
                test_set.erased_looks = rows.erased_looks(tx.session)
                access = create(tx, test_set, request, drafts.key, parts)
                if settings.tags:
                    store_tags(access, settings.tags)
                carry_over(access, settings)
                return Sealed(**dict(describe(access)), replayed=False)
    return replay(caller, settings.name)


def draft(caller: Caller, settings: SealSettings, prepared: Prepared) -> TestSet:
    """Make all of a set's row that is too slow to make under the vault's lock."""
    key, tables = caller.runtime.fingerprint_key, prepared.tables
    hidden_by = caller.name if tables.hidden_inputs else None
    return TestSet(
        **prepared.columns(),
        name=settings.name,
        description=settings.description,
        # Of all rows: another seed cuts other test rows from the table, and trains on these.
        labels_fingerprint=labels_fingerprint(key, caller.name, prepared.source.digest()),
        inputs_fingerprint=inputs_fingerprint(key, tables.labels.layout, tables.inputs, hidden_by),
        is_competition=settings.competition,
        release=settings.release_policy(),
        looks=settings.budget(caller.runtime.clock()),
        extra_looks=0,
        looks_per_day=settings.looks_per_day,
        finals=settings.finals,
        open_slices=settings.open_slices,
        opens_at=settings.opens_at,
        closes_at=settings.closes_at,
    )


def create(
    tx: Transaction,
    test_set: TestSet,
    request: bytes,
    key: bytes,
    parts: Mapping[str, DraftedPart],
    amends: dict[str, Any] | None = None,
) -> Locked:
    """Store a drafted set with its key, its custodian and its log. `tx` holds the vault's lock."""
    caller, session = tx.caller, tx.session
    head = create_log(session, secrets.token_hex(16))
    test_set.id, test_set.request_fingerprint = head.id, request
    test_set.sealed_by, test_set.sealed_at = caller.name, tx.now
    marks = [source_mark(caller.runtime, caller.name, digest) for digest in caller.sent_uploads]
    test_set.source_uploads = {"marks": sorted(marks)} if marks else None
    session.add(test_set)
    caller.runtime.keyring.add(session, test_set.id, key)
    session.flush()
    session.add(Grant(test_set_id=test_set.id, who=caller.name, role=Role.CUSTODIAN))
    enforce_separation(session, test_set, [caller.name])

    access = admit_locked(tx.also(head), test_set)
    body = {
        **rules_of(test_set).model_dump(),
        "hidden_inputs": test_set.hidden_inputs or None,  # Only its use needs a newer verifier.
        "description": test_set.description,
        "labels_fingerprint": test_set.labels_fingerprint.hex(),
        "fingerprints": Contents.of(access).commit(parts),
        "replaces": test_set.replaces_id and {"id": test_set.replaces_id},
        "amends": amends,
    }
    if test_set.erased_looks:
        body["erased_looks"] = test_set.erased_looks
    access.log(body, action=Action.SEAL, entrant=None)
    if test_set.warnings or test_set.decisions or test_set.faults:
        warnings = {"warnings": test_set.warnings, "decisions": test_set.decisions}
        warnings |= {"faults": test_set.faults} if test_set.faults else {}
        access.log(warnings, action=Action.WARN, opens=Opens.IN_CONFIDENCE, entrant=None)
    link(tx, test_set)
    return access


def request_fingerprint(
    caller: Caller, settings: BaseModel, files: Sequence[bytes | None]
) -> bytes:
    return fingerprint(
        caller.runtime.fingerprint_key,
        caller.name,
        type(settings).__name__,
        settings.model_dump_json(exclude_defaults=True),
        *(b"" if file is None else hashlib.sha256(file).digest() for file in files),
    )


def is_retry(session: Session, name: str, request: bytes) -> bool:
    """Whether this request made the set called `name`. Refuses if another one did."""
    first = session.scalar(select(TestSet.request_fingerprint).where(TestSet.name == name))
    if first == b"":
        raise _taken(name, ", which was erased, and keeps its name since it had been scored")
    if first not in (None, request):
        raise _taken(name, ", sealed from other files, with other settings or by someone else")
    return first is not None


def require_free_name(session: Session, name: str) -> None:
    if session.scalar(select(TestSet.id).where(TestSet.name == name)):
        raise _taken(name)


def _taken(name: str, how: str = "") -> Refusal:
    return Refusal(
        Code.CONFLICT,
        f"There is a test set called {name} already{how}. "
        "A sealed set never changes: choose another name.",
    )


def replay(caller: Caller, name: str) -> Sealed:
    with peek(caller, name, caller.action) as first:
        answer = Sealed(**dict(describe(first)), replayed=True)
    caller.log(outcome=Outcome.REPLAYED, entrant=None)
    return answer
