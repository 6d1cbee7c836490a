"""The client of Holdout, a test-set vault."""

import importlib as _importlib
import typing as _typing

# Imported on first use, so that a script, or the server, loads only what it needs.
_NAMES = {
    "_client.boards": ("Leaderboard",),
    "_client.errors": (
        "AlreadyScored",
        "BudgetSpent",
        "Closed",
        "Erased",
        "HoldoutError",
        "InvalidFile",
        "InvalidPipeline",
        "JobFailed",
        "LeakFound",
        "NotAllowed",
        "NotFound",
        "Unreachable",
        "VerificationFailed",
    ),
    "_client.gates": ("Gates", "Verdict"),
    "_client.jobs": ("Job",),
    "_client.leaks": ("Leak", "Leaks"),
    "_client.plans": ("Plan",),
    "_client.replies": ("Score",),
    "_client.results": ("Check", "Comparison", "Receipt", "Result"),
    "_client.sets": ("TestSet",),
    "_client.specs": ("Spec",),
    "_client.subscriptions": ("Subscription",),
    "_client.vault": ("Vault",),
    "_models.describe": ("describe", "spec_hash"),
    "_models.folds": ("Folds",),
    "_models.tables": ("Table",),
    "_proofs.verify": ("Verification", "verify"),
}
_LAZY = {name: module for module, names in _NAMES.items() for name in names}

if _typing.TYPE_CHECKING:
    from holdout._client.boards import Leaderboard
    from holdout._client.errors import (
        AlreadyScored,
        BudgetSpent,
        Closed,
        Erased,
        HoldoutError,
        InvalidFile,
        InvalidPipeline,
        JobFailed,
        LeakFound,
        NotAllowed,
        NotFound,
        Unreachable,
        VerificationFailed,
    )
    from holdout._client.gates import Gates, Verdict
    from holdout._client.jobs import Job
    from holdout._client.leaks import Leak, Leaks
    from holdout._client.plans import Plan
    from holdout._client.replies import Score
    from holdout._client.results import Check, Comparison, Receipt, Result
    from holdout._client.sets import TestSet
    from holdout._client.specs import Spec
    from holdout._client.subscriptions import Subscription
    from holdout._client.vault import Vault
    from holdout._models.describe import describe, spec_hash
    from holdout._models.folds import Folds
    from holdout._models.tables import Table
    from holdout._proofs.verify import Verification, verify
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'holdout' has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(f"holdout.{_LAZY[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AlreadyScored",
    "BudgetSpent",
    "Check",
    "Closed",
    "Comparison",
    "Erased",
    "Folds",
    "Gates",
    "HoldoutError",
    "InvalidFile",
    "InvalidPipeline",
    "Job",
    "JobFailed",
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
    "Subscription",
    "Table",
    "TestSet",
    "Unreachable",
    "Vault",
    "Verdict",
    "Verification",
    "VerificationFailed",
    "describe",
    "spec_hash",
    "verify",
]
