"""Checkpoints, signed on demand."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.checkpoints import Checkpoint, VerifierKey
from holdout_service.audit.proving import root_at, size_of
from holdout_service.store.schema import VaultInfo


class Signer:
    def __init__(self, vault: VaultInfo, seed: bytes) -> None:
        self._private_key = Ed25519PrivateKey.from_private_bytes(seed)
        self.key = VerifierKey(vault.id, self._private_key.public_key().public_bytes_raw())

    def checkpoint(self, session: Session, log_id: str, size: int | None = None) -> str:
        """Of the whole log, or of its first `size` entries.

        Pass only a reading session: a signed state that is then undone looks like a fork.
        """
        size = size or size_of(session, log_id)
        epoch = session.scalars(select(VaultInfo.epoch)).one()
        text = Checkpoint(self.key.name, log_id, epoch, size, root_at(session, log_id, size)).text()
        return f"{text}\n{self.key.signature_line(self._private_key.sign(text.encode()))}"
