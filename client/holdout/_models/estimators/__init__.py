"""Running a scikit-learn estimator on a test set: its fit, its features and its outputs."""
