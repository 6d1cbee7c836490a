"""Reading the labels and the inputs that a test set is sealed from."""
