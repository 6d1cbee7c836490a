"""Transforms that saw other rows than the training data. The client and the vault tell alike."""

# The key under which a pipeline names such a transform. Its score then has no rank.
LEAKED_TRANSFORM = "leaked_transform"
WIDE_FIT = "fitted_on_more_rows"


def wide_fit_message(step: str, rows: int, training_rows: int) -> str:
    return (
        f"{step} was fitted on at least {rows:,} rows, and the training data has "
        f"{training_rows:,}. If the others are dev or test rows, fit it on training rows alone, "
        "inside the pipeline. If it was refitted on train + dev, pass those rows as train."
    )
