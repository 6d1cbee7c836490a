"""The proof of one submission."""

import json
from dataclasses import dataclass
from pathlib import Path

from holdout._client.files import StrPath, save_file
from holdout._client.replies import Json


@dataclass(frozen=True, repr=False)
class Receipt:
    """A submission's log entries with their proofs, under a signed checkpoint.

    Save it with the paper or the model: `holdout.verify` checks it offline.
    """

    raw: Json

    def __repr__(self) -> str:
        return f"<Receipt of {len(self.raw['entries'])} entries>"

    def __str__(self) -> str:
        return json.dumps(self.raw, indent=2) + "\n"

    def save(self, path: StrPath) -> Path:
        """Write it as JSON, and return the path."""
        return save_file(path, str(self).encode())
