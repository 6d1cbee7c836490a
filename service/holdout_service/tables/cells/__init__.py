"""Columns of any type as text, booleans, numbers, lists or classes, however people spell them."""
