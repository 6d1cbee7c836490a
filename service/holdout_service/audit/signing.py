"""Checkpoints, signed on demand."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from holdout.protocol.checkpoints import Checkpoint, VerifierKey
from holdout_service.audit.appending import frontier_of
from holdout_service.store.schema import LogHead, VaultInfo


class Signer:
    def __init__(self, vault: VaultInfo, seed: bytes) -> None:
        self._private_key = Ed25519PrivateKey.from_private_bytes(seed)
        self._epoch = vault.epoch
        self.key = VerifierKey(vault.id, self._private_key.public_key().public_bytes_raw())

    def checkpoint(self, head: LogHead) -> str:
        """Pass only a committed head: a signed state that is then undone looks like a fork."""
        origin = f"{self.key.name}/{head.id}/{self._epoch}"
        text = Checkpoint(origin, head.size, frontier_of(head).root()).text()
        return f"{text}\n{self.key.signature_line(self._private_key.sign(text.encode()))}"
