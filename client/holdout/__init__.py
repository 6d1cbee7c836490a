"""The client of Holdout, a test-set vault."""

import typing as _typing

from holdout._boards import Leaderboard
from holdout._describe import describe, spec_hash
from holdout._errors import (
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
from holdout._folds import Folds
from holdout._leaks import Leak, Leaks
from holdout._plans import Plan
from holdout._receipts import Receipt
from holdout._replies import Score
from holdout._results import Check, Comparison, Result
from holdout._sets import TestSet
from holdout._specs import Spec
from holdout._tables import Table
from holdout._vault import Vault

if _typing.TYPE_CHECKING:
    from holdout._verify import Verification, verify
else:

    def __getattr__(name: str) -> object:
        """The verifier is slow to import, and a training script has no use for it."""
        if name not in ("Verification", "verify"):
            raise AttributeError(f"module 'holdout' has no attribute {name!r}")
        from holdout import _verify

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
