"""Opening a vault, and creating it on its first start."""

import secrets
from datetime import datetime

from sqlalchemy import false, select, update
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout_service.accounts.authentication import create_secret
from holdout_service.accounts.names import FIRST_ADMIN, add_account
from holdout_service.audit.appending import (
    VAULT_LOG,
    Event,
    append,
    create_log,
    require_current_key,
)
from holdout_service.audit.recorder import Recorder
from holdout_service.audit.signing import Signer
from holdout_service.audit.tally import Tally
from holdout_service.runtime import Clock, Runtime, system_clock
from holdout_service.settings import Settings
from holdout_service.store import keys
from holdout_service.store.blobs import BlobStore
from holdout_service.store.bucket import open_bucket
from holdout_service.store.database import Database, StartupError, as_startup_error
from holdout_service.store.migrate import erase_replaced_data, migrate
from holdout_service.store.private_files import write_secret
from holdout_service.store.purging import purge_erased
from holdout_service.store.schema import LogHead, Token, VaultInfo
from holdout_service.store.schema.encrypted import unlock


def open_vault(
    settings: Settings, clock: Clock = system_clock, *, to_renew: bool = False
) -> Runtime:
    """Migrate and open the vault, or raise StartupError. Several processes may call it at once."""
    with as_startup_error():
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = Database(settings.database_url, settings.connections)
        with database.write_exclusively() as session:
            migrate(session.connection(), settings.key_file)
            vault = session.scalar(select(VaultInfo))
            keyring = keys.Keyring.open(settings.key_file, vault.key_id if vault else None)
            vault = vault or _create(session, keyring, settings, clock())
            if keys.is_renewing(session) and not to_renew:
                raise StartupError(
                    "All of the vault's keys are being renewed. Wait for `holdout-server "
                    "rotate-key`. If it was cut short, run it again with the same options."
                )
            signer = Signer(vault, keyring.get(session, keys.SIGNING))
            fingerprint_key = keyring.get(session, keys.FINGERPRINTS)
            unlock(database.engine, keyring.get(session, keys.SCORES))
            bucket = open_bucket(session, settings.storage, settings.storage_timeout_seconds)
        erase_replaced_data(database)
    blobs, recorder = BlobStore(database, bucket), Recorder(database, clock)
    purge_erased(database, blobs)
    return Runtime(
        database=database,
        blobs=blobs,
        keyring=keyring,
        fingerprint_key=fingerprint_key,
        signer=signer,
        recorder=recorder,
        tally=Tally(recorder),
        limits=settings.limits,
        clock=clock,
    )


def require_ready(runtime: Runtime) -> None:
    """Raise unless requests can be served. Each writes to a log, so reading is not enough."""
    with runtime.database.read() as session:
        runtime.keyring.current(session)
        require_current_key(session, session.get_one(LogHead, VAULT_LOG))
    if not runtime.database.is_sqlite:  # which would queue behind every other write
        with runtime.database.write() as session:
            session.connection().execute(update(VaultInfo).where(false()).values(epoch=0))


def _create(
    session: Session, keyring: keys.Keyring, settings: Settings, now: datetime
) -> VaultInfo:
    vault = VaultInfo(id=f"holdout-{secrets.token_hex(8)}", key_id=keyring.id, epoch=1)
    session.add(vault)
    for name in (keys.SIGNING, keys.FINGERPRINTS, keys.SCORES, keys.UPLOADS):
        keyring.create(session, name)
    add_account(session, FIRST_ADMIN, now, is_admin=True)
    token = Token(user=FIRST_ADMIN, label="first start", created_at=now)
    # Before the commit: after a crash here, the next start makes the vault and the file anew.
    write_secret(settings.admin_token_file, create_secret(session, token))
    body = {"vault": vault.id, "admin": FIRST_ADMIN, "token": token.id}
    append(session, create_log(session, VAULT_LOG), now, [Event(Action.CREATE_VAULT, body=body)])
    return vault
