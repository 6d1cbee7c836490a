"""What an operator does on the server: tokens for the admin, backups and key rotation.

Their log entries name no actor.
"""

from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.authentication import create_secret
from holdout_service.accounts.names import FIRST_ADMIN
from holdout_service.accounts.tokens import TokenInfo
from holdout_service.audit.appending import VAULT_LOG, Event, append, lock_log, require_current_key
from holdout_service.audit.epochs import begin_epoch
from holdout_service.messages import Refusal
from holdout_service.runtime import Runtime, system_clock
from holdout_service.settings import Settings
from holdout_service.store.archive import Manifest, copy_tables, read_archive, write_archive
from holdout_service.store.bucket import Bucket, new_folder
from holdout_service.store.database import Database, StartupError
from holdout_service.store.key_file import KeyFile
from holdout_service.store.migrate import migrate
from holdout_service.store.private_files import write_secret
from holdout_service.store.schema import Account, LogHead, TestSet, Token, VaultInfo


def new_admin_token(runtime: Runtime, settings: Settings) -> str:
    with runtime.database.write() as session:
        return issue_admin_token(session, settings, runtime.clock(), "admin-token")


def issue_admin_token(session: Session, settings: Settings, now: datetime, label: str) -> str:
    """Issue a token for the first admin, who is enabled and made an admin again if need be."""
    head, events = lock_log(session, VAULT_LOG), []
    admin = session.get_one(Account, FIRST_ADMIN)
    if admin.is_disabled or not admin.is_admin:
        admin.is_disabled, admin.is_admin = False, True
        change = {"user": admin.name, "admin": True, "disabled": False}
        events.append(Event(Action.CHANGE_USER, body=change))
    token = Token(user=admin.name, label=label, created_at=now)
    secret = create_secret(session, token)
    events.append(Event(Action.CREATE_TOKEN, body=TokenInfo.model_validate(token).model_dump()))
    append(session, head, now, events)
    write_secret(settings.admin_token_file, secret)
    return secret


@dataclass(frozen=True)
class Restored:
    backup: Manifest
    test_sets: int
    epoch: int


def back_up(runtime: Runtime, path: Path) -> Manifest:
    """Write a snapshot of the vault, which may be serving. The key file is not in it."""
    runtime.recorder.record(VAULT_LOG, Event(Action.BACKUP))
    # Opened anew and without the key, so that it reads scores as the ciphertext that they are.
    url = runtime.database.url.render_as_string(hide_password=False)
    with closing(Database(url)) as database, database.snapshot() as source:
        vault = source.execute(select(VaultInfo.id, VaultInfo.key_id)).one()
        manifest = Manifest(vault=vault.id, key_id=vault.key_id, taken_at=runtime.clock())
        try:
            write_archive(path, manifest, source, runtime.blobs)
        except Refusal as refusal:
            if refusal.code is not Code.DAMAGED:
                raise
            raise StartupError(
                "The bucket lacks some of the vault's objects, so no backup was written. "
                "`holdout-server check` names what they belong to."
            ) from None
    _require_unspoiled(runtime, path)
    return manifest


def _require_unspoiled(runtime: Runtime, path: Path) -> None:
    """A snapshot does not cover the bucket, whose objects a renewal of the keys rewrites."""
    with runtime.database.read() as session:
        try:
            require_current_key(session, session.get_one(LogHead, VAULT_LOG))
        except Refusal:
            path.unlink()
            raise StartupError("The keys were renewed meanwhile. Take the backup again.") from None


def restore(settings: Settings, path: Path) -> Restored:
    """Fill an empty database from a backup, wholly or not at all.

    It never overwrites a vault, which may be the only record of some looks.
    """
    if not settings.data.is_dir():
        raise StartupError(
            f"There is no folder {settings.data}. Make it, and copy the vault's key file into it."
        )
    with read_archive(path, settings.data, settings.key_file) as archive:
        KeyFile(settings.key_file).find(archive.manifest.key_id)
        with (
            closing(Database(settings.database_url)) as database,
            database.write_exclusively() as session,
        ):
            migrate(session.connection(), settings.key_file)
            if session.scalar(select(VaultInfo.id)):
                raise StartupError(
                    "This database holds a vault already, and a restore overwrites none. Name an "
                    "empty database or, for SQLite, a new data folder with a copy of the key file."
                )
            folder = settings.storage and new_folder(settings.storage, archive.manifest.vault)
            bucket = Bucket(folder, settings.storage_timeout_seconds) if folder else None
            copy_tables(archive.tables, session.connection(), to_bucket=bucket)
            session.execute(update(VaultInfo).values(storage=folder))
            now = system_clock()
            epoch = begin_epoch(session, now, archive.manifest.taken_at)
            # Any of them may have been revoked since the backup.
            session.execute(update(Token).where(Token.revoked_at.is_(None)).values(revoked_at=now))
            issue_admin_token(session, settings, now, "restore")
            test_sets = session.scalars(select(func.count(TestSet.id))).one()
    return Restored(archive.manifest, test_sets, epoch)


@dataclass(frozen=True)
class Rotated:
    key_id: str
    old_file: Path


def rotate_key(runtime: Runtime, settings: Settings) -> Rotated:
    """Replace the key file, and wrap the stored keys again. Servers that share it keep serving."""
    key_file = KeyFile(settings.key_file)
    with key_file.lock():
        return replace_key_file(runtime, key_file)


def replace_key_file(runtime: Runtime, key_file: KeyFile) -> Rotated:
    """Hold the key file's lock."""
    with runtime.database.read() as session:
        old_id = runtime.keyring.current(session).id
    with key_file.rotating(old_id) as new, runtime.database.write() as session:
        head = lock_log(session, VAULT_LOG)
        runtime.keyring.rewrap(session, new)
        event = Event(Action.ROTATE_KEY, body={"from": old_id, "to": new.id})
        append(session, head, runtime.clock(), [event])
    return Rotated(new.id, key_file.retired(old_id))
