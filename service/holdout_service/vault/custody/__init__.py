"""Looking after a test set and the vault: states, dates, looks, downloads, people and keys."""
