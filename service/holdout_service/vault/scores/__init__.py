"""Submissions, looks, and the scores that they release."""
