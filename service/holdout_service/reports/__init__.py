"""The report on a test set, for a reviewer or a paper."""
