"""The client of Holdout, a test-set vault."""

from holdout._boards import Leaderboard
from holdout._describe import describe, spec_hash
from holdout._errors import (
    AlreadyScored,
    BudgetSpent,
    Closed,
    HoldoutError,
    InvalidFile,
    InvalidPipeline,
    NotAllowed,
    NotFound,
    Unreachable,
    VerificationFailed,
)
from holdout._plans import Plan
from holdout._receipts import Receipt
from holdout._results import Result, Score
from holdout._sets import TestSet
from holdout._specs import Spec
from holdout._tables import Table
from holdout._vault import Vault
from holdout._verify import Verification, verify

__all__ = [
    "AlreadyScored",
    "BudgetSpent",
    "Closed",
    "HoldoutError",
    "InvalidFile",
    "InvalidPipeline",
    "Leaderboard",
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
