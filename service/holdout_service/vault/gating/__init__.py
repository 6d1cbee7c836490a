"""Gates: their rules, what is in production, and verdicts on candidates."""
