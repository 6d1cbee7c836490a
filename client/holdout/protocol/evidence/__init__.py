"""Verifying receipts and exports, offline. docs/formats.md specifies each step."""
