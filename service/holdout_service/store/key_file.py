"""The one secret that is not in the database."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from holdout_service.store.database import StartupError
from holdout_service.store.private_files import write_secret
from holdout_service.store.schema.encrypted import id_of

KEY_BYTES = 32


@dataclass(frozen=True)
class WrappingKey:
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(KEY_BYTES), repr=False)

    @property
    def id(self) -> str:
        return id_of(self.secret)


class KeyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        # A file and a database cannot change together, so during a rotation both keys are on disk.
        self._next = path.with_name(f"{path.name}.next")

    def for_new_vault(self) -> WrappingKey:
        """Return the file's key, and make one unless an operator or an earlier start has."""
        key = _read(self.path)
        if key is None:
            key = WrappingKey()
            write_secret(self.path, key.secret.hex())
        return key

    def find(self, key_id: str) -> WrappingKey:
        """Return the key with this id, or raise StartupError."""
        # `_next` first, since a rotation removes it only once `path` has its key.
        if (key := _read(self._next)) and key.id == key_id:
            return key
        if (key := _read(self.path)) is None:
            raise StartupError(
                f"The key file {self.path} is missing, and the vault cannot be read without it. "
                f"Put back the file with key {key_id}, or name its folder as the data folder."
            )
        if key.id != key_id:
            raise StartupError(
                f"{self.path} holds key {key.id}, but the vault was encrypted under key {key_id}. "
                f"Put that key in its place. Where `rotate-key` ran, it is in {self.path.name} "
                f"or, if it was replaced since, in {self.retired(key_id).name}."
            )
        return key

    def retired(self, key_id: str) -> Path:
        """Return the path at which a rotation keeps the key that it replaces."""
        return self.path.with_name(f"{self.path.name}.{key_id}")

    def lock(self) -> FileLock:
        """Return the lock that makes rotations take turns."""
        return FileLock(f"{self.path}.lock", mode=0o600)

    @contextmanager
    def rotating(self, key_id: str) -> Iterator[WrappingKey]:
        """Give a new key for the block to commit. After a crash at any point, `find` works."""
        old, new = self.find(key_id).secret.hex(), WrappingKey()
        write_secret(self.path, old)  # a rotation that was cut short may have left it in `_next`
        write_secret(self.retired(key_id), old)
        write_secret(self._next, new.secret.hex())
        yield new
        write_secret(self.path, new.secret.hex())
        self._next.unlink()


def _read(path: Path) -> WrappingKey | None:
    try:
        secret = bytes.fromhex(path.read_text())
    except FileNotFoundError:
        return None
    except ValueError:
        secret = b""
    if len(secret) != KEY_BYTES:
        raise StartupError(f"{path} is not a Holdout key file. Put back this vault's own.")
    return WrappingKey(secret)
