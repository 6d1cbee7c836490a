"""Cutting a table into parts and folds, by time or by a seeded draw."""
