"""Deriving the smallest weights that can be proven, and saying what they guarantee."""
