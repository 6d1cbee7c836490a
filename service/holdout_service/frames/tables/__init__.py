"""Bytes of any supported format as a table, and tables as bytes."""
