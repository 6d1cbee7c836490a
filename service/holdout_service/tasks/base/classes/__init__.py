"""What the tasks whose labels are classes share."""
