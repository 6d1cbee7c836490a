"""The client of Holdout, a test-set vault."""

import importlib as _importlib
import typing as _typing

from holdout._client.boards import Leaderboard
from holdout._client.errors import (
    AlreadyScored,
    BudgetSpent,
    Closed,
    HoldoutError,
    InvalidFile,
    InvalidPipeline,
    LeakFound,
    NotAllowed,
    NotFound,
    Unreachable,
    VerificationFailed,
)
from holdout._client.leaks import Leak, Leaks
from holdout._client.plans import Plan
from holdout._client.replies import Score
from holdout._client.results import Check, Comparison, Receipt, Result
from holdout._client.sets import TestSet
from holdout._client.specs import Spec
from holdout._client.vault import Vault

# Imported on first use, so that a script loads only what it needs.
_LAZY = {
    "describe": "holdout._models.describe",
    "spec_hash": "holdout._models.describe",
    "Folds": "holdout._models.folds",
    "Table": "holdout._models.tables",
    "Verification": "holdout._proofs.verify",
    "verify": "holdout._proofs.verify",
}

if _typing.TYPE_CHECKING:
    from holdout._models.describe import describe, spec_hash
    from holdout._models.folds import Folds
    from holdout._models.tables import Table
    from holdout._proofs.verify import Verification, verify
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'holdout' has no attribute {name!r}")
        return getattr(_importlib.import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AlreadyScored",
    "BudgetSpent",
    "Check",
    "Closed",
    "Comparison",
    "Folds",
    "HoldoutError",
    "InvalidFile",
    "InvalidPipeline",
    "Leaderboard",
    "Leak",
    "LeakFound",
    "Leaks",
    "NotAllowed",
    "NotFound",
    "Plan",
    "Receipt",
    "Result",
    "Score",
    "Spec",
    "Table",
    "TestSet",
    "Unreachable",
    "Vault",
    "Verification",
    "VerificationFailed",
    "describe",
    "spec_hash",
    "verify",
]
