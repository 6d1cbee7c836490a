"""Verifying receipts and exports, and witnessing a vault's logs."""
