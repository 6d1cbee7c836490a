"""Describing and evaluating models, and sending frames and tensors. Loaded on first use."""
