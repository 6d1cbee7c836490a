"""Checks before a look is spent: is a model the frozen one, and was it fitted as declared?"""
