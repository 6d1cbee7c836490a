"""An S3 bucket for the chunks of large blobs. It is only ever given ciphertext."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal
from holdout_service.store.cipher import damaged
from holdout_service.store.database import StartupError
from holdout_service.store.schema import Blob, VaultInfo

_PAUSE_SECONDS = 1
_PATIENCE_FOR_FILES = 6  # times the timeout

logger = logging.getLogger("holdout")


def unavailable() -> Refusal:
    return Refusal(
        Code.UNAVAILABLE,
        "The vault cannot use its S3 storage just now, and nothing was lost or spent. "
        "Try again: that is safe. Its operator can find the cause in the server's log.",
    )


class Bucket:
    """A vault's folder in a bucket. The endpoint and credentials come from the AWS_ variables."""

    def __init__(self, folder: str, timeout_seconds: float) -> None:
        try:
            from obstore.exceptions import BaseError
            from obstore.store import S3Store
        except ModuleNotFoundError:
            raise StartupError("For HOLDOUT_STORAGE, install holdout-vault with [s3].") from None
        timeout = timedelta(seconds=timeout_seconds)
        try:
            self._store = S3Store.from_url(
                folder,
                client_options={"timeout": timeout, "allow_http": True},
                retry_config={"max_retries": 2, "retry_timeout": timeout},
            )
        except BaseError as error:
            raise StartupError(f"Cannot use {folder}: {_first_line(error)}") from None
        self._errors = (BaseError, OSError)
        self._folder, self._timeout_seconds = folder, timeout_seconds
        self._paused_until: dict[str, float] = {}
        self._guard = threading.Lock()

    def for_files(self) -> "Bucket":
        """Return the same folder for users' files, whose failures pause no other request.

        Many of them share the line to the store at once, and they hold no slot while they wait.
        """
        return Bucket(self._folder, self._timeout_seconds * _PATIENCE_FOR_FILES)

    def put(self, blob_id: str, index: int, sealed: bytes) -> None:
        with self._trying("write"):
            self._store.put(f"{blob_id}/{index}", sealed, use_multipart=False)

    def get(self, blob_id: str, index: int, most_bytes: int) -> memoryview:
        with self._trying("read"):
            try:
                found = self._store.get(f"{blob_id}/{index}")
            except FileNotFoundError:
                found = None
            if found is not None and found.meta["size"] <= most_bytes:
                return memoryview(found.bytes())
        raise damaged()

    def delete(self, blob_id: str) -> None:
        with self._trying("delete"):
            for objects in self._store.list(blob_id, chunk_size=1000):
                self._store.delete([found["path"] for found in objects])

    @contextmanager
    def _trying(self, operation: str) -> Iterator[None]:
        """After a failure one caller at a time tries again, so a silent store fills no slots."""
        with self._guard:
            now = time.monotonic()
            if now < self._paused_until.get(operation, -math.inf):
                raise unavailable()
            if operation in self._paused_until:
                self._paused_until[operation] = now + self._timeout_seconds
        try:
            yield
        except self._errors as error:
            with self._guard:
                self._paused_until[operation] = time.monotonic() + _PAUSE_SECONDS
            # Its message can quote nothing but an object's random name.
            logger.error("Cannot %s in the S3 storage: %s", operation, _first_line(error))
            raise unavailable() from None
        with self._guard:
            self._paused_until.pop(operation, None)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:600]


def open_bucket(session: Session, url: str | None, timeout_seconds: float) -> Bucket | None:
    """Return the vault's folder under `url`, or refuse if its blobs are in another place.

    The folder's name is random, so that a vault and its restored copy never share an object.
    """
    vault, url = session.scalars(select(VaultInfo)).one(), url and url.rstrip("/")
    used = vault.storage and vault.storage.rpartition("/")[0]
    if used != url:
        if used and session.scalar(select(Blob.id).where(Blob.in_bucket).limit(1)):
            raise StartupError(
                f"This vault keeps large blobs in {used}. Set HOLDOUT_STORAGE to that. "
                "To move them, take a backup and restore it with the new setting."
            )
        if url:
            vault.storage = new_folder(url, vault.id)
    return Bucket(vault.storage, timeout_seconds) if url and vault.storage else None


def new_folder(url: str, vault_id: str) -> str:
    return f"{url.rstrip('/')}/{vault_id}-{secrets.token_hex(4)}"
