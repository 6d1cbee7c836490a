"""The keys that the key file wraps: one per test set, and a few for the whole vault."""

import hmac
import secrets
from pathlib import Path

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from holdout_service.store.cipher import Cipher, damaged
from holdout_service.store.key_file import KEY_BYTES, KeyFile, WrappingKey
from holdout_service.store.prepared import PreparedQuery
from holdout_service.store.schema import VaultInfo, WrappedKey

SIGNING = "signing"
FINGERPRINTS = "fingerprints"
SCORES = "scores"
UPLOADS = "uploads"
NEXT = "/next"  # ends the name of each key's successor, while data moves over to it

# One statement, so that no rotation comes between the two values.
_WRAPPED = PreparedQuery(
    select(WrappedKey.wrapped, select(VaultInfo.key_id).scalar_subquery().label("key_id")).where(
        WrappedKey.name == bindparam("name")
    )
)


def fingerprint(key: bytes, *parts: bytes | str) -> bytes:
    """Return an HMAC of the parts. A short label vector could be guessed from a plain hash."""
    mac = hmac.new(key, digestmod="sha256")
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        mac.update(len(data).to_bytes(8))
        mac.update(data)
    return mac.digest()


def is_renewing(session: Session) -> bool:
    return session.get(WrappedKey, SCORES + NEXT) is not None


class Keyring:
    """The stored keys. It follows a rotation by another process.

    It keeps none of them, so one that is destroyed is gone from every worker.
    """

    def __init__(self, key_file: KeyFile, wrapping: WrappingKey) -> None:
        self._file, self._wrapping = key_file, wrapping

    @classmethod
    def open(cls, path: Path, expected_id: str | None) -> "Keyring":
        """Read the key file. A new vault, which expects no key yet, gets one if there is none."""
        key_file = KeyFile(path)
        return cls(
            key_file, key_file.find(expected_id) if expected_id else key_file.for_new_vault()
        )

    @property
    def id(self) -> str:
        return self._wrapping.id

    def current(self, session: Session) -> WrappingKey:
        """Return the key that wraps the others now. Raise StartupError if the file lacks it."""
        return self._with_id(session.scalars(select(VaultInfo.key_id)).one())

    def create(self, session: Session, name: str) -> None:
        self.add(session, name, secrets.token_bytes(KEY_BYTES))

    def add(self, session: Session, name: str, key: bytes) -> None:
        """Store a new key. Hold the vault's lock, or a rotation could miss it."""
        wrapped = Cipher(self.current(session).secret).encrypt(key, name)
        session.add(WrappedKey(name=name, wrapped=wrapped))

    def get(self, session: Session, name: str) -> bytes:
        for wrapped, key_id in _WRAPPED.rows(session, name=name):
            return Cipher(self._with_id(key_id).secret).decrypt(wrapped, name)
        raise damaged()

    def rewrap(self, session: Session, new: WrappingKey) -> None:
        """Put every stored key under `new`."""
        unwrap, wrap = Cipher(self.current(session).secret).decrypt, Cipher(new.secret).encrypt
        for row in session.scalars(select(WrappedKey)).all():
            row.wrapped = wrap(unwrap(row.wrapped, row.name), row.name)
        session.execute(update(VaultInfo).values(key_id=new.id))

    def _with_id(self, key_id: str) -> WrappingKey:
        wrapping = self._wrapping  # another thread may replace it meanwhile
        if wrapping.id != key_id:
            wrapping = self._wrapping = self._file.find(key_id)
        return wrapping
