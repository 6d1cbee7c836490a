"""Cutting one table into train, dev and test parts."""
