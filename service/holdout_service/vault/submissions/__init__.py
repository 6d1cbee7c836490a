"""Freezing pipelines and plans, checking files, and scoring predictions."""
