"""What every task builds on. Nothing here knows any one task."""
