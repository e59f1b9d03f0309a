"""Penalties that are 0 where a condition holds, and at least a known amount elsewhere."""
