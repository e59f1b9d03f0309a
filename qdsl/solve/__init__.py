"""Solving: the built-in annealer, and any dimod sampler."""
