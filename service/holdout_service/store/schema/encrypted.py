"""Column types for scores: Python sees the values, and the database only ciphertext.

So SQL cannot compare, sort or aggregate them. An engine that was not given the key reads and
writes ciphertext as it is, which is how a backup copies it.
"""

import base64
import hmac
import json
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Dialect, Engine, LargeBinary, Text, TypeDecorator

from holdout.protocol.leaves import SALT_BYTES
from holdout_service.store.cipher import Cipher, Renewal, damaged

_DOUBLE = struct.Struct(">d")
_VALUE = re.compile(r"(?<=[:,\[])(-?\d[\d.e+-]*|null)")
_LONGEST_VALUE = len("-2.2250738585072014e-308")
_BODY_PREFIX = "encrypted:"  # a plain body is a JSON object


@dataclass
class _Key:
    cipher: Cipher | None = None
    id: str | None = None


# All that a column type is told of its engine is the dialect, of which each engine has its own.
_KEYS: WeakKeyDictionary[Dialect, _Key] = WeakKeyDictionary()


def unlock(engine: Engine, key: bytes) -> None:
    """Make `engine` encrypt and decrypt scores from now on."""
    held = _key_of(engine.dialect)
    held.cipher, held.id = Cipher(key), id_of(key)


def id_of(key: bytes) -> str:
    return hmac.digest(key, b"key id", "sha256").hex()[:16]


def unlocked_with(dialect: Dialect) -> str | None:
    """Return the id of the key that an engine was given."""
    return _key_of(dialect).id


def _key_of(dialect: Dialect) -> _Key:
    return _KEYS.setdefault(dialect, _Key())


def _cipher_of(dialect: Dialect) -> Cipher:
    if cipher := _key_of(dialect).cipher:
        return cipher
    raise RuntimeError("a score cannot be stored without the vault's key")


def _padded(text: str, block: int) -> bytes:
    """Pad JSON as if each number had the most digits: 1.0 must not be shorter than 0.512."""
    longest = len(_VALUE.sub("0" * _LONGEST_VALUE, text).encode())
    return text.encode().ljust(longest + -longest % block)


class _Encrypted(TypeDecorator[Any]):
    impl = LargeBinary
    context: str

    def renewed(self, stored: bytes, renewal: Renewal) -> bytes:
        return renewal(stored, self.context)

    def encrypt(self, cipher: Cipher, value: Any) -> bytes:
        raise NotImplementedError

    def decrypt(self, cipher: Cipher, stored: bytes) -> Any:
        raise NotImplementedError

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        if value is None or isinstance(value, bytes):
            return value
        return self.encrypt(_cipher_of(dialect), value)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], Any]:
        # Not `process_result_value`, which would look the key up for each row of a board.
        key, decrypt = _key_of(dialect), self.decrypt
        return lambda stored: decrypt(key.cipher, stored) if stored and key.cipher else stored


class EncryptedFloat(_Encrypted):
    cache_ok = True
    context = "float"

    def encrypt(self, cipher: Cipher, value: float) -> bytes:
        return cipher.encrypt(_DOUBLE.pack(value), self.context)

    def decrypt(self, cipher: Cipher, stored: bytes) -> Any:
        return _DOUBLE.unpack(cipher.decrypt(stored, self.context))[0]


class EncryptedJson(_Encrypted):
    """JSON that is padded to a multiple of `block` bytes, and encrypted."""

    cache_ok = True
    context = "json"

    def __init__(self, block: int = 64) -> None:
        super().__init__()
        self.block = block

    def encrypt(self, cipher: Cipher, value: Any) -> bytes:
        return cipher.encrypt(
            _padded(json.dumps(value, separators=(",", ":")), self.block), self.context
        )

    def decrypt(self, cipher: Cipher, stored: bytes) -> Any:
        return json.loads(cipher.decrypt(stored, self.context).decode())


@dataclass(frozen=True)
class ToEncrypt:
    """Marks the body or the salt of a log entry that holds a score. Others are stored plain."""

    value: Any = field(repr=False)


class LogBody(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def encrypt(self, cipher: Cipher, body: str) -> str:
        sealed = cipher.encrypt(_padded(body, 64), "body")
        return _BODY_PREFIX + base64.b64encode(sealed).decode()

    def renewed(self, stored: str, renewal: Renewal) -> str:
        if not stored.startswith(_BODY_PREFIX):
            return stored
        try:
            sealed = base64.b64decode(stored.removeprefix(_BODY_PREFIX))
        except ValueError:
            renewal.damaged += 1
            return stored
        return _BODY_PREFIX + base64.b64encode(renewal(sealed, "body")).decode()

    def process_bind_param(self, value: str | ToEncrypt | None, dialect: Dialect) -> str | None:
        if isinstance(value, ToEncrypt):
            return self.encrypt(_cipher_of(dialect), value.value)
        return value

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if value and value.startswith(_BODY_PREFIX) and (cipher := _key_of(dialect).cipher):
            try:
                sealed = base64.b64decode(value.removeprefix(_BODY_PREFIX))
            except ValueError:
                raise damaged() from None
            return cipher.decrypt(sealed, "body").rstrip().decode()
        return value


class LogSalt(TypeDecorator[bytes]):
    """An entry's salt. Were a score's plain, guesses could be tried against its commitment."""

    impl = LargeBinary
    cache_ok = True

    def encrypt(self, cipher: Cipher, salt: bytes) -> bytes:
        return cipher.encrypt(salt, "salt")

    def renewed(self, stored: bytes, renewal: Renewal) -> bytes:
        return renewal(stored, "salt") if len(stored) > SALT_BYTES else stored

    def process_bind_param(self, value: bytes | ToEncrypt | None, dialect: Dialect) -> bytes | None:
        if isinstance(value, ToEncrypt):
            return self.encrypt(_cipher_of(dialect), value.value)
        return value

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        if value and len(value) > SALT_BYTES and (cipher := _key_of(dialect).cipher):
            return cipher.decrypt(value, "salt")
        return value


UnderScoresKey = _Encrypted | LogBody | LogSalt
