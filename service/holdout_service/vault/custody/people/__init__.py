"""Who holds which role on a test set."""
