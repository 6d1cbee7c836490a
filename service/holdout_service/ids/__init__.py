"""A test set's row ids, and finding a file's rows among them."""
