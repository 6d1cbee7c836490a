"""Every table. A change here needs a migration, and a test fails without one."""

from holdout_service.store.schema.accounts import Account, Member, ProviderIdentity, SignIn, Token
from holdout_service.store.schema.base import Base
from holdout_service.store.schema.jobs import Job
from holdout_service.store.schema.logs import Entry, LogHead, Opens
from holdout_service.store.schema.scores import ComparedPair, Look, Plan, Spec, Submission
from holdout_service.store.schema.secrets import Blob, BlobChunk, Upload, VaultInfo, WrappedKey
from holdout_service.store.schema.sets import Binding, Entrant, Grant, Release, TestSet
from holdout_service.store.schema.subscriptions import Subscription

__all__ = [
    "Account",
    "Base",
    "Binding",
    "Blob",
    "BlobChunk",
    "ComparedPair",
    "Entrant",
    "Entry",
    "Grant",
    "Job",
    "LogHead",
    "Look",
    "Member",
    "Opens",
    "Plan",
    "ProviderIdentity",
    "Release",
    "SignIn",
    "Spec",
    "Submission",
    "Subscription",
    "TestSet",
    "Token",
    "Upload",
    "VaultInfo",
    "WrappedKey",
]
