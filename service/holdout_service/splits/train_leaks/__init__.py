"""What training data shares with a test set: rows, ids, texts, groups and times."""
