"""The append-only logs: one per test set, and one for the vault itself."""
