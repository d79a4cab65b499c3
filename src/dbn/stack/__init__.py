"""Stacks of RBMs: greedy training, sampling, bounds and up-down tuning."""
