"""Checkpoints (C2SP tlog-checkpoint), as signed notes (C2SP signed-note) under Ed25519."""

from base64 import b64encode
from dataclasses import dataclass
from hashlib import sha256

_ED25519 = b"\x01"


@dataclass(frozen=True)
class VerifierKey:
    name: str
    public_key: bytes

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public_key).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(_ED25519 + self.public_key).decode()}"

    def signature_line(self, signature: bytes) -> str:
        return f"— {self.name} {b64encode(self.id + signature).decode()}\n"


@dataclass(frozen=True)
class Checkpoint:
    origin: str  # vault-id/log-id/epoch
    size: int
    root: bytes

    def text(self) -> str:
        """What is signed."""
        return f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"
