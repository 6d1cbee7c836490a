"""Making a test set: from labels, by splitting a table, or by amending a sealed one."""
