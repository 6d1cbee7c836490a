"""Checkpoints (C2SP tlog-checkpoint), as signed notes (C2SP signed-note) under Ed25519."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from holdout.protocol.encodings import from_base64, to_base64
from holdout.protocol.faults import Check, Fault, UpgradeNeeded
from holdout.protocol.merkle import HASH_BYTES

_ED25519 = b"\x01"
_ID_BYTES = 4
_MAX_SIGNATURES = 100

_KEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+(\S+)")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_UNFIT = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")
_NUMBER = r"([1-9][0-9]{0,17})"
_LATER = re.compile(r"\nversion ([2-9]|[1-9][0-9]{1,8})\n")
_TEXT = re.compile(rf"([^\s/]+)/([^\s/]+)/{_NUMBER}\n{_NUMBER}\n(\S+)\n(?:[^\n]+\n)*")


@dataclass(frozen=True)
class VerifierKey:
    name: str
    public_key: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `name+id+key`. Raises ValueError."""
        if parts := _KEY.fullmatch(text.strip()):
            typed = from_base64(parts[3], 33)
            key = cls(parts[1], typed[1:])
            if typed[:1] == _ED25519 and key.id.hex() == parts[2]:
                return key
        raise ValueError("not an Ed25519 verifier key")

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public_key).digest()[:_ID_BYTES]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.public_key)}"

    def signature_line(self, signature: bytes) -> str:
        return f"— {self.name} {to_base64(self.id + signature)}\n"


def open_note(note: str, keys: Collection[VerifierKey]) -> tuple[str, VerifierKey]:
    """A note's text, and the trusted key that signed it. Other keys' signatures are ignored."""
    text, blank_line, signatures = note.rpartition("\n\n")
    lines = signatures.split("\n")
    if _UNFIT.search(note) or not blank_line or lines.pop() or len(lines) > _MAX_SIGNATURES:
        raise Fault(Check.SIGNATURE, "the checkpoint is not a signed note.")
    text += "\n"
    trusted = {(key.name, key.id): key for key in keys}
    signer = None
    for line in lines:
        name, signature = _signature_in(line)
        if key := trusted.get((name, signature[:_ID_BYTES])):
            try:
                public_key = Ed25519PublicKey.from_public_bytes(key.public_key)
                public_key.verify(signature[_ID_BYTES:], text.encode())
            except InvalidSignature:
                raise Fault(Check.SIGNATURE, "the checkpoint is not what was signed.") from None
            signer = key
    if signer is None:
        raise Fault(
            Check.SIGNATURE,
            "the checkpoint is not signed by a key that you trust.",
            cause="untrusted_key",
        )
    return text, signer


def _signature_in(line: str) -> tuple[str, bytes]:
    try:
        if (parts := _SIGNATURE.fullmatch(line)) and len(data := from_base64(parts[2])) > _ID_BYTES:
            return parts[1], data
    except ValueError:
        pass
    raise Fault(Check.SIGNATURE, "the checkpoint has a line that is not a signature.")


@dataclass(frozen=True)
class Checkpoint:
    vault: str
    log: str
    epoch: int
    size: int
    root: bytes
    note: str = field(default="", compare=False, repr=False)  # with its signatures

    @classmethod
    def open(cls, note: str, keys: Collection[VerifierKey]) -> Self:
        text, signer = open_note(note, keys)
        if later := _LATER.search(text):
            raise UpgradeNeeded(f"the checkpoint has version {later[1]}")
        try:
            if (parts := _TEXT.fullmatch(text)) and parts[1] == signer.name:
                root = from_base64(parts[5], HASH_BYTES)
                return cls(parts[1], parts[2], int(parts[3]), int(parts[4]), root, note)
        except ValueError:
            pass
        raise Fault(Check.SIGNATURE, "the signed note is not a checkpoint of its signer's vault.")

    def text(self) -> str:
        """What is signed."""
        return f"{self.vault}/{self.log}/{self.epoch}\n{self.size}\n{to_base64(self.root)}\n"
