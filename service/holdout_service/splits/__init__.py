"""Partitions, folds and leak checks, on polars frames and numpy arrays."""

from holdout_service.splits.giveaways import sealing_warnings
from holdout_service.splits.private import private_rows

__all__ = ["private_rows", "sealing_warnings"]
