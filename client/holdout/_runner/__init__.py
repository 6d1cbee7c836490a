"""`holdout-runner`: it leases jobs from a vault, and runs each in a sandbox."""
