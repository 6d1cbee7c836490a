"""The rows around a test set: its train and dev parts, and checks of training data."""
