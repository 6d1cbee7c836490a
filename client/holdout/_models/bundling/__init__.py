"""A model as a bundle, and what that bundle does in the runner's sandbox."""
