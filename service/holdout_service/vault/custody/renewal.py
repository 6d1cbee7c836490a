"""Replacing every key that encrypts data, after a leak.

Each key first gets a stored successor. Each ciphertext is then under one of the two at any moment,
so the work can be cut short and begun again. The last transaction destroys the old keys.
"""

from dataclasses import dataclass
from typing import Any, cast, get_args

from sqlalchemy import Column, Table, delete, select, update
from sqlalchemy.engine import RowMapping
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout_service.audit.appending import VAULT_LOG, Event, append, lock_log
from holdout_service.runtime import Runtime
from holdout_service.settings import Settings
from holdout_service.store import blobs, keys
from holdout_service.store.cipher import Renewal
from holdout_service.store.key_file import KeyFile
from holdout_service.store.migrate import erase_replaced_data, mark_replaced_data
from holdout_service.store.rewriting import pages, renew_scores, rewrite
from holdout_service.store.schema import Blob, Job, LogHead, Upload, WrappedKey
from holdout_service.store.schema.encrypted import id_of, unlock
from holdout_service.store.schema.jobs import Secret
from holdout_service.vault.core.uploads import expire_file, renew_file
from holdout_service.vault.custody.operations import Rotated, replace_key_file

# Verifiers have pinned the first. The second made hashes of data that the vault no longer has.
_NEVER_RENEWED = (keys.SIGNING, keys.FINGERPRINTS)
_JOBS_A_PAGE = 20


@dataclass(frozen=True)
class Renewed:
    rotated: Rotated | None  # None if an earlier run replaced the key file
    test_sets: int
    damaged: int
    is_purged: bool


def renew_keys(runtime: Runtime, settings: Settings) -> Renewed:
    database, key_file, rotated = runtime.database, KeyFile(settings.key_file), None
    with key_file.lock():
        with database.read() as session:
            is_begun = keys.is_renewing(session)
        if not is_begun:
            # The key file goes first, so that the one that leaked never wraps a new key.
            rotated = replace_key_file(runtime, key_file)
            with database.write() as session:
                _begin(session, runtime)

        with database.read() as session:
            renewals = _renewals(session, runtime)
        _renew_blobs(runtime, renewals)
        _renew_jobs(runtime, renewals)
        renew_scores(database, renewals[keys.SCORES])

        unlock(database.engine, renewals[keys.SCORES].new)
        with database.write() as session:
            _finish(session, runtime, renewals)
    runtime.blobs.sweep()
    return Renewed(
        rotated,
        len(renewals.keys() - {keys.SCORES, keys.UPLOADS}),
        sum(renewal.damaged for renewal in renewals.values()),
        erase_replaced_data(database),
    )


def _begin(session: Session, runtime: Runtime) -> None:
    """Make the new keys, and shut out every server that is running, in mid-request too."""
    head = lock_log(session, VAULT_LOG)
    names = select(WrappedKey.name).where(WrappedKey.name.not_in(_NEVER_RENEWED))
    for name in session.scalars(names).all():
        runtime.keyring.create(session, name + keys.NEXT)

    # Chunks are stored with no lock on a log, so whatever could still take one goes.
    unfinished = session.scalars(select(Upload).where(Upload.expires_at.is_not(None))).all()
    if events := [expire_file(session, upload) for upload in unfinished]:
        append(session, head, runtime.clock(), events)
    new_id = id_of(runtime.keyring.get(session, keys.SCORES + keys.NEXT))
    session.execute(update(LogHead).values(key_id=new_id))
    blobs.discard_blobs(session, Blob.name.is_(None) & Blob.discarded_at.is_(None))


def _renewals(session: Session, runtime: Runtime) -> dict[str, Renewal]:
    successors = select(WrappedKey.name).where(WrappedKey.name.endswith(keys.NEXT))
    names = [name.removesuffix(keys.NEXT) for name in session.scalars(successors).all()]
    get = runtime.keyring.get
    return {name: Renewal(get(session, name), get(session, name + keys.NEXT)) for name in names}


def _renew_blobs(runtime: Runtime, renewals: dict[str, Renewal]) -> None:
    named = select(*blobs.PLACE, Blob.name, Blob.name_tag).where(Blob.name.is_not(None))
    for rows in pages(runtime.database, named, [Blob.id.expression]):
        for row in rows:
            values: list[Any] = list(row.values())
            *place, name, tag = values
            blob, owner = blobs.Place(*place), name.partition("/")[0]
            if (renewal := renewals.get(owner)) is None:  # Its key is lost, as `check` tells.
                continue
            # Its name is tagged last, so a blob with the new tag is done.
            if not blobs.is_named_with(renewal.old, blob.id, name, tag):
                renewal.damaged += not blobs.is_named_with(renewal.new, blob.id, name, tag)
                continue
            runtime.blobs.renew(blob, renewal)
            with runtime.database.write() as session:
                if owner == keys.UPLOADS:
                    name = renew_file(session, blob.id, renewal) or name
                else:
                    blobs.keep_salt(session, blob.id, renewal)
                blobs.name_blob(session, renewal.new, blob.id, name)


def _renew_jobs(runtime: Runtime, renewals: dict[str, Renewal]) -> None:
    def renewed(row: RowMapping, column: Column[Any]) -> Any:
        stored, renewal = row[column.name], renewals.get(row["test_set_id"])
        return renewal(stored, Job.context(row["name"], column.name)) if renewal else stored

    table = cast(Table, Job.__table__)
    columns = [table.c[name] for name in get_args(Secret)]
    rewrite(runtime.database, table, columns, renewed, _JOBS_A_PAGE)


def _finish(session: Session, runtime: Runtime, renewals: dict[str, Renewal]) -> None:
    head = lock_log(session, VAULT_LOG)
    session.execute(delete(WrappedKey).where(WrappedKey.name.not_in(_NEVER_RENEWED)))
    for name, renewal in renewals.items():
        runtime.keyring.add(session, name, renewal.new)
    mark_replaced_data(session)
    append(session, head, runtime.clock(), [Event(Action.RENEW_KEYS, body={"keys": len(renewals)})])
