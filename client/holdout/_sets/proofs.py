"""Evidence of what happened on a test set, for someone who does not trust the vault.

The verifier and its cryptography are slow to import, so each method does that when it is called.
"""

import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from holdout._errors import HoldoutError
from holdout._receipts import Receipt
from holdout._results import Note
from holdout._sets.base import SetBase
from holdout._specs import Spec, SpecLike, reference_to


class Proofs(SetBase):
    def checkpoint(self) -> str:
        """The size and root of the log, as a note signed by the vault."""
        return self._connection.download(self._path("checkpoint")).decode()

    def receipt(self, spec: SpecLike, *, entrant: str | None = None) -> Receipt:
        """The proof of a spec's score. It holds withheld and private scores once they are out."""
        from holdout._witness import Witness, fetch_receipt

        entrant = entrant or entrant_of(spec)
        shown = fetch_receipt(self._connection, self.name, reference_to(spec), entrant)
        Witness(self._connection, self.name).see_receipt(shown)
        return Receipt(shown)

    def witness(self, *files: str | os.PathLike[str]) -> list[Note]:
        """Check that the log only grew since this client last saw it, as each submission does.

        `files` are receipts, exports or checkpoints that it must have grown from too. Raises
        `VerificationFailed` if it was rewritten or rolled back; a logged restore gives a note.
        """
        from holdout._verify import reading
        from holdout._witness import Witness
        from holdout.protocol.evidence.opening import checkpoint_at

        witness, earlier = Witness(self._connection, self.name), []
        for file in files:
            with reading(os.fspath(file)):
                earlier.append(checkpoint_at(Path(file).expanduser(), [witness.key]))
        return witness.see_log(earlier)

    def export(self, path: str | os.PathLike[str], *, labels: bool = False) -> Path:
        """Save the set's history with its specs, for `holdout.verify`.

        Before a competition's reveal, an entrant gets their own part of it. With `labels`, a
        retired set's custodian gets the labels and the predictions in it too.
        """
        from holdout._pins import trusted_key

        trusted_key(self._connection)  # so that the file verifies here without a key
        target = Path(path).expanduser()
        # A pipe is written to as it is. A file appears whole, or not at all.
        is_file = target.is_file() or not target.exists()
        draft = target.with_name(f".{secrets.token_hex(8)}.part") if is_file else target

        def save(chunks: Iterator[bytes]) -> None:
            with draft.open("wb") as file:
                file.writelines(chunks)

        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            self._connection.exchange(
                "GET", self._path("export"), save, query={"labels": labels}, once=not is_file
            )
            if is_file:
                draft.replace(target)
        except OSError as error:
            raise HoldoutError(f"Cannot write {target}: {error.strerror}.") from None
        finally:
            if is_file and draft.exists():
                draft.unlink()
        return target


def entrant_of(spec: SpecLike) -> str | None:
    return spec.entrant if isinstance(spec, Spec) else None
