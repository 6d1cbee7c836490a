"""How many lines a page shows."""

SCREENFUL = 100
WHOLE = 10_000  # the most that a use case gives at once
