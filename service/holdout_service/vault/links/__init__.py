"""Sets that replace or amend another, or share its rows."""
