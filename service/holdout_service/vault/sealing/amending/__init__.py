"""Correcting a set's labels or settings, which makes a successor of it."""
