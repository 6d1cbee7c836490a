"""AES-GCM, bound to the place where its result is stored so that it cannot be moved."""

import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal

_NONCE_BYTES = 12
_TAG_BYTES = 16


def damaged() -> Refusal:
    return Refusal(
        Code.DAMAGED,
        "Stored data of this test set is damaged, so nothing was scored or spent. "
        "Ask the vault's operator to restore it from a backup.",
    )


class Cipher:
    """Keep one for many small values: setting up the key takes longer than decrypting one."""

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def encrypt(self, plain: bytes | memoryview, place: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, plain, place.encode())

    def decrypt(self, sealed: bytes, place: str) -> bytes:
        try:
            return self._aes.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], place.encode())
        except (InvalidTag, ValueError):
            raise damaged() from None

    def decrypt_into(self, sealed: bytes, place: str, room: memoryview) -> int:
        """Returns how many bytes it wrote at the start of `room`."""
        view, size = memoryview(sealed), len(sealed) - _NONCE_BYTES - _TAG_BYTES
        nonce, rest = view[:_NONCE_BYTES], view[_NONCE_BYTES:]
        try:
            self._aes.decrypt_into(nonce, rest, place.encode(), room[:size])
        except (InvalidTag, ValueError):
            raise damaged() from None
        return size
