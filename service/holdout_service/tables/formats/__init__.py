"""Bytes of any supported format as a table, and tables as bytes. `reader` is the way in."""
