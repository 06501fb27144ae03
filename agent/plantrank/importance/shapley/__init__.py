"""Shapley value regression: exact, sampled and approximate."""
