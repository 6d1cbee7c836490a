"""Evidence of what happened on a test set, for someone who does not trust the vault.

The verifier and its cryptography are slow to import, so each method does that when it is called.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from holdout._client.errors import HoldoutError
from holdout._client.files import StrPath, is_stream, local_path, save_file
from holdout._client.receipts import Receipt
from holdout._client.replies import Note
from holdout._client.sets.base import SetBase
from holdout._client.specs import SpecLike, entrant_of, reference_to


class Proofs(SetBase):
    def checkpoint(self) -> str:
        """The size and root of the log, as a note signed by the vault."""
        return self._connection.download(self._path("checkpoint")).decode()

    def receipt(self, spec: SpecLike, *, entrant: str | None = None) -> Receipt:
        """The proof of a spec's score. It holds withheld and private scores once they are out."""
        from holdout._proofs.witness import Witness, fetch_receipt

        entrant = entrant or entrant_of(spec)
        shown = fetch_receipt(self._connection, self.name, reference_to(spec), entrant)
        Witness(self._connection, self.name).see_receipt(shown)
        return Receipt(shown)

    def witness(self, *files: StrPath) -> list[Note]:
        """Check that the log only grew since this client last saw it, as each submission does.

        `files` are receipts, exports or checkpoints that it must have grown from too. Raises
        `VerificationFailed` if it was rewritten or rolled back; a logged restore gives a note.
        """
        from holdout._proofs.verify import reading
        from holdout._proofs.witness import Witness
        from holdout.protocol.evidence.opening import checkpoint_at

        witness, earlier = Witness(self._connection, self.name), []
        for file in files:
            with reading(os.fspath(file)):
                earlier.append(checkpoint_at(local_path(file), [witness.key]))
        return witness.see_log(earlier)

    def export(self, path: StrPath, *, labels: bool = False) -> Path:
        """Save the set's history with its specs, for `holdout.verify`.

        Before a competition's reveal, an entrant gets their own part of it. With `labels`, a
        retired set's custodian gets the labels and the predictions in it too.
        """
        from holdout._proofs.pins import trusted_key

        trusted_key(self._connection)  # so that the file verifies here without a key
        target = local_path(path)
        with _writing(target):
            return self._connection.exchange(
                "GET",
                self._path("export"),
                partial(save_file, target),
                query={"labels": labels},
                once=is_stream(target),
            )

    def report(
        self,
        path: StrPath | None = None,
        *,
        format: Literal["html", "markdown"] | None = None,
        blind: bool = False,
    ) -> str:
        """All that happened on the set, as one self-contained page. It is saved if given a `path`.

        It is HTML, unless `format` or the path's ending (`.md`) says Markdown. `blind` replaces
        names with pseudonyms and leaves out free text, for blind review.
        """
        suffix = Path(path or "").suffix.lower()
        if suffix in (".pdf", ".docx") and not format:
            raise HoldoutError(
                f"A report is HTML or Markdown, not {suffix}. Save it as .html or .md; "
                "a browser prints the HTML to PDF."
            )
        format = format or ("markdown" if suffix in (".md", ".markdown") else "html")
        content = self._connection.download(self._path("report"), format=format, blind=blind)
        if path is not None:
            with _writing(path):
                save_file(path, content)  # The bytes as they came, since the log has their digest.
        return content.decode()


@contextmanager
def _writing(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HoldoutError(f"Cannot write {path}: {error.strerror}.") from None
