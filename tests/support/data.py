"""A small binary task whose scores are known in advance."""

ROWS = 100
LABELS = {f"r{row:03}": int(row * 7 % 10 < 5) for row in range(ROWS)}


def predictions(wrong, labels=LABELS):
    """The labels with the first `wrong` of them flipped, so accuracy is 1 − wrong/100."""
    return {key: label ^ (row < wrong) for row, (key, label) in enumerate(labels.items())}


def score(test_set, wrong, **options):
    """Freeze a pipeline of its own for `predictions(wrong)`, and submit those."""
    return test_set.submit(test_set.freeze({"wrong": wrong}, **options), predictions(wrong))
