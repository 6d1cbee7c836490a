"""Binary: one of two classes for each row, or a score for the positive one."""
