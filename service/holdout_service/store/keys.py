"""The key file, and the keys that it wraps: one per test set, for fingerprints, for signing."""

import hmac
import os
import secrets
import tempfile
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy.orm import Session

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal
from holdout_service.store.database import StartupError
from holdout_service.store.schema import WrappedKey

SIGNING = "signing"
FINGERPRINTS = "fingerprints"

_KEY_BYTES = 32
_NONCE_BYTES = 12


def damaged() -> Refusal:
    return Refusal(
        Code.DAMAGED,
        "Stored data of this test set is damaged, so nothing was scored or spent. "
        "Ask the vault's operator to restore it from a backup.",
    )


def encrypt(key: bytes, plain: bytes | memoryview, place: str) -> bytes:
    """AES-GCM, bound to the `place` where it is stored so that it cannot be moved."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, plain, place.encode())


def decrypt(key: bytes, sealed: bytes, place: str) -> bytes:
    view = memoryview(sealed)
    try:
        return AESGCM(key).decrypt(view[:_NONCE_BYTES], view[_NONCE_BYTES:], place.encode())
    except (InvalidTag, ValueError):
        raise damaged() from None


def fingerprint(key: bytes, *parts: bytes | str) -> bytes:
    """Keyed, because a short label vector can be guessed from a plain hash."""
    mac = hmac.new(key, digestmod="sha256")
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        mac.update(len(data).to_bytes(8))
        mac.update(data)
    return mac.digest()


def write_secret(path: Path, text: str) -> None:
    """Write a file that only its owner can read: whole and durable, or not at all."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=path.name)
    with os.fdopen(descriptor, "w") as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(descriptor)
    Path(draft).replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


class Keyring:
    def __init__(self, wrapping_key: bytes) -> None:
        self._wrapping_key = wrapping_key
        self._unwrapped: dict[str, bytes] = {}
        self.id = fingerprint(wrapping_key, "key id").hex()[:16]

    @classmethod
    def open(cls, path: Path, expected_id: str | None) -> "Keyring":
        """Read the key file. A new vault, which expects no key yet, gets one if there is none."""
        if not path.exists():
            if expected_id:
                raise StartupError(
                    f"The key file {path} is missing, and the database cannot be read without it. "
                    f"Put back the file with key {expected_id}, or name its folder with --data."
                )
            write_secret(path, secrets.token_hex(_KEY_BYTES))
        try:
            key = bytes.fromhex(path.read_text())
        except ValueError:
            key = b""
        if len(key) != _KEY_BYTES:
            raise StartupError(f"{path} is not a Holdout key file. Put back this vault's own.")
        keyring = cls(key)
        if expected_id and keyring.id != expected_id:
            raise StartupError(
                f"{path} holds key {keyring.id}, but the database was encrypted under key "
                f"{expected_id}. Put back this vault's own key file."
            )
        return keyring

    def create(self, session: Session, name: str) -> None:
        wrapped = encrypt(self._wrapping_key, secrets.token_bytes(_KEY_BYTES), name)
        session.add(WrappedKey(name=name, wrapped=wrapped))

    def get(self, session: Session, name: str) -> bytes:
        if name not in self._unwrapped:
            row = session.get(WrappedKey, name)
            if row is None:
                raise damaged()
            self._unwrapped[name] = decrypt(self._wrapping_key, row.wrapped, name)
        return self._unwrapped[name]
