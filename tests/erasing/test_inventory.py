from holdout_service.store.schema import Base
from holdout_service.vault.erasing.inventory import (
    DELETED_TABLES,
    ERASED_COLUMNS,
    KEPT_COLUMNS,
    UNRELATED_TABLES,
)

TABLES = Base.metadata.tables


def test_every_table_is_deleted_kept_or_unrelated():
    """List a new one in vault/erasing/inventory.py."""
    assert sorted([*DELETED_TABLES, *KEPT_COLUMNS, *UNRELATED_TABLES]) == sorted(TABLES)


def test_every_column_of_a_kept_table_is_erased_or_kept():
    """List a new one in vault/erasing/inventory.py. Free text is erased."""
    for name, kept in KEPT_COLUMNS.items():
        assert sorted([*kept, *ERASED_COLUMNS.get(name, ())]) == sorted(TABLES[name].c.keys())


def test_no_unrelated_table_points_at_what_belongs_to_a_set():
    targets = {
        key.column.table.name for name in UNRELATED_TABLES for key in TABLES[name].foreign_keys
    }
    assert targets <= {*UNRELATED_TABLES, "tokens"}


def test_a_deleted_table_names_its_set_or_has_a_step_of_its_own():
    own_step = {"submissions", "keys", "blobs", "blob_chunks", "uploads"}
    assert {name for name in DELETED_TABLES if "test_set_id" not in TABLES[name].c} == own_step
