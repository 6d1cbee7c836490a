"""A split's folds, in the form that scikit-learn takes as `cv=`."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from holdout._client.errors import HoldoutError


class Folds:
    """Cross-validation on the training rows, by the same groups, copies and times as the split.

    Pass it as `cv=`, with the training rows in their order. Folds by time train on earlier rows
    only.
    """

    def __init__(self, fold_of_row: Sequence[int | None]) -> None:
        # By time, rows marked −1 are never validated on, and those marked None lie in a gap.
        self._fold_of_row = list(fold_of_row)

    def __repr__(self) -> str:
        return f"<{self.get_n_splits()} folds of {len(self._fold_of_row):,} training rows>"

    def __getitem__(self, rows: Any) -> "Folds":
        """Return the folds of some rows, picked by a mask or by positions: `folds[~is_outlier]`."""
        import numpy as np

        return Folds(np.array(self._fold_of_row, dtype=object)[np.asarray(rows)].tolist())

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:  # noqa: N803
        return max((fold for fold in self._fold_of_row if fold is not None), default=-1) + 1

    def split(
        self,
        X: Any = None,  # noqa: N803
        y: Any = None,
        groups: Any = None,
    ) -> Iterator[tuple[Any, Any]]:
        """Yield, for each fold, the positions of the rows to train on and to validate on."""
        import numpy as np

        rows = (
            len(self._fold_of_row) if X is None else X.shape[0] if hasattr(X, "shape") else len(X)
        )
        if rows != len(self._fold_of_row):
            raise HoldoutError(
                f"These folds are of {len(self._fold_of_row):,} rows, and the data has {rows:,}. "
                "Pass the training rows in their order; if you drop some, use folds[kept]."
            )
        folds = np.array(self._fold_of_row, dtype=float)
        is_by_time = (folds == -1).any()
        for fold in range(self.get_n_splits()):
            trains = folds < fold if is_by_time else folds != fold
            yield np.flatnonzero(trains), np.flatnonzero(folds == fold)

    def get_params(self) -> dict[str, Any]:
        """Return what stands for these folds in a frozen search."""
        digest = hashlib.sha256(repr(self._fold_of_row).encode()).hexdigest()
        return {"folds": self.get_n_splits(), "sha256": digest}

    def __sklearn_clone__(self) -> "Folds":
        return self
