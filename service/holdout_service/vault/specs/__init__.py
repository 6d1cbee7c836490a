"""Frozen pipelines."""
