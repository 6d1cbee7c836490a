"""The proof of one submission."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class Receipt:
    """A submission's log entries with their proofs, under a signed checkpoint.

    Save it with the paper or the model: `holdout.verify` checks it offline.
    """

    raw: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Receipt of {len(self.raw['entries'])} entries>"

    def __str__(self) -> str:
        return json.dumps(self.raw, indent=2) + "\n"

    def save(self, path: str | os.PathLike[str]) -> Path:
        file = Path(path).expanduser()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(str(self), encoding="utf-8")
        return file
