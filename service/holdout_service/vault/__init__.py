"""The rules, grouped by subject. No other code opens labels."""
