"""The client of Holdout, a test-set vault."""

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
from holdout._client.receipts import Receipt
from holdout._client.replies import Score
from holdout._client.results import Check, Comparison, Result
from holdout._client.sets import TestSet
from holdout._client.specs import Spec
from holdout._client.vault import Vault
from holdout._models.describe import describe, spec_hash
from holdout._models.folds import Folds
from holdout._models.tables import Table

if _typing.TYPE_CHECKING:
    from holdout._proofs.verify import Verification, verify
else:

    def __getattr__(name: str) -> object:
        """The verifier is slow to import, and a training script has no use for it."""
        if name not in ("Verification", "verify"):
            raise AttributeError(f"module 'holdout' has no attribute {name!r}")
        from holdout._proofs import verify as _verify

        return getattr(_verify, name)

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
