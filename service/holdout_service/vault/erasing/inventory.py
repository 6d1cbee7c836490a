"""What erasing does to each table and column. A test fails for one that is not listed here."""

from datetime import datetime
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from holdout_service.store.blobs import discard_blobs
from holdout_service.store.schema import Base, Blob, Spec, Submission, TestSet, WrappedKey

# A set's rows in these are deleted whole.
DELETED_TABLES = frozenset(
    {"compared_pairs", "entrants", "jobs", "looks", "plans", "specs", "submissions"}
    | {"subscriptions", "keys", "blobs", "blob_chunks", "uploads"}
)
UNRELATED_TABLES = frozenset({"vault", "accounts", "members", "sign_ins", "provider_identities"})

# In the other tables the rows stay. These columns are kept, and none holds a set's free text.
KEPT_COLUMNS = {
    "grants": {"test_set_id", "who", "role"},
    "bindings": {"test_set_id", "user", "entrant"},
    "tokens": {"id", "secret_hash", "user", "label", "issuer", "made_with", "test_set"}
    | {"created_at", "expires_at", "revoked_at"},
    "logs": {"id", "size", "frontier", "is_erased", "key_id"},
    "log_entries": {"log_id", "index", "leaf", "opens", "subtrees", "time", "action", "outcome"}
    | {"actor", "entrant", "spec", "look"},
    "test_sets": {"id", "name", "sealed_by", "replaces_id", "amends_id", "is_linked"}
    | {"labels_fingerprint", "inputs_fingerprint", "sketches", "erased_looks"}  # see traces.py
    | {"metrics", "digits", "is_competition", "release", "private_rows", "open_slices"}
    | {"looks", "looks_per_day", "extra_looks", "finals", "hidden_inputs"}
    | {"sealed_at", "opens_at", "closes_at", "amended_at", "closed_at", "revealed_at"}
    | {"retired_at", "archived_at", "erased_at", "purged_at"},
}

_EMPTIED: dict[str, Any] = {
    "description": "",
    "tags": "",
    "request_fingerprint": b"",
    "source_uploads": None,
    "tables": {},
    "result_notes": [],
    "input_roles": {"text": None, "time": None},
    "split": None,
    "warnings": [],
    "decisions": None,
    "faults": [],
}
ERASED_COLUMNS = {"test_sets": {*_EMPTIED, "layout"}, "log_entries": {"salt", "body"}}


def destroy(session: Session, test_set: TestSet, now: datetime) -> None:
    """Delete a set's key and rows, empty its own, and discard its blobs. Hold its lock."""
    own_specs = select(Spec.id).where(Spec.test_set_id == test_set.id)
    session.execute(delete(Submission).where(Submission.spec_id.in_(own_specs)))
    for table in reversed(Base.metadata.sorted_tables):
        if "test_set_id" in table.columns and table.name not in KEPT_COLUMNS:
            session.execute(delete(table).where(table.columns.test_set_id == test_set.id))
    session.execute(delete(WrappedKey).where(WrappedKey.name == test_set.id))
    discard_blobs(session, Blob.name.startswith(f"{test_set.id}/"))

    for column, empty in _EMPTIED.items():
        setattr(test_set, column, empty)
    shape = {key: test_set.layout[key] for key in ("task", "rows", "metrics")}
    test_set.layout = {**shape, "targets": []}
    test_set.erased_at = now
    # So that all that passes over a retired set passes over this one.
    test_set.closed_at, test_set.retired_at = test_set.closed_at or now, test_set.retired_at or now
