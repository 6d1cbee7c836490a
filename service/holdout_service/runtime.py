"""An open vault: all that a use case needs from the process that it runs in."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime

from holdout_service.audit.recorder import Recorder
from holdout_service.audit.signing import Signer
from holdout_service.audit.tally import Tally
from holdout_service.limits import Limits
from holdout_service.store.blobs import BlobStore
from holdout_service.store.database import Database
from holdout_service.store.keys import Keyring

Clock = Callable[[], datetime]

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def system_clock() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Runtime:
    database: Database
    blobs: BlobStore
    keyring: Keyring
    fingerprint_key: bytes = field(repr=False)
    signer: Signer
    recorder: Recorder
    tally: Tally
    limits: Limits
    clock: Clock
