"""Telling outside addresses what happens on a set. The log is the only queue."""
