"""AES-GCM. The `context` says where a ciphertext is stored, so that it cannot be moved."""

import secrets
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal

_NONCE_BYTES = 12
_TAG_BYTES = 16
OVERHEAD_BYTES = _NONCE_BYTES + _TAG_BYTES


def damaged() -> Refusal:
    return Refusal(
        Code.DAMAGED,
        "Stored data is damaged, so nothing was scored or spent. "
        "Ask the vault's operator to restore it from a backup.",
        cause="damaged_data",
    )


class Cipher:
    """One key's cipher. Reuse it: setting up the key takes longer than decrypting a score."""

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def encrypt(self, plain: bytes | memoryview, context: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, plain, context.encode())

    def decrypt(self, ciphertext: bytes | memoryview, context: str) -> bytes:
        try:
            return self._aes.decrypt(
                ciphertext[:_NONCE_BYTES], ciphertext[_NONCE_BYTES:], context.encode()
            )
        except (InvalidTag, ValueError):
            raise damaged() from None

    def decrypt_into(self, ciphertext: bytes | memoryview, context: str, buffer: memoryview) -> int:
        """Decrypt into the start of `buffer`, and return the number of bytes."""
        view, size = memoryview(ciphertext), len(ciphertext) - OVERHEAD_BYTES
        nonce, rest = view[:_NONCE_BYTES], view[_NONCE_BYTES:]
        try:
            self._aes.decrypt_into(nonce, rest, context.encode(), buffer[:size])
        except (InvalidTag, ValueError):
            raise damaged() from None
        return size


class Renewal:
    """Moves ciphertexts from one key to another. Doing so twice does no harm."""

    def __init__(self, old: bytes, new: bytes) -> None:
        self.old, self.new = old, new
        self._old, self._new = Cipher(old), Cipher(new)
        self.damaged = 0  # ciphertexts that neither key opens, and that stay as they are

    def __call__(self, ciphertext: bytes | memoryview, context: str) -> bytes:
        with suppress(Refusal):
            return self._new.encrypt(self._old.decrypt(ciphertext, context), context)
        try:
            self._new.decrypt(ciphertext, context)
        except Refusal:
            self.damaged += 1
        return bytes(ciphertext)
