"""Whether the target can be read from what submitters will see."""
