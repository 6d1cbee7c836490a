"""Reading what has been scored: boards, specs, plans and comparisons."""
