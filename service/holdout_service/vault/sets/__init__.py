"""A test set, from sealing to retirement."""
