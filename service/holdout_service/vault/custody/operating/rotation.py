"""Replacing the key file. Only the few keys that it wraps are encrypted again."""

from dataclasses import dataclass
from pathlib import Path

from holdout.protocol.actions import Action
from holdout_service.audit.appending import VAULT_LOG, Event, append, lock_log
from holdout_service.runtime import Runtime
from holdout_service.settings import Settings
from holdout_service.store.key_file import KeyFile


@dataclass(frozen=True)
class Rotated:
    key_id: str
    old_file: Path


def rotate_key(runtime: Runtime, settings: Settings) -> Rotated:
    """Servers that share the key's folder can go on serving."""
    key_file = KeyFile(settings.key_file)
    with key_file.alone():
        with runtime.database.read() as session:
            old_id = runtime.keyring.current(session).id
        with key_file.rotating(old_id) as new, runtime.database.write() as session:
            head = lock_log(session, VAULT_LOG)
            runtime.keyring.rewrap(session, new)
            event = Event(Action.ROTATE_KEY, body={"from": old_id, "to": new.id})
            append(session, head, runtime.clock(), [event])
    return Rotated(new.id, key_file.retired(old_id))
