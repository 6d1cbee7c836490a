"""Each function here makes one section of the report from its record."""
