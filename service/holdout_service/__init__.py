"""The Holdout server."""
